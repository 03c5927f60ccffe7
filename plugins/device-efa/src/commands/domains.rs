//! What a process has before it has queues: its UAR, protection domains and address handles.

use efa_layout::{
    alloc_pd_resp, alloc_uar_resp, create_ah_cmd, create_ah_resp, dealloc_pd_cmd, dealloc_uar_cmd,
    destroy_ah_cmd,
};
use firmware::error;
use firmware::error::{Refusal::*, Result};
use firmware::table::{Holds, Kept};
use wasmnic_plugin::device::Host;

use crate::base::identity::{Gid, Node};
use crate::base::number::{Ahn, Pdn, Uarn};
use crate::objects::Function;

pub fn allocate_uar(
    function: &mut Function,
    _: &mut dyn Host,
    _: &[u8],
    output: &mut [u8],
) -> Result {
    alloc_uar_resp::UAR.set(output, function.uars.insert((), Kept::default())?.0);
    Ok(())
}

pub fn free_uar(function: &mut Function, _: &mut dyn Host, input: &[u8], _: &mut [u8]) -> Result {
    function.uars.remove(Uarn(dealloc_uar_cmd::UAR.get(input)))
}

pub fn allocate_pd(
    function: &mut Function,
    _: &mut dyn Host,
    _: &[u8],
    output: &mut [u8],
) -> Result {
    alloc_pd_resp::PD.set(output, function.pds.insert((), Kept::default())?.0);
    Ok(())
}

pub fn free_pd(function: &mut Function, _: &mut dyn Host, input: &[u8], _: &mut [u8]) -> Result {
    function.pds.remove(Pdn(dealloc_pd_cmd::PD.get(input)))
}

pub fn create_ah(
    function: &mut Function,
    host: &mut dyn Host,
    input: &[u8],
    output: &mut [u8],
) -> Result {
    let mut holds = Holds::default();
    let pd = holds.add(&function.pds, create_ah_cmd::PD.get(input))?;
    let gid = Gid::from_bytes(*create_ah_cmd::DEST_ADDR.of(input));
    let peer = Node::with_gid(gid)
        .ok_or_else(|| error!(BadParameter, "{} is not the GID of an efa NIC", gid.address()))?;
    create_ah_resp::AH.set(output, function.ahs.create(host, pd, peer, holds)?.0);
    Ok(())
}

pub fn destroy_ah(
    function: &mut Function,
    host: &mut dyn Host,
    input: &[u8],
    _: &mut [u8],
) -> Result {
    let pd = function.pds.known(destroy_ah_cmd::PD.get(input))?;
    function.ahs.destroy(host, pd, Ahn(destroy_ah_cmd::AH.get(input).into()))
}
