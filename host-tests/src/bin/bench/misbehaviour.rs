//! What the guest of a server's first NIC does to hold up the second. Each returns how much of it
//! the NIC got done, and fails if the NIC refuses it.

use std::time::{Duration, Instant};
use std::{iter, thread};

use anyhow::{Result, ensure};
use mlx5_driver::layout::{create_mkey_in, mkc, object, wqe_umr_ctrl_seg};
use mlx5_driver::opcode::{CREATE_MKEY, DESTROY_QP};
use mlx5_driver::{Cq, Driver, Endpoint, Kind, Piece, Qp, Server, Work};
use wasmnic_spec::inet::{ethernet, ethertype, ipv4, protocol};

use crate::sample::LARGE;

/// After this, work that is still going on is left behind.
const TIME: Duration = Duration::from_millis(1500);
/// Of queue pairs, and as many keys.
const MOST_OBJECTS: usize = 100_000;
/// A UMR counts them in 16 bits, and in fours.
const MOST_PIECES: usize = 65_532;
const MOST_RESETS: usize = 1000;
/// Above what the bystander writes to.
const SCRATCH: usize = 4096;

pub struct Culprit<'a> {
    pub server: &'a Server,
    /// Connected to the bystander.
    pub end: Endpoint,
    /// The bystander's memory.
    pub target: Piece,
}

pub type Misbehaviour = fn(&mut Culprit) -> Result<usize>;

/// With room for 256 UMRs.
pub fn deep_endpoint(driver: &Driver) -> Endpoint {
    let cq = driver.create_cq(10);
    let qp = driver.create_qp(Kind::Reliable, &cq, 10, None);
    Endpoint { driver: driver.clone(), cq, qp, region: driver.register(Endpoint::REGION_SIZE) }
}

/// Rings once for each batch.
fn repeat(qp: &mut Qp, cq: &Cq, work: &Work, batch: usize) -> Result<usize> {
    let (end, mut done) = (Instant::now() + TIME, 0usize);
    while let Some(left) = end.checked_duration_since(Instant::now()) {
        if done.is_multiple_of(batch) {
            (0..batch).for_each(|_| _ = qp.post(work.clone()));
            qp.ring();
        }
        let Some(completion) = cq.wait(left) else { break };
        ensure!(completion.syndrome == 0, "work failed with syndrome {:#x}", completion.syndrome);
        done += 1;
    }
    Ok(done + iter::from_fn(|| cq.poll()).count())
}

pub fn bulk_writes(Culprit { end, target, .. }: &mut Culprit) -> Result<usize> {
    repeat(&mut end.qp, &end.cq, &Work::write(end.region.piece(0, LARGE), *target), 64)
}

/// For a NIC whose plugins are slow.
pub fn short_writes(Culprit { end, target, .. }: &mut Culprit) -> Result<usize> {
    repeat(&mut end.qp, &end.cq, &Work::write(end.region.piece(0, 4096), *target), 16)
}

pub fn wait_for_crash(Culprit { server, .. }: &mut Culprit) -> Result<usize> {
    let start = Instant::now();
    while server.ask(&["nics"])?[0]["crashes"] == 0 {
        ensure!(start.elapsed() < 4 * TIME, "the plugin did not crash");
        thread::sleep(TIME / 4);
    }
    Ok(1)
}

pub fn long_umrs(Culprit { end, .. }: &mut Culprit) -> Result<usize> {
    let (_, umr) = key_of(end, end.region.piece(0, 64), MOST_PIECES);
    repeat(&mut end.qp, &end.cq, &umr, 256)
}

/// Each byte that is sent has a piece of its own in two keys, one inside the other.
pub fn one_byte_pieces(Culprit { end, target, .. }: &mut Culprit) -> Result<usize> {
    let mut source = end.region.piece(0, 1);
    for (length, count) in [(1, MOST_PIECES), (1, MOST_PIECES), (MOST_PIECES as u32, 16)] {
        let (whole, umr) = key_of(end, Piece { length, ..source }, count);
        ensure!(end.execute(umr) == 0, "the NIC refused a key");
        source = whole;
    }
    repeat(&mut end.qp, &end.cq, &Work::write(source, *target), 16)
}

/// A new indirect key, and the UMR that makes it `count` times the piece.
fn key_of(end: &Endpoint, piece: Piece, count: usize) -> (Piece, Work) {
    const INDIRECT: u8 = 2;
    let length = piece.length * count as u32;
    let mut context = end.driver.key_context(0, length.into(), 0);
    mkc::ACCESS_MODE_1_0.set(&mut context, INDIRECT);
    mkc::TRANSLATIONS_OCTWORD_SIZE.set(&mut context, count as u32);
    let index = end.driver.make(CREATE_MKEY, create_mkey_in::SIZE, |input| {
        *create_mkey_in::MEMORY_KEY_MKEY_ENTRY.of_mut(input) = context;
    });
    let key = index << 8 | u32::from(mkc::MKEY_7_0.get(&context));

    let list = piece.segment().repeat(count);
    end.region.write(SCRATCH, &list);
    let mut umr = Work::new(0x25).immediate(key);
    wqe_umr_ctrl_seg::XLT_OCTOWORDS.set(umr.segment(wqe_umr_ctrl_seg::SIZE), count as u16);
    umr.segment(mkc::SIZE);
    (Piece { key, address: 0, length }, umr.data(end.region.piece(SCRATCH, list.len())))
}

pub fn broadcasts(culprit: &mut Culprit) -> Result<usize> {
    flood(culprit, 60, 0)
}

/// Each request becomes 8,000 frames.
pub fn segmented_broadcasts(culprit: &mut Culprit) -> Result<usize> {
    flood(culprit, 64_000, 8)
}

fn flood(Culprit { server, end, .. }: &Culprit, length: usize, segment_size: u16) -> Result<usize> {
    // Any byte of a TCP header may be 0x50, which also gives its length.
    let mut frame = vec![0x50; length];
    ethernet::DESTINATION.set(&mut frame, 0xffff_ffff_ffff);
    ethernet::SOURCE.set(&mut frame, end.driver.mac());
    ethernet::ETHERTYPE.set(&mut frame, ethertype::IPV4);
    let ip = &mut frame[ethernet::SIZE..][..ipv4::SIZE];
    ip.fill(0);
    ipv4::VERSION.set(ip, 4);
    ipv4::HEADER_WORDS.set(ip, 5);
    ipv4::PROTOCOL.set(ip, protocol::TCP);
    ipv4::TOTAL_LENGTH.set(ip, (length - ethernet::SIZE) as u16);
    end.region.write(SCRATCH, &frame);
    let work = Work::frame(end.region.piece(SCRATCH, length), segment_size);
    let done = repeat(&mut end.driver.create_ethernet_queues(&end.cq), &end.cq, &work, 256)?;
    let frames = server.ask(&["ports"])?[0]["frames_in"].as_u64();
    ensure!(frames >= Some(done as u64), "the frames did not reach the switch");
    Ok(done)
}

/// Returns the numbers of the queue pairs.
fn make_objects(Endpoint { driver, cq, .. }: &Endpoint) -> Vec<u32> {
    let context = driver.key_context(0, 8, 12);
    let make = |_| {
        driver.create_key(&context, &[0; 8]).unwrap();
        driver.create_qp(Kind::Reliable, cq, 2, None).number
    };
    turns(MOST_OBJECTS, 2 * TIME).map(make).collect()
}

/// Half of the queue pairs go one by one, and all the rest in a reset.
pub fn many_objects(Culprit { end, .. }: &mut Culprit) -> Result<usize> {
    let qps = make_objects(end);
    for &qp in qps.iter().step_by(2) {
        ensure!(end.driver.about(DESTROY_QP, qp, object::SIZE).is_ok(), "QP {qp} did not go");
    }
    end.driver.reset();
    Ok(2 * qps.len())
}

pub fn listing(Culprit { server, end, .. }: &mut Culprit) -> Result<usize> {
    make_objects(end);
    Ok(server.ask(&["objects", "nic0"])?.len())
}

pub fn resets(Culprit { end, .. }: &mut Culprit) -> Result<usize> {
    Ok(turns(MOST_RESETS, TIME).inspect(|_| end.driver.reset()).count())
}

fn turns(most: usize, time: Duration) -> impl Iterator<Item = usize> {
    let start = Instant::now();
    (0..most).take_while(move |_| start.elapsed() < time)
}
