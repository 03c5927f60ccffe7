//! What a rule waits for, and the keys that say so.

use wasmnic_plugin::Parameters;

use super::target::{Fact, RequestKind, Target};

const FACTS: [(&str, Fact); 4] = [
    ("op_mod", Fact::Modifier),
    ("register", Fact::Register),
    ("object", Fact::Object),
    ("context", Fact::Context),
];

#[derive(Clone, Copy)]
pub enum Match {
    Command(CommandMatch),
    Request {
        kind: Option<RequestKind>,
        qp: Option<u32>,
    },
    Completion {
        qp: Option<u32>,
    },
    Interrupt(Option<u16>),
    /// The fault happens when it is added.
    Nothing,
}

#[derive(Clone, Copy)]
pub struct CommandMatch {
    /// With none, any.
    pub opcode: Option<u32>,
    /// One for each of `FACTS`.
    wanted: [Option<Wanted>; FACTS.len()],
}

#[derive(Clone, Copy)]
enum Wanted {
    Is(u32),
    AnyButZero,
}

impl CommandMatch {
    pub fn read<T: Target>(keys: &mut Parameters) -> Result<Option<Self>, String> {
        let choices = or_any(T::commands().map(|(opcode, name)| (name, opcode)));
        let Some(opcode) = keys.choice("command", &choices)? else { return Ok(None) };
        let mut matching = Self { opcode, wanted: [None; _] };
        for ((key, fact), wanted) in FACTS.into_iter().zip(&mut matching.wanted) {
            if T::commands().any(|(opcode, _)| T::has_fact(opcode, fact)) {
                *wanted = read_wanted(keys, key, fact)?;
            }
            if wanted.is_some() && opcode.is_some_and(|opcode| !T::has_fact(opcode, fact)) {
                return Err(format!("this can never match: that command has no `{key}`"));
            }
        }
        Ok(Some(matching))
    }

    pub fn fits(&self, opcode: u32, find: impl Fn(Fact) -> Option<u32>) -> bool {
        let holds = |((_, fact), wanted): ((&str, Fact), Option<Wanted>)| match wanted {
            None => true,
            Some(Wanted::Is(value)) => find(fact) == Some(value),
            Some(Wanted::AnyButZero) => find(fact).is_some_and(|found| found != 0),
        };
        self.opcode.is_none_or(|only| only == opcode)
            && FACTS.into_iter().zip(self.wanted).all(holds)
    }
}

impl Match {
    pub fn read_request<T: Target>(keys: &mut Parameters) -> Result<Option<Self>, String> {
        let choices = or_any(T::REQUESTS.iter().copied());
        let Some(kind) = keys.choice("request", &choices)? else { return Ok(None) };
        Ok(Some(Self::Request { kind, qp: keys.number("qp")? }))
    }

    /// A command, a request, or nothing.
    pub fn read_any<T: Target>(keys: &mut Parameters) -> Result<Self, String> {
        match (CommandMatch::read::<T>(keys)?.map(Self::Command), Self::read_request::<T>(keys)?) {
            (Some(_), Some(_)) => Err("a rule matches either a `command` or a `request`".into()),
            (command, request) => Ok(command.or(request).unwrap_or(Self::Nothing)),
        }
    }
}

fn read_wanted(
    keys: &mut Parameters,
    key: &'static str,
    fact: Fact,
) -> Result<Option<Wanted>, String> {
    let words = [("kernel", Wanted::Is(0)), ("user", Wanted::AnyButZero)];
    keys.parse_with(key, |text| {
        let word =
            words.iter().find(|(word, _)| fact == Fact::Context && word.eq_ignore_ascii_case(text));
        let (digits, radix) = text.strip_prefix("0x").map_or((text, 10), |digits| (digits, 16));
        word.map_or_else(|| u32::from_str_radix(digits, radix).map(Wanted::Is), |it| Ok(it.1))
    })
}

fn or_any<'a, T>(choices: impl Iterator<Item = (&'a str, T)>) -> Vec<(&'a str, Option<T>)> {
    [("any", None)].into_iter().chain(choices.map(|(name, it)| (name, Some(it)))).collect()
}
