//! The checks that several imports share.

use wasmtime::{Result, ensure, format_err};

use crate::base::ids::Qpn;
use crate::base::limits;
use crate::hardware::queues::{Algorithm, QueuePair};
use crate::memory::{GuestMemory, Unmapped};
use crate::plugin::sandbox::Sandbox;

pub(super) const QP_NUMBERS: u32 = 1 << 24;

impl Sandbox {
    pub(super) fn qp(&self, number: u32) -> Result<&QueuePair> {
        let found = self.hardware.qp(Qpn(number)).filter(|_| number < QP_NUMBERS);
        found.ok_or_else(|| format_err!("no {}", Qpn(number)))
    }

    pub(super) fn existing(&self, number: u32) -> Result<Qpn> {
        self.qp(number).map(QueuePair::number)
    }

    pub(super) fn algorithm(&mut self, position: u8) -> Result<&mut Algorithm> {
        let found = self.hardware.congestion().algorithms().get_mut(usize::from(position));
        found.ok_or_else(|| format_err!("no congestion algorithm {position}"))
    }

    /// For imports that queue something for later, and so could be used to fill the heap.
    pub(super) fn ensure_room_for_event(&self) -> Result<()> {
        ensure!(self.hardware.backlog() < limits::PENDING_EVENTS, "it queued too much work");
        Ok(())
    }

    /// It is for the plugin to report a failure, since only it knows whose descriptor that was.
    pub(super) fn on_bus<T>(
        &mut self,
        access: impl FnOnce(&GuestMemory) -> Result<T, Unmapped>,
    ) -> Option<T> {
        let outcome = access(self.hardware.memory());
        outcome.inspect_err(|why| self.hardware.diagnostics().debug(format_args!("{why}"))).ok()
    }

    pub(super) fn descriptor_buffer(&mut self, length: u32) -> Result<Vec<u8>> {
        ensure!(length <= limits::DESCRIPTOR_BYTES, "it read {length} bytes at once");
        self.bytes_read += u64::from(length);
        Ok(vec![0; length as usize])
    }
}
