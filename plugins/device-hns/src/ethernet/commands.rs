//! Ethernet's commands.

use std::mem;

use firmware::error::{Refusal::*, Result};
use firmware::{bail, ensure, error};
use hns_layout::ethernet_opcode::*;
use hns_layout::{
    cfg_com_tqp_queue_cmd, common_lb_cmd, config_mac_speed_dup_cmd, config_max_frm_size_cmd,
    ctrl_vector_chain_cmd, link_status_cmd, mac_reg_num, pf_rst_sync_cmd, reg_num, reset_cmd,
    tqp_stats, tqp_type_and_id, umv_spc_alc_cmd, vport_vtag_rx_cfg_cmd,
};
use wasmnic_plugin::device::Host;

use super::interrupts::Interrupts;
use super::port::Port;
use super::rings::Rings;
use super::{identity, statistics};
use crate::base::command::Command;
use crate::base::config::Config;
use crate::base::limits;

const RINGS_ARE_RESET: u8 = 1;

pub fn execute(
    config: &Config,
    port: &mut Port,
    host: &mut dyn Host,
    command: &mut Command,
) -> Result {
    let (opcode, is_read) = (command.opcode(), command.is_read());
    match opcode {
        QUERY_FW_VER => identity::version(command.cleared().data()),
        QUERY_FUNC_STATUS => identity::status(command.cleared().data()),
        QUERY_PF_RSRC => identity::resources(command.cleared().data()),
        GET_CFG_PARAM => identity::board(config, command.data())?,
        GET_SFP_INFO => identity::cable(config, command.data()),
        // Zeros stand for the driver's defaults, which are this device's limits.
        QUERY_DEV_SPECS => _ = command.cleared(),
        // `ethtool -i` asks how long a dump of the firmware's registers is, and Linux complains of
        // an empty one. The dump itself is refused.
        QUERY_REG_NUM => reg_num::COUNT_32_BIT.set(command.cleared().data(), 1),
        DFX_BD_NUM => _ = command.cleared(),

        CLEAR_HW_RESOURCE => port.clear(host),
        QUERY_VF_RST_RDY => pf_rst_sync_cmd::ALL_VF_READY.set(command.data(), 1),
        CFG_RST_TRIGGER => reset_rings(port, host, command.data())?,

        CONFIG_MAC_MODE if is_read => command.data().copy_from_slice(port.mac_mode()),
        CONFIG_MAC_MODE => port.set_mac_mode(host, command.data())?,
        CONFIG_MAX_FRM_SIZE => {
            Port::set_longest_frame(
                host,
                config_max_frm_size_cmd::MAX_FRM_SIZE.get(command.data()),
            )?;
        }
        CONFIG_SPEED_DUP => {
            let is_same = config_mac_speed_dup_cmd::SPEED.get(command.data()) == config.speed.code;
            ensure!(is_same, BadParameter, "the port runs at {} Gb/s only", config.speed.gbps);
        }
        QUERY_LINK_STATUS => {
            link_status_cmd::UP.set(command.data(), port.is_enabled() && host.has_link());
        }
        COMMON_LOOPBACK => leave_loopback_off(command.data())?,

        QUERY_MAC_REG_NUM => mac_reg_num::COUNT.set(command.data(), statistics::COUNT as u32),
        STATS_MAC_ALL => port.statistics.query(host, command.body()),
        QUERY_TX_STATS | QUERY_RX_STATS => {
            let Rings { transmitter, receiver, .. } =
                rings(port, tqp_stats::INDEX.get(command.data()))?;
            let packets = if opcode == QUERY_TX_STATS {
                &mut transmitter.packets
            } else {
                &mut receiver.packets
            };
            tqp_stats::PACKETS.set(command.data(), mem::take(packets));
        }

        CFG_COM_TQP_QUEUE => {
            let rings = rings(port, cfg_com_tqp_queue_cmd::TQP_ID.get(command.data()).into())?;
            rings.enable(host, cfg_com_tqp_queue_cmd::ENABLE.get(command.data()));
        }
        ADD_RING_TO_VECTOR => bind_rings(port, command.data(), true)?,
        DEL_RING_TO_VECTOR => bind_rings(port, command.data(), false)?,
        VLAN_PORT_RX_CFG => {
            let strips = vport_vtag_rx_cfg_cmd::REM_TAG2_EN.get(command.data());
            port.rings.iter_mut().for_each(|rings| rings.strip_tags(host, strips));
        }

        RSS_GENERIC_CONFIG => port.rss.set_function(host, command.data())?,
        RSS_INPUT_TUPLE => port.rss.set_tuples(host, command.data()),
        RSS_INDIR_TABLE => port.rss.set_rings(host, command.data())?,

        CFG_PROMISC_MODE => port.filter.set_promiscuity(host, command.data()),
        MAC_VLAN_ADD => port.filter.add_address(host, command)?,
        MAC_VLAN_REMOVE => port.filter.remove_address(host, command.data()),
        MAC_VLAN_ALLOCATE => {
            let wanted = umv_spc_alc_cmd::SPACE_SIZE.get(command.data());
            let granted = wanted.min(limits::UNICAST_ADDRESSES as u32);
            umv_spc_alc_cmd::SPACE_SIZE.set(command.data(), granted);
        }
        VLAN_FILTER_CTRL => port.filter.switch_vlan_filter(host, command)?,
        VLAN_FILTER_VF_CFG => port.filter.change_vlan(host, command.data())?,
        _ => bail!(BadOpcode, "the opcode is not supported"),
    }
    Ok(())
}

fn rings(port: &mut Port, pair: u32) -> Result<&mut Rings> {
    port.rings.get_mut(pair as usize).ok_or_else(|| error!(BadResource, "there is no ring {pair}"))
}

fn reset_rings(port: &mut Port, host: &mut dyn Host, data: &mut [u8]) -> Result {
    ensure!(reset_cmd::FUN_RESET_RCB.get(data), BadParameter, "it names nothing to reset");
    port.rings.iter_mut().for_each(|rings| rings.reset(host));
    reset_cmd::FUN_RESET_RCB_RETURN_STATUS.set(data, RINGS_ARE_RESET);
    Ok(())
}

fn leave_loopback_off(data: &mut [u8]) -> Result {
    ensure!(common_lb_cmd::ENABLE.get(data) == 0, BadOpcode, "the port has no loopback");
    common_lb_cmd::DONE.set(data, true);
    common_lb_cmd::SUCCESS.set(data, true);
    Ok(())
}

fn bind_rings(port: &mut Port, data: &[u8], binds: bool) -> Result {
    let vector = ctrl_vector_chain_cmd::INT_VECTOR_ID_L.get(data).into();
    ensure!(Interrupts::is_for_rings(vector), BadParameter, "vector {vector} is not for rings");
    let (listed, _) = ctrl_vector_chain_cmd::TQP_TYPE_AND_ID.of(data).as_chunks::<2>();
    for ring in listed.iter().take(ctrl_vector_chain_cmd::INT_CAUSE_NUM.get(data).into()) {
        let rings = rings(port, tqp_type_and_id::TQP_ID.get(ring).into())?;
        let kind = tqp_type_and_id::INT_TYPE.get(ring);
        let bound = rings.vectors.get_mut(usize::from(kind));
        *bound.ok_or_else(|| error!(BadParameter, "ring type {kind}"))? = binds.then_some(vector);
    }
    Ok(())
}
