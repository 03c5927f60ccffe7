//! Translation with pages of every size. The sixth bit of `log_page_size` is its highest.

use mlx5_driver::layout::{mkc, mkey_mask};
use mlx5_driver::{Endpoint, Link, Network, Piece, Work, syndrome};

const LOG_PAGE_SIZES: [u8; 8] = [12, 13, 21, 30, 31, 32, 33, 44];

/// Writes across the boundary between two pages of a key, and looks where the halves land.
fn check_boundary(
    log_page_size: u8,
    make_key: impl FnOnce(&mut Endpoint, [u8; mkc::SIZE], &[u8]) -> u32,
) {
    let network = Network::new();
    let (a, b) = (network.add_nic(0), network.add_nic(1));
    let (mut here, mut there) = Endpoint::pair(&a, &b, Link::default());

    // Only the end of the first page and the start of the second need RAM behind them.
    let size = 1u64 << log_page_size;
    let pages = [5 << 44, 9 << 44];
    b.ram().share(
        network.engine().nic(b.nic()).memory(),
        pages[0] + size - 4096,
        there.region.address,
    );
    b.ram().share(network.engine().nic(b.nic()).memory(), pages[1], there.region.address + 8192);
    let context = b.key_context(3 * size + 100, size, log_page_size);
    let key = make_key(&mut there, context, pages.map(u64::to_be_bytes).as_flattened());

    here.region.write(0, b"leftright");
    let across = Piece { key, address: 4 * size - 4, length: 9 };
    assert_eq!(here.execute(Work::write(here.region.piece(0, 9), across)), 0, "2^{log_page_size}");
    assert_eq!(there.region.read(4092, 4), b"left", "2^{log_page_size}");
    assert_eq!(there.region.read(8192, 5), b"right", "2^{log_page_size}");
}

fn mask_of_everything() -> [u8; 8] {
    let mut mask = [0; 8];
    mkey_mask::FREE.set(&mut mask, true);
    mkey_mask::START_ADDR.set(&mut mask, true);
    mkey_mask::LEN.set(&mut mask, true);
    mkey_mask::PAGE_SIZE.set(&mut mask, true);
    mkey_mask::PAGE_SIZE_5.set(&mut mask, true);
    mask
}

#[test]
fn create_mkey_takes_pages_of_every_size() {
    for log_page_size in LOG_PAGE_SIZES {
        check_boundary(log_page_size, |end, context, list| {
            end.driver.create_key(&context, list).unwrap()
        });
    }
}

#[test]
fn umr_takes_pages_of_every_size_after_any_other() {
    for (log_page_size, before) in LOG_PAGE_SIZES.into_iter().zip([45, 12].into_iter().cycle()) {
        check_boundary(log_page_size, |end, context, list| {
            let mut free = end.driver.key_context(0, 0, before);
            mkc::FREE.set(&mut free, true);
            let key = end.driver.create_key(&free, &[]).unwrap();
            assert_eq!(end.execute(Work::edit_key(key, mask_of_everything(), &context, list)), 0);
            key
        });
    }
}

#[test]
fn umr_leaves_the_sixth_bit_alone_unless_its_own_mask_bit_is_set() {
    check_boundary(33, |end, mut context, list| {
        let key = end.driver.create_key(&end.driver.key_context(0, 0, 44), &[]).unwrap();
        let mut mask = mask_of_everything();
        mkey_mask::PAGE_SIZE_5.set(&mut mask, false);
        mkc::LOG_PAGE_SIZE.set(&mut context, 1);
        assert_eq!(end.execute(Work::edit_key(key, mask, &context, list)), 0);
        key
    });
}

#[test]
fn a_key_of_another_protection_domain_is_refused_at_both_ends() {
    let network = Network::new();
    let (a, b) = (network.add_nic(0), network.add_nic(1));
    let foreign = |end: &Endpoint| {
        let Piece { address, length, .. } = end.region.piece(0, 8);
        let mut context = end.driver.key_context(address, 4096, 12);
        mkc::PD.set(&mut context, end.driver.allocate(mlx5_driver::opcode::ALLOC_PD));
        Piece {
            key: end.driver.create_key(&context, &address.to_be_bytes()).unwrap(),
            address,
            length,
        }
    };
    let (mut here, there) = Endpoint::pair(&a, &b, Link::default());
    let work = Work::write(here.region.piece(0, 8), foreign(&there));
    assert_eq!(here.execute(work), syndrome::REMOTE_ACCESS);

    let (mut here, there) = Endpoint::pair(&a, &b, Link::default());
    let work = Work::write(foreign(&here), there.region.piece(0, 8));
    assert_eq!(here.execute(work), syndrome::LOCAL_PROTECTION);
}

#[test]
fn keys_that_loop_and_ranges_that_wrap_are_refused() {
    let network = Network::new();
    let (a, b) = (network.add_nic(0), network.add_nic(1));
    let (mut here, there) = Endpoint::pair(&a, &b, Link::default());
    let wrapping = Piece { address: u64::MAX - 3, ..there.region.piece(0, 8) };
    let status = here.execute(Work::write(here.region.piece(0, 8), wrapping));
    assert_eq!(status, syndrome::REMOTE_ACCESS);

    let (mut here, mut there) = Endpoint::pair(&a, &b, Link::default());
    let mut context = b.key_context(0, 8, 0);
    mkc::ACCESS_MODE_1_0.set(&mut context, 2);
    let key = b.create_key(&context, &[]).unwrap();
    let itself = [8u32.to_be_bytes(), key.to_be_bytes(), [0; 4], [0; 4]];
    assert_eq!(there.execute(Work::edit_key(key, [0; 8], &context, itself.as_flattened())), 0);
    let work = Work::write(here.region.piece(0, 8), Piece { key, address: 0, length: 8 });
    assert_eq!(here.execute(work), syndrome::REMOTE_ACCESS);
}

#[test]
fn memory_unmapped_in_mid_transfer_fails_the_transfer_alone() {
    let network = Network::new();
    let (a, b) = (network.add_nic(0), network.add_nic(1));
    for (unmapping, status) in [(0, syndrome::LOCAL_PROTECTION), (1, syndrome::REMOTE_ACCESS)] {
        let (mut here, there) = Endpoint::pair(&a, &b, Link::default());
        let size = Endpoint::REGION_SIZE;
        here.qp.send(Work::write(here.region.piece(0, size), there.region.piece(0, size)));
        (0..3).for_each(|_| _ = network.step());
        let end = [&here, &there][unmapping];
        network.engine().nic(end.driver.nic()).memory().unmap(end.region.address, size as u64);
        assert_eq!(here.wait().syndrome, status);
    }
    let (mut here, there) = Endpoint::pair(&a, &b, Link::default());
    assert_eq!(here.execute(Work::write(here.region.piece(0, 8), there.region.piece(0, 8))), 0);
}

/// As Linux 4.19 to 5.10 register memory.
#[test]
fn the_drivers_umr_queue_pair_reads_its_list_through_a_key_of_another_pd() {
    use mlx5_driver::layout::{qpc, wqe_umr_ctrl_seg as umr};
    const REG_UMR: u8 = 0xc;
    let driver = Network::new().add_nic(0);
    let cq = driver.create_cq(4);
    let qp = driver.try_create_qp(&cq, 4, |context| qpc::ST.set(context, REG_UMR)).unwrap();
    qp.connect(&driver, 0, Link::default());
    let mut end = Endpoint { driver: driver.clone(), cq, qp, region: driver.register(4096) };

    let mut context = driver.key_context(0, 0, 0);
    mkc::ACCESS_MODE_1_0.set(&mut context, 0);
    mkc::LENGTH64.set(&mut context, true);
    mkc::PD.set(&mut context, driver.allocate(mlx5_driver::opcode::ALLOC_PD));
    let whole_bus = driver.create_key(&context, &[]).unwrap();

    let edited = driver.register(4096).key;
    for (key, outcome) in [(whole_bus, 0), (whole_bus + 1, syndrome::LOCAL_PROTECTION)] {
        let mut work = Work::new(0x25).immediate(edited);
        umr::XLT_OCTOWORDS.set(work.segment(umr::SIZE), 4);
        work.segment(mkc::SIZE);
        assert_eq!(end.execute(work.data(Piece { key, ..end.region.piece(0, 64) })), outcome);
    }
}
