//! What the device does with the bytes besides moving them, and at what rate it moves them.

use mlx5_layout::*;

use crate::base::config::{Config, Feature};
use crate::base::limits::*;
use crate::base::number::object_type;
use crate::objects::rates::{LEAF, NODE};

pub fn general(page: &mut [u8], config: &Config) {
    let (signatures, crypto) = (config.has(Feature::Signatures), config.has(Feature::Crypto));
    let objects = [
        (object_type::DEK, crypto),
        (object_type::LOGIN, crypto && config.wrapped_keys),
        (object_type::ELEMENT, true),
        (object_type::RESERVED, true),
    ];
    promise!(
        page,
        cmd_hca_cap {
            GENERAL_OBJ_TYPES: objects.into_iter().map(|(kind, has)| u64::from(has) << kind).sum(),
            QPC_EXTENSION: true,
            SHO: signatures,
            SIGERR_CQE: signatures,
            SIGERR_DOMAIN_AND_SIG_TYPE: signatures,
            SIG_CRC32C: signatures,
            SIG_BLOCK_4048: signatures,
            DRAIN_SIGERR: signatures,
            CRYPTO: crypto,
            AES_XTS_MULTI_BLOCK_BE_TWEAK: crypto,
            DMA_MMO_QP: true,
            LOG_DMA_MMO_MAX_SIZE: LOG_COPY_SIZE,
        }
    );
    if config.has(Feature::TagMatching) {
        promise!(
            page,
            cmd_hca_cap {
                TAG_MATCHING: true,
                RNDV_OFFLOAD_RC: true,
                LOG_TAG_MATCHING_LIST_SZ: LOG_TAGS,
                LOG_MAX_XRQ: LOG_RECEIVE_QUEUES,
            }
        );
    }
}

pub fn crypto(page: &mut [u8], config: &Config) {
    const FOR_AES_XTS: u8 = 4;
    promise!(
        page,
        crypto_caps {
            WRAPPED_CRYPTO_OPERATIONAL: config.wrapped_keys,
            WRAPPED_IMPORT_METHOD: if config.wrapped_keys { FOR_AES_XTS } else { 0 },
            LOG_MAX_NUM_DEKS: LOG_SECRETS,
        }
    );
}

pub fn rates(page: &mut [u8], config: &Config) {
    const WEIGHTED_ROUND_ROBIN: u16 = 1;
    promise!(
        page,
        qos_cap {
            PACKET_PACING: true,
            PACKET_PACING_UID: true,
            PACKET_PACING_REQ_UD: true,
            PACKET_PACING_REQ_UC: true,
            PACKET_PACING_MIN_RATE: 1,
            PACKET_PACING_MAX_RATE: u32::from(config.link.gbps) * 1_000_000,
            PACKET_PACING_RATE_TABLE_SIZE: 1 << LOG_RATES,
            NIC_SQ_SCHEDULING: true,
            NIC_QP_SCHEDULING: true,
            NIC_BW_SHARE: true,
            NIC_RATE_LIMIT: true,
            LOG_MAX_QOS_NIC_QUEUE_GROUP: LOG_RATES,
            MAX_TSAR_BW_SHARE: u32::MAX,
            NIC_ELEMENT_TYPE: 1 << NODE | 1 << LEAF,
            NIC_TSAR_TYPE: WEIGHTED_ROUND_ROBIN,
        }
    );
}
