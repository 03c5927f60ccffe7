//! BAR 0: the init segment, a page of doorbells for each UAR, and device memory.

use firmware::fault::Faults;
use firmware::number::Number;
use firmware::timer::earlier;
use mlx5_layout::initial_seg;
use wasmnic_plugin::device::Host;
use wasmnic_plugin::types::{Instant, Progress};

use super::blueflame::BlueFlame;
use super::command_queue::CommandQueue;
use super::{init_segment, uar};
use crate::base::limits::PAGE_SIZE;
use crate::base::number::{Qpn, Uar};
use crate::function::state::Function;
use crate::objects::device_memory;

#[derive(Default)]
pub struct Bar {
    commands: CommandQueue,
    blueflame: BlueFlame,
}

impl Bar {
    pub fn read(&self, function: &Function, host: &mut dyn Host, offset: u64, size: usize) -> u64 {
        let bytes = if offset < initial_seg::SIZE as u64 {
            let segment = init_segment::read(function, self.commands.page(), host.now());
            Some(segment[offset as usize..].to_vec())
        } else {
            function.device_memory().read(host, offset, size)
        };
        let mut value = [0; 8];
        for (to, from) in value.iter_mut().zip(&bytes.unwrap_or_default()).take(size) {
            *to = *from;
        }
        u64::from_le_bytes(value)
    }

    pub fn write(
        &mut self,
        function: &mut Function,
        faults: &Faults,
        host: &mut dyn Host,
        offset: u64,
        bytes: &[u8],
    ) {
        match (offset / PAGE_SIZE) as u32 {
            0 => init_segment::write(&mut self.commands, function, faults, host, offset, bytes),
            // The driver has yet to notice a reset or a crash.
            _ if self.commands.page() == 0 => {}
            _ if offset >= device_memory::WINDOWS => {
                function.device_memory().write(host, offset, bytes)
            }
            Uar::FIRST.. => uar::write(&mut self.blueflame, function, host, offset, bytes),
            _ => {}
        }
    }

    /// Answers the commands that wait for this.
    pub fn progress(
        &mut self,
        function: &mut Function,
        host: &mut dyn Host,
        qpn: Qpn,
        progress: Progress,
    ) {
        self.commands.resume(function, host, qpn, progress);
    }

    /// When [`Self::wake`] is due.
    #[inline]
    pub fn deadline(&self) -> Option<Instant> {
        earlier(self.commands.deadline(), self.blueflame.deadline())
    }

    pub fn wake(&mut self, function: &mut Function, faults: &Faults, host: &mut dyn Host) {
        self.commands.step(function, faults, host);
        if self.blueflame.deadline().is_some_and(|deadline| deadline <= host.now()) {
            self.blueflame.end(function, host);
        }
    }
}
