//! The keys of a device's faults.

use wasmnic_plugin::Parameters;
use wasmnic_plugin::types::{Alarm, Instant, Parameter, Status};
use wasmnic_spec::Layout;

use super::effect::{Edit, Effect, Ending, Raised, Tampering};
use super::matching::{CommandMatch, Match};
use super::target::Target;
use crate::trace;

/// Shows in the guest's log, and tells an injected failure from a real one.
const INJECTED_SYNDROME: u32 = 0xfa17;

const LACKS_EFFECT: &str = "this device does not have that effect";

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
    ("rq-fatal", Raised::RqFatal),
    ("dct-drained", Raised::DctDrained),
    ("port-down", Raised::Port { up: false }),
    ("port-active", Raised::Port { up: true }),
];

type Rule = (Match, Effect);
type Reader = fn(&mut Parameters) -> Result<Rule, String>;

pub fn parse<T: Target>(keys: &[Parameter]) -> Result<Rule, String> {
    let effects: [(&str, Reader); _] = [
        ("fail-command", fail_command::<T>),
        ("delay-command", |keys| {
            delay(keys).and_then(|it| on_command::<T>(keys, Tampering::Delay(it)))
        }),
        ("late-command", |keys| {
            delay(keys).and_then(|it| on_command::<T>(keys, Tampering::Late(it)))
        }),
        ("hang-command", |keys| on_command::<T>(keys, Tampering::Delay(Instant::MAX))),
        ("reuse-number", |keys| on_command::<T>(keys, Tampering::ReuseNumber)),
        ("set-reply", set_reply::<T>),
        ("fail-request", |keys| {
            let status = needed(keys.choice("status", REQUEST_STATUSES)?, "status")?;
            Ok((needed(Match::read_request::<T>(keys)?, "request")?, Effect::FailRequest(status)))
        }),
        ("set-completion", |keys| {
            let edit = edit(keys, &T::COMPLETION.ok_or(LACKS_EFFECT)?)?;
            Ok((Match::Completion { qp: keys.number("qp")? }, Effect::SetCompletion(edit)))
        }),
        ("event", event::<T>),
        ("health", |keys| {
            let syndrome: u8 = needed(keys.number("syndrome")?.filter(|&it| it > 0), "syndrome")?;
            Ok((Match::read_any::<T>(keys)?, Effect::Event(Raised::Health, Some(syndrome.into()))))
        }),
        ("lose-interrupt", |keys| {
            let vector = keys.within("vector", 0..=T::VECTORS - 1)?;
            Ok((Match::Interrupt(vector), Effect::LoseInterrupt))
        }),
        ("crash", |keys| Ok((Match::read_any::<T>(keys)?, Effect::End(Ending::Crash)))),
        ("vanish", |keys| Ok((Match::read_any::<T>(keys)?, Effect::End(Ending::Vanish)))),
    ];
    let read = |keys: &mut Parameters| needed(keys.choice("effect", &effects)?, "effect")?(keys);
    match Parameters::read(keys, read)? {
        (_, Effect::Command(tampering)) if !T::can_tamper(tampering) => Err(LACKS_EFFECT.into()),
        (_, Effect::Event(event, _)) if !T::has_event(event) => Err(LACKS_EFFECT.into()),
        rule => Ok(rule),
    }
}

fn needed<T>(value: Option<T>, key: &str) -> Result<T, String> {
    value.ok_or_else(|| format!("this rule needs the key `{key}`"))
}

fn delay(keys: &mut Parameters) -> Result<Instant, String> {
    let milliseconds: u32 = needed(keys.number("delay_ms")?, "delay_ms")?;
    Ok(Instant::from(milliseconds) * 1_000_000)
}

fn fail_command<T: Target>(keys: &mut Parameters) -> Result<Rule, String> {
    let status = keys.choice("status", T::COMMAND_STATUSES)?.unwrap_or(T::COMMAND_STATUSES[0].1);
    let syndrome = if T::HAS_SYNDROME { keys.number("syndrome")? } else { None };
    on_command::<T>(
        keys,
        Tampering::Fail { status, syndrome: syndrome.unwrap_or(INJECTED_SYNDROME) },
    )
}

fn set_reply<T: Target>(keys: &mut Parameters) -> Result<Rule, String> {
    let command = needed(CommandMatch::read::<T>(keys)?, "command")?;
    let opcode = command.opcode.ok_or("each command's reply has its own fields; name one")?;
    let edit = edit(keys, &T::reply(opcode).ok_or(LACKS_EFFECT)?)?;
    Ok((Match::Command(command), Effect::Command(Tampering::SetReply(edit))))
}

fn edit(keys: &mut Parameters, layout: &Layout) -> Result<Edit, String> {
    let fields = trace::fields(layout);
    let fields = fields.iter().filter(|(_, field)| (1..=u64::BITS as usize).contains(&field.width));
    let fields = Vec::from_iter(fields.map(|(name, field)| (name.as_str(), *field)));
    if fields.is_empty() {
        return Err("that reply has no fields".into());
    }
    let field = needed(keys.choice("field", &fields)?, "field")?;
    let value: u64 = needed(keys.number("value")?, "value")?;
    if u128::from(value) >> field.width != 0 {
        return Err(format!("that field has {} bits, too few for {value:#x}", field.width));
    }
    Ok(Edit { field, value })
}

fn event<T: Target>(keys: &mut Parameters) -> Result<Rule, String> {
    let events = Vec::from_iter(EVENTS.iter().copied().filter(|(_, event)| T::has_event(*event)));
    if events.is_empty() {
        return Err("this device raises no events".into());
    }
    let (event, number) =
        (needed(keys.choice("event", &events)?, "event")?, keys.number("number")?);
    let matching = Match::read_any::<T>(keys)?;
    let effect = match (event, matching, number) {
        (_, _, Some(_)) | (Raised::Port { .. }, ..) | (Raised::Qp(_), Match::Request { .. }, _) => {
            Some(Effect::Event(event, number))
        }
        (_, Match::Command(_), _) if T::can_tamper(Tampering::Follow(event)) => {
            Some(Effect::Command(Tampering::Follow(event)))
        }
        _ => None,
    };
    Ok((matching, needed(effect, "number")?))
}

fn on_command<T: Target>(keys: &mut Parameters, tampering: Tampering) -> Result<Rule, String> {
    let command = needed(CommandMatch::read::<T>(keys)?, "command")?;
    Ok((Match::Command(command), Effect::Command(tampering)))
}
