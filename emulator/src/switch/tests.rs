//! The switch, as NICs see it.

use std::iter;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use wasmnic_spec::inet::ethernet;

use super::{CableSpec, FabricSpec, LinkSpec, Switch, Uplink};
use crate::base::ids::{Nanos, PortId};
use crate::base::limits::CREDIT_FRAMES;
use crate::net::{Dcb, Frame, Mac, Pause, Priority, Station};
use crate::wit::priorities::{Buffer, Pausing};

/// Each NIC has the address 2 x its position.
fn nics<const N: usize>(links: [Option<LinkSpec>; N]) -> (Arc<Mutex<Switch>>, [Uplink; N]) {
    let switch = Arc::default();
    let nics = links.map(|link| Uplink::plug_in(&switch, "nic", Mac(0), link));
    (0..N).for_each(|at| switch.lock().learn(Mac(2 * at as u64), PortId(at)));
    (switch, nics)
}

fn send(nic: &mut Uplink, destination: u64, numbers: impl IntoIterator<Item = u16>) {
    for number in numbers {
        let mut frame = nic.pool().copy_of(&[0; 60]);
        ethernet::SOURCE.set(&mut frame, 2 * nic.port().0 as u64);
        ethernet::DESTINATION.set(&mut frame, destination);
        ethernet::ETHERTYPE.set(&mut frame, number);
        nic.send(frame);
    }
    nic.hand_over();
}

fn receive_all(nic: &mut Uplink, now: Nanos) -> Vec<Frame> {
    let mut frames = Vec::new();
    while nic.deadline(true, None).is_some() {
        nic.fetch(now, &Arc::default(), None);
        frames.extend(iter::from_fn(|| nic.receive()));
    }
    frames
}

fn link(gbps: u64, pfc: bool) -> LinkSpec {
    let (bits_per_second, delay) = (gbps * 1_000_000_000, Duration::from_micros(1));
    LinkSpec { bits_per_second, delay, buffer_bytes: 64 << 10, ecn: None, pfc }
}

fn drops(switch: &Mutex<Switch>) -> Vec<u64> {
    switch.lock().describe().iter().map(|port| port.number("dropped").unwrap()).collect()
}

#[test]
fn only_an_unknown_address_floods_and_its_receivers_share_the_frame() {
    let (_, [mut a, mut b, mut c]) = nics([None; 3]);
    send(&mut a, 2, 0..1);
    assert_eq!(a.aftermath().0, [b.port()]);
    send(&mut a, 0x10, 0..1);
    let [at_a, at_b, at_c] = [&mut a, &mut b, &mut c].map(|nic| receive_all(nic, 0));
    assert_eq!([at_a.len(), at_b.len(), at_c.len()], [0, 2, 1]);
    assert_eq!(at_b[1].as_ptr(), at_c[0].as_ptr());
}

#[test]
fn credit_runs_out_for_one_sender_and_destination_and_comes_back_with_the_buffers() {
    let (switch, [mut a, mut b, mut c]) = nics([None; 3]);
    send(&mut a, 2, 0..CREDIT_FRAMES as u16);
    c.fetch(0, &Arc::default(), None);
    assert!(
        !a.has_credit_for(Station::Mac(Mac(2)))
            && a.has_credit_for(Station::Mac(Mac(4)))
            && c.has_credit_for(Station::Mac(Mac(2)))
    );

    let frames = receive_all(&mut b, 0);
    let buffer = frames[CREDIT_FRAMES - 1].as_ptr();
    assert_eq!(b.aftermath().0, [a.port()]);
    frames.into_iter().for_each(|frame| b.pool().recycle(frame));
    b.hand_over();
    assert!(
        a.fetch(0, &Arc::default(), None).has_new_credit && a.has_credit_for(Station::Mac(Mac(2)))
    );
    assert_eq!((a.pool().take().as_ptr(), drops(&switch)), (buffer, vec![0; 3]));
}

#[test]
fn a_flood_needs_no_credit_and_is_dropped_at_a_nic_that_is_behind() {
    let (switch, [mut a, _]) = nics([None; 2]);
    send(&mut a, 0xffff_ffff_ffff, 0..3000);
    assert!(a.has_credit_for(Station::Mac(Mac(2))));
    assert_eq!(drops(&switch), [0, 952]);
}

#[test]
fn a_sender_waits_for_an_outside_port_only_until_that_stalls() {
    let (switch, [mut a]) = nics([None]);
    let outside = switch.lock().add_outside_port("outside", None);
    switch.lock().learn(Mac(2), outside);
    send(&mut a, 2, 0..1000);
    assert!(!a.has_credit_for(Station::Mac(Mac(2))));

    switch.lock().collect(outside, |_| false);
    assert!(
        a.fetch(0, &Arc::default(), None).has_new_credit && a.has_credit_for(Station::Mac(Mac(2)))
    );
    send(&mut a, 2, 0..2000);
    assert_eq!(drops(&switch), [0, 952]);
}

#[test]
fn pfc_loses_nothing_of_what_a_sender_has_not_yet_put_on_its_link() {
    for senders_link in [None, Some(link(100, true))] {
        let (switch, [mut from, mut to]) = nics([senders_link, Some(link(1, true))]);
        send(&mut from, 2, 0..2000);
        switch.lock().advance(1_000_000_000);
        let frames = receive_all(&mut to, 1_000_000_000);
        assert!(frames.iter().map(|frame| ethernet::ETHERTYPE.get(frame)).eq(0..2000));
    }
}

const SECOND: Nanos = 1_000_000_000;

/// Frames of 1,000 bytes, in turn on each of the priorities.
fn send_tagged(nic: &mut Uplink, destination: u64, priorities: &[u8], count: usize) {
    for &priority in priorities.iter().cycle().take(count) {
        let mut frame = nic.pool().copy_of(&[0; 1000]);
        ethernet::DESTINATION.set(&mut frame, destination);
        ethernet::ETHERTYPE.set(&mut frame, 0x8100);
        frame[ethernet::SIZE] = priority << 5;
        nic.send(frame);
    }
    nic.hand_over();
}

fn count_on(frames: &[Frame], priority: u8) -> usize {
    frames.iter().filter(|frame| frame[ethernet::SIZE] >> 5 == priority).count()
}

#[test]
fn only_the_priority_that_a_driver_has_made_lossless_is_paused_and_by_frames() {
    let (switch, [mut from, mut to]) = nics([Some(link(10, false)), Some(link(1, false))]);
    let seen = Arc::new(Mutex::new(Vec::new()));
    let keep = seen.clone();
    switch.lock().on_frame(Some(Box::new(move |it| keep.lock().extend(Pause::parse(it.frame)))));
    let mut dcb = Dcb::default();
    dcb.obeys = Pausing::Priorities(1 << 3);
    let dcb = Arc::new(dcb);
    from.fetch(0, &dcb, None);
    send_tagged(&mut from, 2, &[0, 3], 2000);

    let counts = from.fetch(SECOND, &dcb, None).flow_control.unwrap().received;
    let frames = receive_all(&mut to, SECOND);
    assert!(count_on(&frames, 3) == 1000 && count_on(&frames, 0) < 500);
    let third = Priority::all().nth(3);
    assert_eq!(seen.lock()[..2], [Pause::new(third, u16::MAX), Pause::new(third, 0)]);
    assert_eq!(
        counts.by_priority.map(|it| it.frames),
        [0, 0, 0, seen.lock().len() as u64, 0, 0, 0, 0]
    );
}

#[test]
fn a_nics_buffer_drops_or_asks_for_a_pause_while_the_nic_is_late() {
    let (switch, [mut from, mut to]) = nics([Some(link(1, true)); 2]);
    let buffer =
        |priorities| Buffer { priorities, bytes: Some(20_000), pause_at: 10_000, resume_at: 0 };
    let mut dcb = Dcb::default();
    (dcb.asks, dcb.buffers) = (Pausing::Priorities(1 << 3), vec![buffer(1), buffer(1 << 3)]);
    let dcb = Arc::new(dcb);
    to.fetch(0, &dcb, None);
    send_tagged(&mut from, 2, &[0, 3], 200);
    let mut frames = Vec::new();
    for second in 1..20 {
        to.fetch(second * SECOND / 10, &dcb, None);
        frames.extend(iter::from_fn(|| to.receive()));
    }
    assert_eq!(([0, 3].map(|it| count_on(&frames, it)), drops(&switch)), ([20, 100], vec![0, 80]));
}

#[test]
fn flows_spread_over_a_loop_of_switches_and_go_round_a_pulled_cable() {
    let (switch, [mut from, mut to]) = nics([None; 2]);
    let cable = |(one, other): (usize, usize)| CableSpec {
        ends: [(one, format!("{one}-{other}")), (other, format!("{other}-{one}"))],
        link: None,
    };
    let cables = [(0, 1), (0, 2), (1, 3), (2, 3)].map(cable).into();
    let switches = Vec::from(["0", "1", "2", "3"].map(String::from));
    switch.lock().wire(FabricSpec { switches, homes: vec![0, 3], cables }).unwrap();
    let carried = |port: usize| switch.lock().describe()[port].number("frames_out").unwrap();

    send(&mut from, 0xffff_ffff_ffff, 0..200);
    assert_eq!(receive_all(&mut to, 0).len(), 200);
    let before = [carried(2), carried(4)];
    assert!(before.iter().all(|frames| (70..130).contains(frames)), "{before:?}");
    switch.lock().set_link(PortId(7), false);
    send(&mut from, 2, 0..200);
    assert_eq!(
        (receive_all(&mut to, 0).len(), carried(2), carried(4)),
        (200, before[0], before[1] + 200)
    );
}
