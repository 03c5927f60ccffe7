//! Starting and stopping the function, and the objects that are no more than a number.

use wasmnic_plugin::device::Host;
use wasmnic_plugin::device::diagnostics::Rule;

use crate::bar::Doorbells;
use crate::command::Command;
use crate::config::{BOARD_ID, IEEE_VENDOR_ID};
use crate::error::{Refusal::*, Result, ensure};
use crate::layout::{query_adapter_out, query_adapter_param_block, query_issi_out, set_issi_in};
use crate::nic::Nic;

/// The revision of the command set in which shared receive queues are RMPs.
const ISSI: u16 = 1;

/// For the steps of start-up at which hardware has work to do, and we have none.
pub fn acknowledge(_: &mut Nic, _: &mut dyn Host, _: &mut Command) -> Result {
    Ok(())
}

/// Zeros ask for no pages: the device keeps nothing in the guest's memory.
pub use acknowledge as query_pages;

/// Zeros say that the port is in no bond. UCX asks whatever the capabilities say.
pub use acknowledge as query_lag;

pub fn tear_down(nic: &mut Nic, host: &mut dyn Host, _: &mut Command) -> Result {
    let counts = nic.tables().map(|table| (table.kind(), table.numbers_and_owners().len()));
    let left = counts.iter().filter(|(_, count)| *count > 0);
    let left = Vec::from_iter(left.map(|(kind, count)| format!("{count} {kind}"))).join(", ");
    if !left.is_empty() {
        host.report(
            Rule::LeakedObjects,
            &format!("the driver stops the function and leaves {left}"),
        );
    }
    nic.discard(host);
    Ok(())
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
