//! On-demand paging, in the scheme whose faults name a key and an address and not a work entry.

use wasmnic_plugin::device::Host;
use wasmnic_plugin::device::keys::PageFault;

use crate::bar::PAGE_SIZE;
use crate::command::Command;
use crate::error::Result;
use crate::layout::{eqe_page_fault, mem_page_fault_info, page_fault_resume_in};
use crate::nic::Nic;
use crate::queue::eq::Event;

/// The subtype of the event.
pub const MEMORY_SCHEME: u8 = 2;

pub fn report(nic: &mut Nic, host: &mut dyn Host, fault: PageFault) {
    let event = Event::PageFault(fault);
    if nic.eqs.is_wanted(event) {
        nic.eqs.broadcast(host, event);
    } else {
        host.resume(fault.ticket, false);
    }
}

pub fn encode(fault: PageFault, data: &mut [u8]) {
    eqe_page_fault::LAST.set(data, true);
    eqe_page_fault::TOKEN.set(data, fault.ticket);
    eqe_page_fault::MKEY.set(data, fault.key);
    eqe_page_fault::VA.set(data, fault.address - fault.address % PAGE_SIZE);
    eqe_page_fault::DEMAND_FAULT_PAGES.set(data, 1);
    // The driver brings these in too if it can, and else the one page alone.
    let further =
        (fault.address % PAGE_SIZE + u64::from(fault.length)).saturating_sub(1) / PAGE_SIZE;
    eqe_page_fault::POST_DEMAND_FAULT_PAGES.set(data, further.try_into().unwrap_or(u16::MAX));
}

pub fn resume(_: &mut Nic, host: &mut dyn Host, command: &mut Command) -> Result {
    let info = page_fault_resume_in::PAGE_FAULT_INFO.of(&command.input);
    host.resume(mem_page_fault_info::FAULT_TOKEN.get(info), !mem_page_fault_info::ERROR.get(info));
    Ok(())
}
