//! Starting and stopping the function, and the objects that are no more than a number.

use wasmnic_plugin::device::Host;
use wasmnic_plugin::device::diagnostics::Rule;

use crate::bar::Doorbells;
use crate::command::Command;
use crate::config::{BOARD_ID, IEEE_VENDOR_ID};
use crate::error::{Refusal::*, Result, ensure};
use crate::layout::*;
use crate::nic::Nic;
use crate::queue::eq::Event;

/// The revision of the command set in which shared receive queues are RMPs.
const ISSI: u16 = 1;

/// For the steps of start-up at which hardware has work to do, and we have none.
pub fn acknowledge(_: &mut Nic, _: &mut dyn Host, _: &mut Command) -> Result {
    Ok(())
}

/// Zeros say that the port is in no bond. UCX asks whatever the capabilities say.
pub use acknowledge as query_lag;

pub fn initialize(nic: &mut Nic, _: &mut dyn Host, _: &mut Command) -> Result {
    nic.pages.start()
}

pub fn tear_down(nic: &mut Nic, host: &mut dyn Host, _: &mut Command) -> Result {
    report_leaks(nic, host, 0);
    let pages = std::mem::take(&mut nic.pages);
    nic.discard(host);
    nic.pages = pages.stopped();
    Ok(())
}

pub fn disable(nic: &mut Nic, host: &mut dyn Host, _: &mut Command) -> Result {
    report_leaks(nic, host, nic.pages.count());
    nic.discard(host);
    Ok(())
}

fn report_leaks(nic: &mut Nic, host: &mut dyn Host, pages: usize) {
    let counts = nic.tables().map(|table| (table.kind(), table.count()));
    let left = counts.into_iter().chain([("firmware pages", pages)]).filter(|it| it.1 > 0);
    let left = Vec::from_iter(left.map(|(kind, count)| format!("{count} {kind}"))).join(", ");
    if !left.is_empty() {
        let message = format!("the driver stops the function and leaves {left}");
        host.report(Rule::LeakedObjects, &message);
    }
}

pub fn query_pages(nic: &mut Nic, _: &mut dyn Host, command: &mut Command) -> Result {
    const BOOT: u16 = 1;
    let count = nic.pages.query(command.op_mod() == BOOT);
    query_pages_out::NUM_PAGES.set(&mut command.output, count as u32);
    Ok(())
}

pub fn manage_pages(nic: &mut Nic, host: &mut dyn Host, command: &mut Command) -> Result {
    const CANNOT_GIVE: u16 = 0;
    const GIVE: u16 = 1;
    let count = manage_pages_in::INPUT_NUM_ENTRIES.get(&command.input) as usize;
    match command.op_mod() {
        CANNOT_GIVE => nic.pages.cannot_give(),
        GIVE => {
            let (listed, _) = manage_pages_in::PAS.onwards(&command.input).as_chunks();
            ensure!(count <= listed.len(), BadInputLength, "no room for {count} pages");
            let pages = listed[..count].iter().copied().map(u64::from_be_bytes);
            nic.pages.give(host, &Vec::from_iter(pages))?;
        }
        _ => {
            let (room, _) = command.output[manage_pages_out::PAS.byte_offset()..].as_chunks_mut();
            ensure!(count <= room.len(), BadOutputLength, "no room for {count} pages");
            let pages = nic.pages.take(host, count);
            room.iter_mut().zip(&pages).for_each(|(entry, page)| *entry = page.to_be_bytes());
            manage_pages_out::OUTPUT_NUM_ENTRIES.set(&mut command.output, pages.len() as u32);
        }
    }
    Ok(())
}

/// Asks for the pages that the objects need, or offers those that they do not.
pub fn balance_pages(nic: &mut Nic, host: &mut dyn Host) {
    let objects = nic.tables().iter().map(|table| table.count()).sum();
    if let Some(count) = nic.pages.balance(objects, host.now()) {
        nic.eqs.broadcast(host, Event::Pages(count));
    }
}

pub fn query_issi(_: &mut Nic, _: &mut dyn Host, command: &mut Command) -> Result {
    query_issi_out::CURRENT_ISSI.set(&mut command.output, ISSI);
    query_issi_out::SUPPORTED_ISSI_DW0.set(&mut command.output, 1 << ISSI);
    Ok(())
}

pub fn set_issi(_: &mut Nic, _: &mut dyn Host, command: &mut Command) -> Result {
    let issi = set_issi_in::CURRENT_ISSI.get(&command.input);
    ensure!(issi == ISSI, BadParameter, "ISSI {issi} is not supported");
    Ok(())
}

pub fn query_adapter(_: &mut Nic, _: &mut dyn Host, command: &mut Command) -> Result {
    let adapter = query_adapter_out::QUERY_ADAPTER_STRUCT.of_mut(&mut command.output);
    query_adapter_param_block::IEEE_VENDOR_ID.set(adapter, IEEE_VENDOR_ID);
    *query_adapter_param_block::VSD_CONTD_PSID.of_mut(adapter) = *BOARD_ID;
    Ok(())
}

macro_rules! allocators {
    ($($table:ident: $object:expr, $allocate:ident, $free:ident;)*) => {$(
        pub fn $allocate(nic: &mut Nic, _: &mut dyn Host, command: &mut Command) -> Result {
            command.created(nic.$table.insert($object)?);
            Ok(())
        }

        pub fn $free(nic: &mut Nic, _: &mut dyn Host, command: &mut Command) -> Result {
            nic.$table.remove(command.object())?;
            Ok(())
        }
    )*};
}

allocators! {
    uars: Doorbells::default(), allocate_uar, free_uar;
    pds: (), allocate_pd, free_pd;
    xrcds: (), allocate_xrcd, free_xrcd;
    transport_domains: (), allocate_transport_domain, free_transport_domain;
}
