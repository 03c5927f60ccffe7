//! The guest of a server's second NIC. It keeps writing to the first NIC, and times a read of its
//! own BAR after each doorbell.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::{Scope, ScopedJoinHandle};
use std::time::{Duration, Instant};

use mlx5_driver::{Endpoint, Kind, Link, Piece, Server, Work};

const PAUSE: Duration = Duration::from_millis(1);
const WRITES_IN_FLIGHT: usize = 16;
/// Over 4 s, so that a slow peer does not end the connection.
const ACK_TIMEOUT: u8 = 20;

pub struct Bystander<'scope> {
    /// Its memory, for the other NIC to write to.
    pub target: Piece,
    /// The first message starts the reads, and the second ends them.
    signals: Sender<()>,
    thread: ScopedJoinHandle<'scope, Duration>,
}

impl<'scope> Bystander<'scope> {
    /// Connects to `peer`, which is on the first NIC.
    pub fn join(scope: &'scope Scope<'scope, '_>, server: &'scope Server, peer: &Endpoint) -> Self {
        let link = Link { ack_timeout: ACK_TIMEOUT, ..Link::default() };
        let (peer_qp, peer_memory) = (peer.qp.number, peer.region.piece(0, 64));
        let ((introduce, introduction), (signals, signalled)) = (mpsc::channel(), mpsc::channel());
        let thread = scope.spawn(move || {
            let end = Endpoint::new(&server.driver(1), Kind::Reliable);
            end.qp.connect(Server::address(0), peer_qp, link);
            introduce.send((end.qp.number, end.region.piece(0, Endpoint::REGION_SIZE))).unwrap();
            _ = signalled.recv();
            longest_read(end, peer_memory, &signalled)
        });
        let (qp, target) = introduction.recv().expect("the bystander did not start");
        peer.qp.connect(Server::address(1), qp, link);
        Self { target, signals, thread }
    }

    /// Returns its longest read while `misbehave` ran.
    pub fn endure<T>(self, misbehave: impl FnOnce() -> T) -> (Duration, T) {
        self.signals.send(()).expect("the bystander failed");
        let outcome = misbehave();
        self.signals.send(()).expect("the bystander failed");
        (self.thread.join().expect("the bystander failed"), outcome)
    }
}

fn longest_read(mut end: Endpoint, target: Piece, stop: &Receiver<()>) -> Duration {
    let write = Work::write(end.region.piece(0, target.length as usize), target);
    let (mut longest, mut in_flight) = (Duration::ZERO, 0);
    while stop.recv_timeout(PAUSE) == Err(RecvTimeoutError::Timeout) {
        while let Some(completion) = end.cq.poll() {
            assert_eq!(completion.syndrome, 0);
            in_flight -= 1;
        }
        if in_flight < WRITES_IN_FLIGHT {
            end.qp.send(write.clone());
            in_flight += 1;
        }
        let start = Instant::now();
        end.driver.read_bar::<4>(0);
        longest = longest.max(start.elapsed());
    }
    longest
}
