//! The commands of RoCE's ring that need no mailbox.

use firmware::error::{Refusal::*, Result};
use firmware::{bail, ensure};
use hns_layout::roce_opcode::*;
use hns_layout::{cfg_global_param, func_clear, func_info};
use wasmnic_plugin::device::Host;
use wasmnic_spec::roce::UDP_PORT;

use super::{capabilities, counters, parameters};
use crate::base::command::Command;
use crate::base::config::{Algorithm, Config};
use crate::roce::engine::Engine;

pub fn execute(
    config: &Config,
    engine: &mut Engine,
    host: &mut dyn Host,
    command: &mut Command,
) -> Result {
    match command.opcode() {
        QUERY_HW_VER => capabilities::version(command.cleared().data()),
        QUERY_FUNC_INFO => func_info::OWN_FUNC_NUM.set(command.cleared().data(), 1),
        QUERY_PF_CAPS_NUM => capabilities::capabilities(config, command.cleared())?,
        QUERY_PF_RES => capabilities::resources(command.cleared())?,
        QUERY_PF_TIMER_RES => capabilities::timer_resources(command.cleared().data()),
        QUERY_COUNTER => counters::query(engine, host, command.cleared())?,
        CFG_GLOBAL_PARAM => {
            let port = cfg_global_param::UDP_PORT.get(command.data());
            ensure!(port == UDP_PORT, BadParameter, "RoCE cannot use UDP port {port}");
        }
        CFG_GMV_TBL => {
            let first = command.data().to_vec();
            engine.gids.set(host, &first, command.part(1)?)?;
        }
        CFG_DCQCN_PARAM => parameters::exchange(config, Algorithm::Dcqcn, host, command)?,
        CFG_LDCP_PARAM => parameters::exchange(config, Algorithm::Ldcp, host, command)?,
        CFG_HC3_PARAM => parameters::exchange(config, Algorithm::Hc3, host, command)?,
        CFG_DIP_PARAM => parameters::exchange(config, Algorithm::Dip, host, command)?,
        FUNC_CLEAR if command.is_read() => {
            func_clear::RST_FUN_DONE.set(command.data(), !engine.is_clearing());
        }
        FUNC_CLEAR => {
            engine.report_leaks(host);
            engine.clear(host);
        }
        _ => bail!(BadOpcode, "the opcode is not supported"),
    }
    Ok(())
}
