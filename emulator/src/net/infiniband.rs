//! The route headers of an InfiniBand packet. It starts with its LRH, and ends with its ICRC: no link
//! here spoils a bit by itself, so only captures have the VCRC.

use wasmnic_spec::inet::{ipv6, protocol};
use wasmnic_spec::infiniband::{BTH_FOLLOWS, GRH_FOLLOWS, MANAGEMENT_LANE, lrh};
use wasmnic_spec::roce::{ICRC_SIZE, bth};

use super::address::Ip;
use crate::wit::queue_pairs::{GlobalRoute, InfinibandPath};

pub const GRH_END: usize = lrh::SIZE + ipv6::SIZE;
pub const REPLY_HOP_LIMIT: u8 = 64;

#[inline(always)]
pub fn bth_start(packet: &[u8]) -> Option<usize> {
    match lrh::NEXT_HEADER.get(packet) {
        BTH_FOLLOWS => Some(lrh::SIZE),
        GRH_FOLLOWS => Some(GRH_END),
        _ => None,
    }
}

#[inline(always)]
pub fn is_for_management(packet: &[u8]) -> bool {
    lrh::LANE.get(packet) == MANAGEMENT_LANE
}

/// What a link checks. Returns where the BTH starts.
#[inline(always)]
pub fn check(packet: &[u8]) -> Option<usize> {
    let is_whole = usize::from(lrh::WORDS.get(packet)) * 4 == packet.len();
    let has_lane = lrh::LANE.get(packet) == 0 || is_for_management(packet);
    let is_sound = is_whole && has_lane && lrh::VERSION.get(packet) == 0;
    bth_start(packet).filter(|start| is_sound && start + bth::SIZE + ICRC_SIZE <= packet.len())
}

/// Each of these takes a packet that has passed [`check`].
#[inline(always)]
pub fn grh(packet: &[u8]) -> Option<&[u8]> {
    (lrh::NEXT_HEADER.get(packet) == GRH_FOLLOWS).then(|| &packet[lrh::SIZE..GRH_END])
}

pub fn has_sound_grh(packet: &[u8]) -> bool {
    grh(packet).is_none_or(|grh| {
        (ipv6::VERSION.get(grh), ipv6::NEXT_HEADER.get(grh)) == (6, protocol::BTH)
            && usize::from(ipv6::PAYLOAD_LENGTH.get(grh)) == packet.len() - GRH_END
    })
}

pub fn destination_gid(packet: &[u8]) -> Option<Ip> {
    grh(packet).map(|grh| Ip(u128::from_be_bytes(*ipv6::DESTINATION.of(grh))))
}

pub fn way_back(packet: &[u8]) -> InfinibandPath {
    let gid = |bytes: &[u8; 16]| Ip(u128::from_be_bytes(*bytes)).halves();
    InfinibandPath {
        source_lid: lrh::DLID.get(packet),
        destination_lid: lrh::SLID.get(packet),
        service_level: lrh::SERVICE_LEVEL.get(packet),
        lane: lrh::LANE.get(packet),
        global: grh(packet).map(|grh| GlobalRoute {
            source_gid: gid(ipv6::DESTINATION.of(grh)),
            destination_gid: gid(ipv6::SOURCE.of(grh)),
            traffic_class: ipv6::TRAFFIC_CLASS.get(grh),
            hop_limit: REPLY_HOP_LIMIT,
            flow_label: ipv6::FLOW_LABEL.get(grh),
        }),
    }
}
