//! The first page of BAR 0. Linux never reads it: it asks for a register's value to be put in RAM.

use efa_layout::*;
use firmware::error::{Refusal::*, Result};
use firmware::fault::Tampering;
use firmware::timer::earlier;
use firmware::{bail, checker, ensure};
use wasmnic_plugin::device::Host;
use wasmnic_plugin::device::diagnostics::Rule;
use wasmnic_plugin::types::Instant;

use super::admin_queue::AdminQueue;
use super::aenq::Aenq;
use crate::base::limits;
use crate::base::number::Eqn;
use crate::base::queue_shape::QueueShape;
use crate::objects::Function;

type Word = [u8; 4];

/// Of 0.1. Later versions have checksums and longer commands.
const MINOR_VERSION: u8 = 1;
/// In steps of 100 ms.
const RESET_TIMEOUT: u8 = 20;

/// In two registers.
#[derive(Clone, Copy, Default)]
struct Address {
    low: u32,
    high: u32,
}

impl Address {
    fn get(self) -> u64 {
        u64::from(self.high) << u32::BITS | u64::from(self.low)
    }

    fn queue(self, entries: u32, entry_size: u32) -> QueueShape {
        QueueShape { address: self.get(), entries, entry_size }
    }
}

#[derive(Default)]
pub struct Registers {
    aq_base: Address,
    acq_base: Address,
    aenq_base: Address,
    read_response: Option<Address>,
    masks_interrupts: bool,
    is_resetting: bool,
    admin_queue: AdminQueue,
    aenq: Option<Aenq>,
}

impl Registers {
    pub fn read(&self, offset: u64) -> u32 {
        let word = &mut Word::default();
        match offset {
            register::VERSION => version::MINOR_VERSION.set(word, MINOR_VERSION),
            register::CONTROLLER_VERSION => controller_version::SUBMINOR_VERSION.set(word, 1),
            register::CAPS => {
                caps::CONTIGUOUS_QUEUE_REQUIRED.set(word, true);
                caps::RESET_TIMEOUT.set(word, RESET_TIMEOUT);
                caps::DMA_ADDR_WIDTH.set(word, limits::ADDRESS_BITS);
            }
            register::DEV_STS => {
                dev_sts::READY.set(word, true);
                dev_sts::RESET_IN_PROGRESS.set(word, self.is_resetting);
            }
            _ => {}
        }
        u32::from_le_bytes(*word)
    }

    pub fn write(&mut self, function: &mut Function, host: &mut dyn Host, offset: u64, value: u32) {
        if let Err(error) = self.try_to_write(function, host, offset, value) {
            checker::refuse(
                host,
                &error,
                format_args!("ignored {value:#x} in register {offset:#x}"),
            );
        }
    }

    fn try_to_write(
        &mut self,
        function: &mut Function,
        host: &mut dyn Host,
        offset: u64,
        value: u32,
    ) -> Result {
        let word = &value.to_le_bytes();
        match offset {
            register::AQ_BASE_LO => self.aq_base.low = value,
            register::AQ_BASE_HI => self.aq_base.high = value,
            register::ACQ_BASE_LO => self.acq_base.low = value,
            register::ACQ_BASE_HI => self.acq_base.high = value,
            register::AENQ_BASE_LO => self.aenq_base.low = value,
            register::AENQ_BASE_HI => self.aenq_base.high = value,
            register::MMIO_RESP_LO => self.read_response.get_or_insert_default().low = value,
            register::MMIO_RESP_HI => self.read_response.get_or_insert_default().high = value,
            register::AQ_CAPS => {
                use aq_caps::*;
                let shape = self.aq_base.queue(AQ_DEPTH.get(word), AQ_ENTRY_SIZE.get(word));
                self.admin_queue.place_commands(shape)?;
                host.set_port_enabled(true);
            }
            register::ACQ_CAPS => {
                use acq_caps::*;
                let shape = self.acq_base.queue(ACQ_DEPTH.get(word), ACQ_ENTRY_SIZE.get(word));
                self.admin_queue.place_completions(shape, vector(ACQ_MSIX_VECTOR.get(word))?)?;
            }
            register::AENQ_CAPS => {
                use aenq_caps::*;
                let shape = self.aenq_base.queue(AENQ_DEPTH.get(word), AENQ_ENTRY_SIZE.get(word));
                self.aenq = Some(Aenq::new(shape, vector(AENQ_MSIX_VECTOR.get(word))?)?);
            }
            register::AQ_PROD_DB => self.admin_queue.ring_doorbell(host, value),
            register::AENQ_CONS_DB => {
                self.aenq.iter_mut().for_each(|aenq| aenq.ring_doorbell(value))
            }
            register::EQ_DB if eq_db::ARM.get(word) => arm(function, Eqn(eq_db::EQN.get(word))),
            register::EQ_DB => {}
            register::INTR_MASK => self.masks_interrupts = intr_mask::EN.get(word),
            register::DEV_CTL => self.control(function, host, word),
            register::MMIO_REG_READ => self.answer_read(host, word)?,
            _ => bail!(BadParameter, "there is no such register to write"),
        }
        Ok(())
    }

    /// A reset is over at once, but shows for as long as its bit is set.
    fn control(&mut self, function: &mut Function, host: &mut dyn Host, word: &Word) {
        self.is_resetting = dev_ctl::DEV_RESET.get(word);
        if self.is_resetting {
            if dev_ctl::RESET_REASON.get(word) == reset_reason::NORMAL {
                function.report_leaks(host);
            }
            function.reset(host);
            *self = Self { is_resetting: true, ..Self::default() };
        }
    }

    fn answer_read(&self, host: &mut dyn Host, request: &Word) -> Result {
        use mmio_req_read_less_resp::*;
        let Some(address) = self.read_response.map(Address::get) else {
            bail!(BadParameter, "a register is asked for, and the answer has no address");
        };
        let (offset, mut answer) = (mmio_reg_read::REG_OFF.get(request), [0; SIZE]);
        REQ_ID.set(&mut answer, mmio_reg_read::REQ_ID.get(request));
        REG_OFF.set(&mut answer, offset);
        REG_VAL.set(&mut answer, self.read(offset.into()));
        // The driver waits for the id, so that goes last.
        let (id, rest) = answer.split_at(REG_OFF.byte_offset());
        if !(host.write(address.wrapping_add(id.len() as u64), rest) && host.write(address, id)) {
            host.report(Rule::UnmappedDma, "the place for a register's value is not mapped");
        }
        Ok(())
    }

    pub fn deadline(&self) -> Option<Instant> {
        earlier(self.admin_queue.deadline(), self.aenq.as_ref().and_then(Aenq::deadline))
    }

    /// Does what is due. `tamper` says what fault rules do to a command with that opcode.
    pub fn work(
        &mut self,
        function: &mut Function,
        host: &mut dyn Host,
        tamper: impl FnOnce(&mut dyn Host, u8) -> Option<Tampering>,
    ) {
        let for_command = self.admin_queue.work(function, host, tamper);
        let for_event = self.aenq.as_mut().and_then(|aenq| aenq.work(host, function.aenq_groups));
        if !self.masks_interrupts {
            function.interrupts.extend(for_command.into_iter().chain(for_event));
        }
    }
}

fn vector(vector: u16) -> Result<u16> {
    ensure!(vector < limits::VECTORS, BadParameter, "there is no vector {vector}");
    Ok(vector)
}

/// An interrupt handler may still run for an EQ that is gone.
fn arm(function: &mut Function, number: Eqn) {
    if let Ok(eq) = function.eqs.get_mut(number) {
        eq.arm();
        function.interrupts.extend(eq.take_interrupt());
    }
}
