//! Headers that flow entries put into a frame or take out of it.

use firmware::error::{Refusal::*, Result};
use firmware::table::Kept;
use firmware::{bail, ensure, error};
use mlx5_layout::alloc_packet_reformat_context_in::*;
use mlx5_layout::packet_reformat_context::PACKET_REFORMAT_ID;
use wasmnic_plugin::device::Host;
use wasmnic_plugin::device::steering::Edit;
use wasmnic_spec::inet::ethernet;

use crate::base::command::Command;
use crate::base::limits;
use crate::objects::plain::Reformats;

const VXLAN: u8 = 0;
const INTO_L2_TUNNEL: u8 = 2;
const OUT_OF_L3_TUNNEL: u8 = 3;
const INTO_L3_TUNNEL: u8 = 4;
const INSERT: u8 = 0xf;
const REMOVE: u8 = 0x10;
const FROM_THE_START: u8 = 1;

pub fn allocate(reformats: &mut Reformats, _: &mut dyn Host, command: &mut Command) -> Result {
    let input = &command.input;
    let (size, offset) = (REFORMAT_DATA_SIZE.get(input), REFORMAT_PARAM_1.get(input));
    ensure!(size <= limits::REFORMAT_BYTES.into(), LimitExceeded, "a header of {size} bytes");
    let header = REFORMAT_DATA.onwards(input).get(..size.into()).map(Vec::from);
    let header = header.ok_or_else(|| error!(BadInputLength, "no room for {size} bytes"));
    let edit = match (REFORMAT_TYPE.get(input), REFORMAT_PARAM_0.get(input)) {
        (VXLAN | INTO_L2_TUNNEL, _) => Edit::Wrap(header?),
        (INTO_L3_TUNNEL, _) => Edit::WrapPacket(header?),
        (OUT_OF_L3_TUNNEL, _) if usize::from(size) >= ethernet::SIZE => Edit::UnwrapPacket(header?),
        (INSERT, FROM_THE_START) => Edit::Insert((offset, header?)),
        (REMOVE, FROM_THE_START) => Edit::Remove((offset, size as u8)),
        (kind, anchor) => bail!(BadParameter, "reformat type {kind} at {anchor} is not supported"),
    };
    let id = reformats.insert(edit, Kept::default().with_heap(size.into()))?;
    PACKET_REFORMAT_ID.set(&mut command.output, id.0);
    Ok(())
}

pub fn free(reformats: &mut Reformats, _: &mut dyn Host, command: &mut Command) -> Result {
    reformats.remove(PACKET_REFORMAT_ID.get(&command.input).into()).map(drop)
}
