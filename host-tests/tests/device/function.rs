//! Starting, stopping and resetting the function, and the pages that it borrows.

use std::time::Duration;

use mlx5_driver::layout::*;
use mlx5_driver::opcode::*;
use mlx5_driver::{Driver, Network, Refused};

const NOTHING: &[u8] = &[0; 16];
const NO_REQUESTS: [i32; 0] = [];
const STARTUP_PAGES: usize = 38;
const NO_RESOURCES: Refused = Refused(0xf);

fn pages(driver: &Driver, count: u64) -> Vec<u8> {
    Vec::from_iter((0..count).flat_map(|_| driver.ram().allocate(4096).to_be_bytes()))
}

fn requests(driver: &Driver) -> Vec<i32> {
    Vec::from_iter(std::iter::from_fn(|| driver.any_event()).filter_map(|event| event.pages()))
}

fn findings(driver: &Driver) -> String {
    driver.network().engine().findings().iter().map(|it| format!("{it}\n")).collect()
}

#[test]
fn pages_come_with_objects_and_all_go_back() {
    let driver = Network::new().add_nic(0);
    assert_eq!((requests(&driver), driver.take_pages(100)), (vec![], vec![]));

    let domains = Vec::from_iter((0..1000).map(|_| driver.allocate(ALLOC_PD)));
    assert_eq!(requests(&driver), [8; 4]);
    driver.give_pages(&pages(&driver, 32)).unwrap();
    assert_eq!(driver.take_pages(100).len(), 0, "it needs them all");

    domains.iter().for_each(|&pd| _ = driver.about(DEALLOC_PD, pd, 16).unwrap());
    assert_eq!(requests(&driver), NO_REQUESTS, "an unloading driver could not answer");
    driver.network().run_for(Duration::from_secs(1));
    assert_eq!(requests(&driver), [-32]);
    assert_eq!(driver.take_pages(32).len(), 32);
    assert_eq!(findings(&driver), "");

    driver.command(TEARDOWN_HCA, NOTHING);
    assert_eq!(driver.take_pages(100).len(), STARTUP_PAGES);
    driver.command(DISABLE_HCA, NOTHING);
    assert!(!findings(&driver).contains("pages"));
}

#[test]
fn no_object_is_made_while_the_driver_cannot_give_pages() {
    let driver = Network::new().add_nic(0);
    while requests(&driver).is_empty() {
        driver.allocate(ALLOC_PD);
    }
    driver.command(MANAGE_PAGES, NOTHING);
    assert_eq!(requests(&driver), NO_REQUESTS);
    assert_eq!(driver.try_create(ALLOC_PD, NOTHING), Err(NO_RESOURCES));
    assert_eq!(requests(&driver), [8]);
    driver.give_pages(&pages(&driver, 8)).unwrap();
    driver.allocate(ALLOC_PD);
}

#[test]
fn start_up_needs_sound_pages() {
    let driver = Network::new().add_nic(0);
    driver.enable();
    driver.give_startup_pages(true);
    assert_eq!(driver.give_pages(&[]), Ok(()), "Linux 6.1 gives none where none are wanted");
    assert_eq!(driver.give_pages(&pages(&driver, 1)), Err(Refused(3)), "none was asked for");

    let mut query = [0; 16];
    command_in::OP_MOD.set(&mut query, 2);
    driver.command(QUERY_PAGES, &query);
    let page = driver.ram().allocate(4096);
    for (wrong, status) in
        [([page, page + 8], 3), ([page, 0], 3), ([page, 1 << 40], 3), ([page; 2], 6)]
    {
        let list = wrong.map(u64::to_be_bytes);
        assert_eq!(driver.give_pages(list.as_flattened()), Err(Refused(status)), "{wrong:x?}");
    }
    assert_eq!(driver.try_create(INIT_HCA, NOTHING), Err(NO_RESOURCES));
    driver.give_startup_pages(false);
    driver.command(INIT_HCA, NOTHING);
    assert_eq!(driver.try_create(INIT_HCA, NOTHING), Err(Refused(4)));
}

#[test]
fn the_checker_reports_a_page_that_was_written_to_and_pages_that_were_left() {
    let driver = Network::new().add_nic(0);
    driver.command(TEARDOWN_HCA, NOTHING);
    let [last] = driver.take_pages(1)[..] else { panic!("one page was asked for") };
    driver.ram().write(last - 4096, &[1; 8]);
    driver.take_pages(1);
    driver.command(DISABLE_HCA, NOTHING);
    let findings = findings(&driver);
    assert!(findings.contains(&format!("wrote to the device's page at {:#x}", last - 4096)));
    assert!(findings.contains("leaves 36 firmware pages"), "{findings}");
}

#[test]
fn after_a_reset_the_interface_reads_disabled_until_a_driver_starts() {
    let network = Network::new();
    let driver = network.add_nic(0);
    let interface = || {
        let mut segment = [0; 0x18];
        network.engine().nic(driver.nic()).read_bar(network.now(), 0, 0x14, &mut segment[0x14..]);
        initial_seg::NIC_INTERFACE.get(&segment)
    };
    assert_eq!(interface(), 0);
    network.engine().nic(driver.nic()).reset();
    assert_eq!(interface(), 1);
    driver.start();
    assert_eq!(interface(), 0);
}

fn capabilities(driver: &Driver, page_type: u16) -> Vec<u8> {
    let mut input = [0; 16];
    command_in::OP_MOD.set(&mut input, page_type << 1 | 1);
    driver.try_command(QUERY_HCA_CAP, &input, query_hca_cap_out::SIZE).unwrap()
}

fn change(driver: &Driver, page_type: u16, edit: impl Fn(&mut [u8])) -> Result<u32, Refused> {
    let mut input = capabilities(driver, page_type);
    command_in::OP_MOD.set(&mut input, page_type << 1);
    edit(set_hca_cap_in::CAPABILITY.of_mut(&mut input));
    driver.try_create(SET_HCA_CAP, &input)
}

#[test]
fn capabilities_follow_what_the_driver_chose_and_the_rest_are_fixed() {
    let driver = Network::new().add_nic(0);
    for knows_our_faults in [false, true] {
        driver.enable();
        assert_eq!(change(&driver, 0, |page| cmd_hca_cap::ROCE.set(page, false)), Err(Refused(3)));
        change(&driver, 0, |page| cmd_hca_cap::LOG_MAX_QP.set(page, 12)).unwrap();
        if knows_our_faults {
            change(&driver, 2, |page| odp_cap::MEM_PAGE_FAULT.set(page, true)).unwrap();
        }
        driver.command(INIT_HCA, NOTHING);
        let answer = capabilities(&driver, 0);
        let page = query_hca_cap_out::CAPABILITY.of(&answer);
        assert_eq!(cmd_hca_cap::LOG_MAX_QP.get(page), 12);
        assert_eq!(cmd_hca_cap::PG.get(page), knows_our_faults);
    }
}

#[test]
fn the_standard_vxlan_port_is_there_to_delete_after_any_start() {
    const DELETE_VXLAN_UDP_DPORT: u16 = 0x828;
    let driver = Network::new().add_nic(0);
    for (port, outcome) in [(4789, Ok(0)), (4790, Err(Refused(5)))] {
        let mut input = [0; add_vxlan_udp_dport_in::SIZE];
        add_vxlan_udp_dport_in::VXLAN_UDP_PORT.set(&mut input, port);
        assert_eq!(driver.try_create(DELETE_VXLAN_UDP_DPORT, &input), outcome);
    }
}
