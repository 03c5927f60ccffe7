//! The keys of the device's faults.

use wasmnic_plugin::Parameters;
use wasmnic_plugin::types::{Instant, Parameter, Status};

use crate::base::limits;
use crate::data::events::Raised;
use crate::function::dispatch::commands;
use crate::ring::event::QpEvent;
use crate::ring::wqe::opcode::*;

#[derive(Clone, Copy)]
pub enum Match {
    /// With this opcode, or any.
    Command(Option<u16>),
    Request {
        opcodes: &'static [u8],
        qp: Option<u32>,
    },
    Interrupt(Option<u16>),
    /// The fault happens when it is added.
    Nothing,
}

#[derive(Clone, Copy)]
pub enum Effect {
    Command(Tampering),
    FailRequest(Status),
    Event(Raised, Option<u32>),
    LoseInterrupt,
    Crash,
}

#[derive(Clone, Copy)]
pub enum Tampering {
    Fail { status: u8, syndrome: u32 },
    Delay(Instant),
}

/// Shows in the guest's log, and tells an injected failure from a real one.
const INJECTED_SYNDROME: u32 = 0xfa17;

const COMMAND_STATUSES: &[(&str, u8)] = &[
    ("internal-error", 0x01),
    ("bad-opcode", 0x02),
    ("bad-parameter", 0x03),
    ("bad-system-state", 0x04),
    ("bad-resource", 0x05),
    ("busy", 0x06),
    ("limit-exceeded", 0x08),
    ("bad-resource-state", 0x09),
    ("bad-index", 0x0a),
    ("no-resources", 0x0f),
    ("bad-qp-state", 0x10),
    ("bad-packet", 0x30),
    ("bad-size", 0x40),
    ("bad-input-length", 0x50),
    ("bad-output-length", 0x51),
];

const REQUEST_STATUSES: &[(&str, Status)] = &[
    ("local-length", Status::LocalLength),
    ("local-operation", Status::LocalOperation),
    ("local-protection", Status::LocalProtection),
    ("local-access", Status::LocalAccess),
    ("flushed", Status::Flushed),
    ("bind-failed", Status::BindFailed),
    ("bad-response", Status::BadResponse),
    ("remote-invalid-request", Status::RemoteInvalidRequest),
    ("remote-access", Status::RemoteAccess),
    ("remote-operation", Status::RemoteOperation),
    ("retries-exceeded", Status::RetriesExceeded),
    ("rnr-retries-exceeded", Status::RnrRetriesExceeded),
];

/// No opcodes stand for all.
const REQUESTS: &[(&str, &[u8])] = &[
    ("any", &[]),
    ("send", &[SEND, SEND_WITH_IMMEDIATE, SEND_WITH_INVALIDATE]),
    ("frame", &[LARGE_SEND]),
    ("write", &[WRITE, WRITE_WITH_IMMEDIATE]),
    ("read", &[READ]),
    ("atomic", &[COMPARE_SWAP, FETCH_ADD]),
    ("umr", &[UMR]),
];

const EVENTS: &[(&str, Raised)] = &[
    ("qp-fatal", Raised::Qp(QpEvent::Fatal)),
    ("qp-invalid-request", Raised::Qp(QpEvent::InvalidRequest)),
    ("qp-access-violation", Raised::Qp(QpEvent::AccessViolation)),
    ("qp-established", Raised::Qp(QpEvent::Established)),
    ("qp-last-wqe", Raised::Qp(QpEvent::LastWqe)),
    ("cq-error", Raised::CqError),
    ("srq-limit", Raised::SrqLimit),
    ("port-down", Raised::Port { up: false }),
    ("port-active", Raised::Port { up: true }),
];

type Reader = fn(&mut Parameters) -> Result<(Match, Effect), String>;

const EFFECTS: &[(&str, Reader)] = &[
    ("fail-command", |keys| {
        let status = keys.choice("status", COMMAND_STATUSES)?.unwrap_or(COMMAND_STATUSES[0].1);
        let syndrome = keys.number("syndrome")?.unwrap_or(INJECTED_SYNDROME);
        on_command(keys, Tampering::Fail { status, syndrome })
    }),
    ("delay-command", |keys| {
        let delay: u32 = needed(keys.number("delay_ms")?, "delay_ms")?;
        on_command(keys, Tampering::Delay(Instant::from(delay) * 1_000_000))
    }),
    ("hang-command", |keys| on_command(keys, Tampering::Delay(Instant::MAX))),
    ("fail-request", |keys| {
        let status = needed(keys.choice("status", REQUEST_STATUSES)?, "status")?;
        Ok((needed(request(keys)?, "request")?, Effect::FailRequest(status)))
    }),
    ("event", |keys| {
        let (event, number) =
            (needed(keys.choice("event", EVENTS)?, "event")?, keys.number("number")?);
        let matching = any_match(keys)?;
        let implied = matches!(
            (event, matching),
            (Raised::Port { .. }, _) | (Raised::Qp(_), Match::Request { .. })
        );
        needed(number.or(implied.then_some(0)), "number")?;
        Ok((matching, Effect::Event(event, number)))
    }),
    ("lose-interrupt", |keys| {
        let vector = keys.within("vector", 0..=(1 << limits::LOG_EQS) - 1)?;
        Ok((Match::Interrupt(vector), Effect::LoseInterrupt))
    }),
    ("crash", |keys| Ok((any_match(keys)?, Effect::Crash))),
];

pub fn parse(keys: &[Parameter]) -> Result<(Match, Effect), String> {
    Parameters::read(keys, |keys| needed(keys.choice("effect", EFFECTS)?, "effect")?(keys))
}

fn needed<T>(value: Option<T>, key: &str) -> Result<T, String> {
    value.ok_or_else(|| format!("this rule needs the key `{key}`"))
}

fn on_command(keys: &mut Parameters, tampering: Tampering) -> Result<(Match, Effect), String> {
    Ok((needed(command(keys)?, "command")?, Effect::Command(tampering)))
}

fn command(keys: &mut Parameters) -> Result<Option<Match>, String> {
    let named = commands().map(|(opcode, name)| (name, Some(opcode)));
    let choices = Vec::from_iter([("any", None)].into_iter().chain(named));
    Ok(keys.choice("command", &choices)?.map(Match::Command))
}

fn request(keys: &mut Parameters) -> Result<Option<Match>, String> {
    let Some(opcodes) = keys.choice("request", REQUESTS)? else { return Ok(None) };
    Ok(Some(Match::Request { opcodes, qp: keys.number("qp")? }))
}

fn any_match(keys: &mut Parameters) -> Result<Match, String> {
    match (command(keys)?, request(keys)?) {
        (Some(_), Some(_)) => Err("a rule matches either a `command` or a `request`".into()),
        (command, request) => Ok(command.or(request).unwrap_or(Match::Nothing)),
    }
}
