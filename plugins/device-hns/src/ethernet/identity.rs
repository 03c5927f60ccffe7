//! What Ethernet's firmware says about itself.

use firmware::bail;
use firmware::error::{Refusal, Result};
use hns_layout::{
    cfg_param, cfg_param_a, cfg_param_b, func_status_cmd, pf_res_cmd, query_version_cmd,
    sfp_info_cmd,
};

use crate::base::config::{Config, FIRMWARE_VERSION};
use crate::base::{limits, vectors};

/// The driver only shares this out among the traffic classes. It counts in units of 128 bytes.
const PACKET_BUFFER: u16 = 4096;
const DESCRIPTORS: u16 = 1024;
const RECEIVE_BUFFER_BYTES: u16 = 2048;
/// Any port without a PHY.
const FIBRE: u8 = 1;
const COPPER_CABLE: u32 = 4;

pub fn version(data: &mut [u8]) {
    query_version_cmd::FIRMWARE.set(data, FIRMWARE_VERSION);
    query_version_cmd::HW_TX_CSUM.set(data, true);
    query_version_cmd::RAS_IMP.set(data, true);
}

pub fn status(data: &mut [u8]) {
    func_status_cmd::DONE.set(data, true);
    func_status_cmd::MAIN.set(data, true);
}

pub fn resources(data: &mut [u8]) {
    pf_res_cmd::TQP_NUM.set(data, limits::RING_PAIRS);
    pf_res_cmd::BUF_SIZE.set(data, PACKET_BUFFER);
    pf_res_cmd::MSIXCAP_LOCALID_NUMBER_NIC.set(data, vectors::ETHERNET);
    pf_res_cmd::PF_INTR_VECTOR_NUMBER_ROCE.set(data, vectors::ROCE);
}

pub fn board(config: &Config, data: &mut [u8]) -> Result {
    match cfg_param::OFFSET.get(data) {
        0 => {
            cfg_param_a::TC_NUM.set(data, 1);
            cfg_param_a::TQP_DESC_N.set(data, DESCRIPTORS);
            cfg_param_a::MEDIA_TP.set(data, FIBRE);
            cfg_param_a::RX_BUF_LEN.set(data, RECEIVE_BUFFER_BYTES);
            cfg_param_a::MAC_ADDR.of_mut(data).copy_from_slice(&config.mac.to_be_bytes()[2..]);
            cfg_param_a::DEFAULT_SPEED.set(data, config.speed.code);
            cfg_param_a::RSS_SIZE.set(data, limits::RING_PAIRS as u8);
        }
        16 => {
            cfg_param_b::SPEED_ABILITY.set(data, config.speed.ability);
            cfg_param_b::UMV_TBL_SPACE.set(data, limits::UNICAST_ADDRESSES as u16);
        }
        offset => bail!(Refusal::BadParameter, "the board has no settings at {offset}"),
    }
    Ok(())
}

pub fn cable(config: &Config, data: &mut [u8]) {
    sfp_info_cmd::SPEED.set(data, config.speed.gbps * 1000);
    sfp_info_cmd::SPEED_ABILITY.set(data, config.speed.ability.into());
    sfp_info_cmd::MODULE_TYPE.set(data, COPPER_CABLE);
}
