//! What `wasmnic ctl` lists, and which crashes count against a run.

use mlx5_driver::Network;
use mlx5_driver::opcode::ALLOC_PD;

use crate::pairs;

#[test]
fn a_long_listing_is_whole_and_in_order() {
    let network = Network::new();
    let driver = network.add_nic(0);
    for _ in 1..3000 {
        driver.allocate(ALLOC_PD);
        driver.create_key(&driver.key_context(0, 0, 12), &[]).unwrap();
    }
    let domains = network.objects(driver.nic(), Some("PD"));
    assert!(domains.iter().map(|pd| pd.number("number").unwrap()).eq(1..=3000));
    assert_eq!(network.objects(driver.nic(), Some("key")).len(), 2999);
}

#[test]
fn a_kind_that_the_device_lacks_is_refused_with_those_that_it_has() {
    let network = Network::new();
    let nic = network.add_nic(0).nic();
    let refusal = network.engine().nic(nic).object_kinds(network.now(), Some("mr")).unwrap_err();
    assert!(refusal.to_string().contains("no kind `mr`; the kinds are qp, key, "), "{refusal}");
}

#[test]
fn a_crash_that_a_fault_asked_for_does_not_count_against_the_run() {
    let network = Network::new();
    network.add_nic(0);
    network.engine().add_fault(network.now(), &pairs("nic=nic0 effect=crash")).unwrap();
    network.settle();
    assert_eq!(network.engine().nics()[0].number("crashes"), Some(1));
    assert_eq!(network.engine().crashes(), [""; 0]);
}
