//! A received packet, or a run of middle packets, and the AETH's syndromes.

use wasmnic_plugin::types::{AtomicOperation, CompareSwap, MaskedAtomic, RemoteMemory, Trailer};
use wasmnic_spec::roce::{Psn, aeth, atomic_ack_eth, atomic_eth, bth, reth, trailer};

use crate::opcode::{Ending, Operation};

pub struct Packet<'a> {
    /// What `Placement` knows it by.
    pub id: u32,
    pub count: u32,
    pub payload_length: u32,
    /// Absent if the queue pair's service has no such operation.
    pub operation: Option<Operation>,
    /// The BTH and all that follows.
    pub header: &'a [u8],
    /// The headers of the operation, after that of the service.
    pub extensions: &'a [u8],
}

impl Packet<'_> {
    pub fn psn(&self) -> Psn {
        Psn::new(bth::PSN.get(self.header))
    }

    /// The RETH's memory and length.
    pub fn remote_range(&self) -> (RemoteMemory, u32) {
        let reth = self.extensions;
        let memory = RemoteMemory { key: reth::KEY.get(reth), address: reth::ADDRESS.get(reth) };
        (memory, reth::LENGTH.get(reth))
    }

    pub fn atomic(&self) -> (RemoteMemory, AtomicOperation) {
        if self.operation.is_some_and(Operation::is_masked) {
            let (at, size) = self.remote_range();
            let is_addition = self.operation == Some(Operation::MaskedFetchAdd);
            let masked = MaskedAtomic { is_addition, size: size.try_into().unwrap_or(0) };
            return (at, AtomicOperation::Masked(masked));
        }
        let eth = self.extensions;
        let operand = atomic_eth::SWAP_OR_ADD.get(eth);
        let operation = match self.operation {
            Some(Operation::FetchAdd) => AtomicOperation::FetchAdd(operand),
            _ => AtomicOperation::CompareSwap(CompareSwap {
                compare: atomic_eth::COMPARE.get(eth),
                swap: operand,
            }),
        };
        let at =
            RemoteMemory { key: atomic_eth::KEY.get(eth), address: atomic_eth::ADDRESS.get(eth) };
        (at, operation)
    }

    pub fn atomic_result(&self) -> u64 {
        atomic_ack_eth::ORIGINAL.get(&self.extensions[aeth::SIZE..])
    }

    pub fn trailer(&self, ending: Ending) -> Trailer {
        let value = || trailer::VALUE.get(&self.header[self.header.len() - trailer::SIZE..]);
        match ending {
            Ending::Plain => Trailer::None,
            Ending::Immediate => Trailer::Immediate(value()),
            Ending::Invalidate => Trailer::Invalidate(value()),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Syndrome {
    Ack,
    /// With the code of the time to wait.
    NotReady(u8),
    Sequence,
    InvalidRequest,
    Access,
    Operation,
}

impl Syndrome {
    const ACK: u8 = 0;
    const RNR_NAK: u8 = 1;
    const NAK: u8 = 3;
    const NO_CREDITS: u8 = 0x1f;

    pub fn read(aeth: &[u8]) -> Option<Self> {
        match (aeth::KIND.get(aeth), aeth::DETAIL.get(aeth)) {
            (Self::ACK, _) => Some(Self::Ack),
            (Self::RNR_NAK, timer) => Some(Self::NotReady(timer)),
            (Self::NAK, 0) => Some(Self::Sequence),
            (Self::NAK, 1) => Some(Self::InvalidRequest),
            (Self::NAK, 2) => Some(Self::Access),
            (Self::NAK, 3) => Some(Self::Operation),
            _ => None,
        }
    }

    pub fn write(self, aeth: &mut [u8], messages: u32) {
        let (kind, detail) = match self {
            Self::Ack => (Self::ACK, Self::NO_CREDITS),
            Self::NotReady(timer) => (Self::RNR_NAK, timer),
            Self::Sequence => (Self::NAK, 0),
            Self::InvalidRequest => (Self::NAK, 1),
            Self::Access => (Self::NAK, 2),
            Self::Operation => (Self::NAK, 3),
        };
        aeth::KIND.set(aeth, kind);
        aeth::DETAIL.set(aeth, detail);
        aeth::MSN.set(aeth, messages);
    }
}
