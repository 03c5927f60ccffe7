//! The congestion control that the driver has written into a queue pair's context.

use firmware::bail;
use firmware::error::{Refusal::*, Result};
use hns_layout::{qpc, qpcex};
use wasmnic_plugin::device::queue_pairs::CongestionChoice;
use wasmnic_plugin::types::RoceVersion;

use crate::base::config::{Algorithm, Config};

pub fn choice(config: &Config, context: &[u8], version: RoceVersion) -> Result<CongestionChoice> {
    // The driver writes nothing for RoCE v1.
    if version == RoceVersion::V1 {
        return Ok(CongestionChoice::default());
    }
    let bits = qpc::EXT.of(context);
    let shares_state = qpcex::DIP_CTX_IDX_VLD.get(bits);
    let algorithm =
        match (qpcex::CONG_ALG_SEL.get(bits), qpcex::CONG_ALG_SUB_SEL.get(bits), shares_state) {
            (false, false, false) => Algorithm::Dcqcn,
            (false, false, true) => Algorithm::Dip,
            (true, false, false) => Algorithm::Ldcp,
            (true, true, false) => Algorithm::Hc3,
            _ => bail!(BadParameter, "its congestion bits name no algorithm"),
        };
    let Some(plugin) = config.plugin_of(algorithm) else {
        bail!(BadParameter, "the config does not offer {algorithm:?}");
    };
    Ok(CongestionChoice {
        algorithm: plugin,
        window_limit: Some(!qpcex::SQ_RQ_NOT_FORBID_EN.get(bits)),
        shared_state: shares_state.then(|| qpcex::DIP_CTX_IDX.get(bits)),
    })
}
