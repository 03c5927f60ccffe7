//! All that most tests need at one end of a connection.

use std::time::Duration;

use crate::completion::{Completion, Cq};
use crate::driver::Driver;
use crate::key::Region;
use crate::queue_pair::{Kind, Link, Qp};
use crate::work::Work;

pub struct Endpoint {
    pub driver: Driver,
    pub cq: Cq,
    pub qp: Qp,
    pub region: Region,
}

impl Endpoint {
    pub const REGION_SIZE: usize = 4 << 20;

    /// Its rings have 256 entries.
    pub fn new(driver: &Driver, kind: Kind) -> Self {
        let cq = driver.create_cq(10);
        let qp = driver.create_qp(kind, &cq, 8, None);
        Self { driver: driver.clone(), cq, qp, region: driver.register(Self::REGION_SIZE) }
    }

    pub fn pair(a: &Driver, b: &Driver, link: Link) -> (Self, Self) {
        Self::pair_of(Kind::Reliable, a, b, link)
    }

    pub fn pair_of(kind: Kind, a: &Driver, b: &Driver, link: Link) -> (Self, Self) {
        Self::pair_with(kind, [a, b], link, |_, _| {})
    }

    /// `change` gets each end's position and context.
    pub fn pair_with(
        kind: Kind,
        [a, b]: [&Driver; 2],
        link: Link,
        change: impl Fn(usize, &mut [u8]),
    ) -> (Self, Self) {
        let (here, there) = (Self::new(a, kind), Self::new(b, kind));
        here.qp.connect_with(b, there.qp.number, link, |context| change(0, context));
        there.qp.connect_with(a, here.qp.number, link, |context| change(1, context));
        (here, there)
    }

    /// Lets time pass until the next completion.
    #[track_caller]
    pub fn wait(&self) -> Completion {
        self.cq.wait(Duration::from_secs(60)).expect("nothing completed")
    }

    /// Returns the syndrome of the work's completion.
    #[track_caller]
    pub fn execute(&mut self, work: Work) -> u8 {
        let counter = self.qp.send(work);
        let completion = self.wait();
        assert_eq!((completion.is_receive, completion.counter), (false, counter));
        completion.syndrome
    }
}
