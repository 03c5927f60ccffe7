//! The keys of a device's faults.

use wasmnic_plugin::Parameters;
use wasmnic_plugin::types::{Alarm, Instant, Parameter, Status};

use super::target::{Raised, RequestKind, Target};

#[derive(Clone, Copy)]
pub enum Match {
    /// With this opcode, or any.
    Command(Option<u32>),
    Request {
        kind: Option<RequestKind>,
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

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tampering {
    Fail {
        status: u8,
        syndrome: u32,
    },
    /// With `Instant::MAX` the command hangs.
    Delay(Instant),
}

/// Shows in the guest's log, and tells an injected failure from a real one.
const INJECTED_SYNDROME: u32 = 0xfa17;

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

const EVENTS: &[(&str, Raised)] = &[
    ("qp-fatal", Raised::Qp(Alarm::Fatal)),
    ("qp-invalid-request", Raised::Qp(Alarm::InvalidRequest)),
    ("qp-access-violation", Raised::Qp(Alarm::AccessViolation)),
    ("qp-established", Raised::Qp(Alarm::Established)),
    ("qp-last-wqe", Raised::Qp(Alarm::LastEntry)),
    ("cq-error", Raised::CqError),
    ("srq-limit", Raised::SrqLimit),
    ("port-down", Raised::Port { up: false }),
    ("port-active", Raised::Port { up: true }),
];

type Rule = (Match, Effect);
type Reader = fn(&mut Parameters) -> Result<Rule, String>;

pub fn parse<T: Target>(keys: &[Parameter]) -> Result<Rule, String> {
    let effects: [(&str, Reader); _] = [
        ("fail-command", fail_command::<T>),
        ("delay-command", |keys| {
            let delay: u32 = needed(keys.number("delay_ms")?, "delay_ms")?;
            on_command::<T>(keys, Tampering::Delay(Instant::from(delay) * 1_000_000))
        }),
        ("hang-command", |keys| on_command::<T>(keys, Tampering::Delay(Instant::MAX))),
        ("fail-request", |keys| {
            let status = needed(keys.choice("status", REQUEST_STATUSES)?, "status")?;
            Ok((needed(request::<T>(keys)?, "request")?, Effect::FailRequest(status)))
        }),
        ("event", event::<T>),
        ("lose-interrupt", |keys| {
            let vector = keys.within("vector", 0..=T::VECTORS - 1)?;
            Ok((Match::Interrupt(vector), Effect::LoseInterrupt))
        }),
        ("crash", |keys| Ok((any_match::<T>(keys)?, Effect::Crash))),
    ];
    Parameters::read(keys, |keys| needed(keys.choice("effect", &effects)?, "effect")?(keys))
}

fn needed<T>(value: Option<T>, key: &str) -> Result<T, String> {
    value.ok_or_else(|| format!("this rule needs the key `{key}`"))
}

fn fail_command<T: Target>(keys: &mut Parameters) -> Result<Rule, String> {
    let status = keys.choice("status", T::COMMAND_STATUSES)?.unwrap_or(T::COMMAND_STATUSES[0].1);
    let syndrome = if T::HAS_SYNDROME { keys.number("syndrome")? } else { None };
    on_command::<T>(
        keys,
        Tampering::Fail { status, syndrome: syndrome.unwrap_or(INJECTED_SYNDROME) },
    )
}

fn event<T: Target>(keys: &mut Parameters) -> Result<Rule, String> {
    let events = Vec::from_iter(EVENTS.iter().copied().filter(|(_, event)| T::has_event(*event)));
    if events.is_empty() {
        return Err("this device raises no events".into());
    }
    let (event, number) =
        (needed(keys.choice("event", &events)?, "event")?, keys.number("number")?);
    let matching = any_match::<T>(keys)?;
    let implied = matches!(
        (event, matching),
        (Raised::Port { .. }, _) | (Raised::Qp(_), Match::Request { .. })
    );
    needed(number.or(implied.then_some(0)), "number")?;
    Ok((matching, Effect::Event(event, number)))
}

fn on_command<T: Target>(keys: &mut Parameters, tampering: Tampering) -> Result<Rule, String> {
    Ok((needed(command::<T>(keys)?, "command")?, Effect::Command(tampering)))
}

fn command<T: Target>(keys: &mut Parameters) -> Result<Option<Match>, String> {
    let choices = or_any(T::commands().map(|(opcode, name)| (name, opcode)));
    Ok(keys.choice("command", &choices)?.map(Match::Command))
}

fn request<T: Target>(keys: &mut Parameters) -> Result<Option<Match>, String> {
    let choices = or_any(T::REQUESTS.iter().copied());
    let Some(kind) = keys.choice("request", &choices)? else { return Ok(None) };
    Ok(Some(Match::Request { kind, qp: keys.number("qp")? }))
}

fn or_any<'a, T>(choices: impl Iterator<Item = (&'a str, T)>) -> Vec<(&'a str, Option<T>)> {
    [("any", None)].into_iter().chain(choices.map(|(name, it)| (name, Some(it)))).collect()
}

fn any_match<T: Target>(keys: &mut Parameters) -> Result<Match, String> {
    match (command::<T>(keys)?, request::<T>(keys)?) {
        (Some(_), Some(_)) => Err("a rule matches either a `command` or a `request`".into()),
        (command, request) => Ok(command.or(request).unwrap_or(Match::Nothing)),
    }
}
