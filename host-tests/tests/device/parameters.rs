//! The mlx5 plugin's parameters, and rules for faults that could never act.

use std::time::Duration;

use mlx5_driver::layout::{cmd_hca_cap, qpc, query_hca_cap_out};
use mlx5_driver::opcode::*;
use mlx5_driver::{Driver, Endpoint, Link, Network, Refused, Work, syndrome};

use crate::pairs;

#[test]
fn a_limit_or_a_disabled_feature_is_both_advertised_and_enforced() {
    let mut spec = Network::spec(0);
    spec.device.parameters = pairs("max_pds=8 disable=uc,xrc");
    let driver = Driver::probe(&Network::new(), spec);
    let answer = driver.try_command(QUERY_HCA_CAP, &[0; 16], query_hca_cap_out::SIZE).unwrap();
    let page = query_hca_cap_out::CAPABILITY.of(&answer);
    assert_eq!((cmd_hca_cap::LOG_MAX_PD.get(page), cmd_hca_cap::UC.get(page)), (3, false));

    let cq = driver.create_cq(4);
    assert_eq!(
        driver.try_create_qp(&cq, 4, |context| qpc::ST.set(context, 1)).err(),
        Some(Refused(3))
    );
    (1..8).for_each(|_| _ = driver.allocate(ALLOC_PD));
    assert_eq!(driver.try_create(ALLOC_PD, &[0; 16]), Err(Refused(8)));
}

#[test]
fn without_xrc_and_atomics_linux_still_gets_what_it_cannot_do_without() {
    const ALLOC_XRCD: u16 = 0x80e;
    let mut spec = Network::spec(0);
    spec.device.parameters = pairs("disable=xrc,atomics");
    let driver = Driver::probe(&Network::new(), spec);
    let answer = driver.try_command(QUERY_HCA_CAP, &[0; 16], query_hca_cap_out::SIZE).unwrap();
    let page = query_hca_cap_out::CAPABILITY.of(&answer);
    assert!(cmd_hca_cap::XRC.get(page) && cmd_hca_cap::ATOMIC.get(page));

    let domains = [(); 3].map(|()| driver.try_create(ALLOC_XRCD, &[0; 16]).is_ok());
    assert_eq!(domains, [true, true, false], "the kernel keeps two for itself");
    let (mut here, there) = Endpoint::pair(&driver, &driver, Link::default());
    assert!(driver.try_create_qp(&here.cq, 4, |context| qpc::ST.set(context, 3)).is_err());
    assert!(!qpc::RAE.get(&there.qp.context()));
    let atomic = Work::fetch_add(here.region.piece(0, 8), there.region.piece(0, 8), 1);
    assert_eq!(here.execute(atomic), syndrome::LOCAL_OPERATION);
}

#[test]
fn a_wrong_parameter_is_named() {
    let network = Network::new();
    for wrong in
        ["max_qp=64", "max_qps=100", "guid=12", "disable=odb", "link_gbps=7", "firmware_version=1"]
    {
        let mut spec = Network::spec(0);
        spec.device.parameters = pairs(wrong);
        let refusal = network.engine().add_nic(spec).unwrap_err().to_string();
        assert!(refusal.contains(&format!("parameter `{}`", pairs(wrong)[0].0)), "{refusal}");
    }
}

#[test]
fn a_rule_that_could_never_act_is_refused() {
    let network = Network::new();
    network.add_nic(0);
    for (rule, cause) in [
        ("effect=drop port=nic9", "names no NIC or port"),
        ("effect=drop qp=0x1000000", "has 24 bits"),
        ("effect=drop opcode=ud-write-only", "is neither"),
        ("effect=drop cm=rep qp=7", "never match"),
        ("effect=drop cm=rep opcode=rc-send-only", "never match"),
        ("effect=set opcode=rc-acknowledge field=reth.key value=1", "never match"),
        ("effect=set cm=rep field=req.local_qpn value=1", "never match"),
        ("effect=set field=req.primary_packet_rate value=64", "has 6 bits"),
        ("effect=drop nth=0", "never act"),
        ("effect=drop probability=0", "above 0"),
        ("effect=drop nht=1", "no key `nht`"),
        ("nic=nic0 effect=fail-command command=CREATE_QQ", "expected one of"),
        ("nic=nic0 effect=crash nth=2", "a trigger needs"),
        ("nic=nic0 effect=event event=qp-fatal number=99", "does not exist"),
    ] {
        let refusal = network.engine().add_fault(Duration::ZERO, &pairs(rule)).unwrap_err();
        assert!(format!("{refusal:#}").contains(cause), "{rule}: {refusal:#}");
    }
    assert_eq!(network.engine().faults(), []);
}
