//! BlueFlame: a driver may write a whole WQE to the send register, in place of its first 8 bytes.
//!
//! The ring holds the WQE too, so only the flags are taken from the copy. Nothing tells the start
//! of a copy from a plain doorbell, so each doorbell waits a moment for what may follow.

use mlx5_layout::wqe_ctrl_seg;
use wasmnic_plugin::device::Host;
use wasmnic_plugin::types::Instant;

use crate::base::limits::PAGE_SIZE;
use crate::base::number::{Qpn, Uar};
use crate::function::state::Function;
use crate::objects::qp::ControlCopy;
use crate::ring::wqe::{BLOCK, opcode};

const WAIT: Instant = 50_000;
/// The kernel's write-combining test sends NOPs, and must not fail because the host was busy.
const NOP_WAIT: Instant = 20_000_000;
const WORD: u64 = 8;

#[derive(Default)]
pub struct BlueFlame(Option<Copy>);

struct Copy {
    /// In BAR 0.
    register: u64,
    control: ControlCopy,
    written: u64,
    latest_write: Instant,
}

impl BlueFlame {
    pub fn begin(
        &mut self,
        function: &mut Function,
        host: &mut dyn Host,
        register: u64,
        word: [u8; 8],
    ) {
        self.end(function, host);
        let mut control = [0; wqe_ctrl_seg::SIZE];
        control[..word.len()].copy_from_slice(&word);
        self.0 = Some(Copy { register, control, written: WORD, latest_write: host.now() });
    }

    pub fn go_on(
        &mut self,
        function: &mut Function,
        host: &mut dyn Host,
        offset: u64,
        word: [u8; 8],
    ) {
        let Some(copy) = self.0.as_mut().filter(|copy| copy.register + copy.written == offset)
        else {
            return;
        };
        if copy.written == WORD {
            copy.control[word.len()..].copy_from_slice(&word);
        }
        copy.written += WORD;
        copy.latest_write = host.now();
        if copy.written == BLOCK as u64 {
            self.end(function, host);
        }
    }

    pub fn deadline(&self) -> Option<Instant> {
        let copy = self.0.as_ref()?;
        let is_nop = wqe_ctrl_seg::OPCODE.get(&copy.control) == opcode::NOP;
        Some(copy.latest_write + if is_nop { NOP_WAIT } else { WAIT })
    }

    /// Rings the doorbell that waits, if one does.
    pub fn end(&mut self, function: &mut Function, host: &mut dyn Host) {
        let Some(copy) = self.0.take() else { return };
        let qpn = Qpn(wqe_ctrl_seg::QPN.get(&copy.control));
        let uar = Uar((copy.register / PAGE_SIZE) as u32);
        function.ring_with(host, uar, qpn, (copy.written == BLOCK as u64).then_some(copy.control));
    }
}
