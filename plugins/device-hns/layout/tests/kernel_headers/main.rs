//! Holds every field and opcode against the headers of the guest kernels' drivers.

use std::path::Path;

use header_probe::{LITTLE_ENDIAN, Probe, definitions, driver_sources, judge, type_definitions};
use hns_layout::{error_opcode, ethernet_opcode, mailbox_opcode, roce_opcode};

const ROCE: [&str; 3] = ["hns_roce_device.h", "hns_roce_cmd.h", "hns_roce_hw_v2.h"];
const ETHERNET: [&str; 4] = [
    "hns3_common/hclge_comm_cmd.h",
    "hns3_common/hclge_comm_rss.h",
    "hns3pf/hclge_cmd.h",
    "hns3_enet.h",
];

fn declarations(kernel: &Path) -> String {
    let roce = kernel.join("drivers/infiniband/hw/hns");
    let ethernet = kernel.join("drivers/net/ethernet/hisilicon/hns3");
    let headers =
        ROCE.map(|it| roce.join(it)).into_iter().chain(ETHERNET.map(|it| ethernet.join(it)));
    let own = [LITTLE_ENDIAN, include_str!("probe.h")].map(String::from).into_iter();
    let statistics = type_definitions(&ethernet.join("hns3pf/hclge_main.h"));
    own.chain(headers.map(|header| definitions(&header))).chain([statistics]).collect()
}

#[test]
#[ignore = "long"]
fn every_field_lies_where_a_driver_declares_it() {
    let probe = Probe::new(include_str!("places.txt"), "LOCATED($LAYOUT_$FIELD)");
    probe.assert_fields(hns_layout::all(), driver_sources(), declarations);
}

#[test]
#[ignore = "long"]
fn every_opcode_is_the_drivers() {
    let kinds = [
        ("HCLGE_OPC_", ethernet_opcode::ALL),
        ("HCLGE_", error_opcode::ALL),
        ("HNS_ROCE_OPC_", roce_opcode::ALL),
        ("HNS_ROCE_CMD_", mailbox_opcode::ALL),
    ];
    let claims = Vec::from_iter(kinds.into_iter().flat_map(|(prefix, opcodes)| {
        opcodes
            .iter()
            .map(move |it| (it.name.to_owned(), format!("{prefix}{} == {}", it.name, it.number)))
    }));
    let verdicts =
        Vec::from_iter(driver_sources().iter().map(|it| judge(&declarations(it), &claims)));
    let is_right = |name| {
        verdicts.iter().any(|it| it.hold.contains(name))
            && !verdicts.iter().any(|it| it.fail.contains(name))
    };
    let doubtful = Vec::from_iter(claims.iter().filter(|(name, _)| !is_right(name)));
    assert!(doubtful.is_empty(), "{doubtful:?}");
}
