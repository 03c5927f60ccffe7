//! The BTH's opcodes, and the extension headers that each one brings.

use wasmnic_plugin::transport::{self, Traits};
use wasmnic_plugin::types::{Service, Trailer};
use wasmnic_spec::roce::{
    GAP_OPCODE, aeth, atomic_ack_eth, atomic_eth, dceth, deth, gap, opcode as code, reth, trailer,
    xrceth,
};

/// The transport service that an opcode belongs to.
#[derive(Clone, Copy, PartialEq)]
pub enum Class {
    Reliable = 0,
    Unreliable = 1,
    Datagram = 3,
    Extended = 5,
    /// The specification leaves this class to manufacturers.
    Dynamic = 6,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Position {
    First,
    Middle,
    Last,
    Only,
}

/// The kind of [`Trailer`] that a packet carries.
#[derive(Clone, Copy, PartialEq)]
pub enum Ending {
    Plain,
    Immediate,
    Invalidate,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Operation {
    Send(Position, Ending),
    Write(Position, Ending),
    Read,
    ReadResponse(Position),
    Acknowledge,
    AtomicAcknowledge,
    CompareSwap,
    FetchAdd,
    /// The specification has neither. They have a RETH, and their operands are the payload.
    MaskedCompareSwap,
    MaskedFetchAdd,
}

/// Makes both directions from one table.
macro_rules! operations {
    ($($code:literal => $name:ident $(($($detail:ident),*))?,)*) => {
        impl Operation {
            #[inline]
            fn from_code(code: u8) -> Option<Self> {
                use {Ending::*, Position::*};
                match code {
                    $($code => Some(Self::$name $(($($detail),*))?),)*
                    _ => None,
                }
            }

            #[inline]
            fn code(self) -> u8 {
                use {Ending::*, Position::*};
                match self {
                    $(Self::$name $(($($detail),*))? => $code,)*
                    _ => unreachable!("only the end of a message has a trailer"),
                }
            }
        }
    };
}

operations! {
    0x00 => Send(First, Plain),
    0x01 => Send(Middle, Plain),
    0x02 => Send(Last, Plain),
    0x03 => Send(Last, Immediate),
    0x04 => Send(Only, Plain),
    0x05 => Send(Only, Immediate),
    0x06 => Write(First, Plain),
    0x07 => Write(Middle, Plain),
    0x08 => Write(Last, Plain),
    0x09 => Write(Last, Immediate),
    0x0a => Write(Only, Plain),
    0x0b => Write(Only, Immediate),
    0x0c => Read,
    0x0d => ReadResponse(First),
    0x0e => ReadResponse(Middle),
    0x0f => ReadResponse(Last),
    0x10 => ReadResponse(Only),
    0x11 => Acknowledge,
    0x12 => AtomicAcknowledge,
    0x13 => CompareSwap,
    0x14 => FetchAdd,
    0x16 => Send(Last, Invalidate),
    0x17 => Send(Only, Invalidate),
    0x1e => MaskedCompareSwap,
    0x1f => MaskedFetchAdd,
}

impl Position {
    pub fn of(index: u32, packets: u32) -> Self {
        match (index == 0, index + 1 == packets) {
            (true, true) => Self::Only,
            (true, false) => Self::First,
            (false, true) => Self::Last,
            (false, false) => Self::Middle,
        }
    }

    pub fn begins(self) -> bool {
        matches!(self, Self::First | Self::Only)
    }

    pub fn ends(self) -> bool {
        matches!(self, Self::Last | Self::Only)
    }
}

impl Ending {
    pub fn split(trailer: Trailer) -> (Self, Option<u32>) {
        match trailer {
            Trailer::None => (Self::Plain, None),
            Trailer::Immediate(value) => (Self::Immediate, Some(value)),
            Trailer::Invalidate(key) => (Self::Invalidate, Some(key)),
        }
    }
}

impl Operation {
    pub fn is_response(self) -> bool {
        matches!(self, Self::ReadResponse(_) | Self::Acknowledge | Self::AtomicAcknowledge)
    }

    pub fn is_masked(self) -> bool {
        matches!(self, Self::MaskedCompareSwap | Self::MaskedFetchAdd)
    }

    pub fn is_atomic(self) -> bool {
        matches!(self, Self::CompareSwap | Self::FetchAdd) || self.is_masked()
    }

    fn header_length(self) -> usize {
        let trailer = |ending| if ending == Ending::Plain { 0 } else { trailer::SIZE };
        match self {
            Self::Write(position, ending) if position.begins() => reth::SIZE + trailer(ending),
            Self::Send(_, ending) | Self::Write(_, ending) => trailer(ending),
            Self::Read | Self::MaskedCompareSwap | Self::MaskedFetchAdd => reth::SIZE,
            Self::ReadResponse(Position::Middle) => 0,
            Self::ReadResponse(_) | Self::Acknowledge => aeth::SIZE,
            Self::AtomicAcknowledge => aeth::SIZE + atomic_ack_eth::SIZE,
            Self::CompareSwap | Self::FetchAdd => atomic_eth::SIZE,
        }
    }

    fn traits(self) -> Traits {
        use Position::Middle;
        match self {
            Self::Send(Middle, _) | Self::Write(Middle, _) => Traits::MIDDLE,
            Self::ReadResponse(Middle) => Traits::MIDDLE | Traits::FETCHED,
            Self::ReadResponse(_) => Traits::FETCHED,
            Self::Send(position, _) if position.begins() => Traits::TAKES_RECEIVE,
            Self::Write(_, Ending::Immediate) => Traits::TAKES_RECEIVE,
            _ => Traits::empty(),
        }
    }
}

impl Class {
    const ALL: [Self; 5] =
        [Self::Reliable, Self::Unreliable, Self::Datagram, Self::Extended, Self::Dynamic];

    pub fn of(service: Service) -> Self {
        match service {
            Service::Unreliable => Self::Unreliable,
            Service::Datagram | Service::Management | Service::SubnetManagement => Self::Datagram,
            Service::Extended => Self::Extended,
            Service::DynamicInitiator | Service::DynamicTarget => Self::Dynamic,
            _ => Self::Reliable,
        }
    }

    pub fn is_acknowledged(self) -> bool {
        matches!(self, Self::Reliable | Self::Extended | Self::Dynamic)
    }

    pub fn has(self, operation: Operation) -> bool {
        match (self, operation) {
            _ if self.is_acknowledged() => true,
            (_, Operation::Send(_, Ending::Invalidate)) => false,
            (Self::Unreliable, Operation::Send(..) | Operation::Write(..)) => true,
            (Self::Datagram, Operation::Send(Position::Only, _)) => true,
            _ => false,
        }
    }

    #[inline]
    pub fn encode(self, operation: Operation) -> u8 {
        let mut byte = [0];
        code::CLASS.set(&mut byte, self as u8);
        code::OPERATION.set(&mut byte, operation.code());
        byte[0]
    }

    pub fn owns(self, opcode: u8) -> bool {
        code::CLASS.get(&[opcode]) == self as u8
    }

    #[inline]
    pub fn decode(self, opcode: u8) -> Option<Operation> {
        Operation::from_code(code::OPERATION.get(&[opcode])).filter(|&found| self.has(found))
    }

    /// The length of the header that this class puts between the BTH and the operation's own.
    #[inline]
    pub fn header_length(self, operation: Operation) -> usize {
        match self {
            Self::Datagram => deth::SIZE,
            Self::Extended if !operation.is_response() => xrceth::SIZE,
            Self::Dynamic if !operation.is_response() => dceth::SIZE,
            _ => 0,
        }
    }
}

const INITIATOR: transport::HeaderField = transport::HeaderField {
    offset: dceth::INITIATOR.byte_offset() as u8,
    length: (dceth::INITIATOR.width() / 8) as u8,
};

pub fn declarations() -> Vec<transport::Opcode> {
    let declare = |code| {
        let class = Class::ALL.into_iter().find(|class| class.owns(code))?;
        let operation = class.decode(code)?;
        let mut traits = operation.traits();
        traits.set(Traits::NAMES_QUEUE, class == Class::Extended && !operation.is_response());
        let initiator = (class == Class::Dynamic && !operation.is_response()).then_some(INITIATOR);
        let extension_length = (class.header_length(operation) + operation.header_length()) as u8;
        Some(transport::Opcode { code, extension_length, traits, initiator })
    };
    let gap = transport::Opcode {
        code: GAP_OPCODE,
        extension_length: gap::SIZE as u8,
        traits: Traits::empty(),
        initiator: None,
    };
    (0..=u8::MAX).filter_map(declare).chain([gap]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn extension_headers_have_the_lengths_of_the_specification() {
        let declared = declarations();
        let length =
            |code| declared.iter().find(|it| it.code == code).map(|it| it.extension_length);
        let expected = [
            (0x04, Some(0)),
            (0x0b, Some(20)),
            (0x0e, Some(0)),
            (0x12, Some(12)),
            (0x13, Some(28)),
            (0x17, Some(4)),
            (0x29, Some(4)),
            (0x2c, None),
            (0x60, None),
            (0x65, Some(12)),
            (0xa7, Some(4)),
            (0xb1, Some(4)),
            (0xb4, Some(32)),
        ];
        assert_eq!(expected.map(|(code, _)| (code, length(code))), expected);
    }
}
