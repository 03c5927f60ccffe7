//! Forwarding from the uplink to a subfunction, with few exact rules and with many.

use mlx5_driver::{Eswitch, Network};
use wasmnic::NicId;

use crate::row::{Row, Target};
use crate::sample::{median_pairs, rate};

const FEW: u32 = 10;
const MANY: u32 = 100_000;
const FRAMES_AT_ONCE: usize = 256;
const FIRST_ADDRESS: u32 = 0x0a00_0000;
/// Shares no factor with either count, so the frames meet all rules, and in no helpful order.
const STRIDE: u32 = 7919;

struct Scene {
    network: Network,
    rules: u32,
    next: u32,
}

impl Scene {
    fn new(rules: u32) -> Self {
        let network = Network::new();
        let eswitch = Eswitch::new(&network, 1);
        eswitch.set_open(Eswitch::FIRST_SUBFUNCTION, true);
        (0..rules).for_each(|it| eswitch.route(it, FIRST_ADDRESS + it, Eswitch::FIRST_SUBFUNCTION));
        network.engine().teach_switch(NicId(0), [2, 0, 0, 0, 0, 2]);
        Self { network, rules, next: 0 }
    }

    /// In millions of frames a second, of so many flows.
    fn measure(&mut self, flows: u32) -> f64 {
        let link = [2, 0, 0, 0, 0, 2, 2, 0, 0, 0, 0, 9, 8, 0];
        let ip = [0x45, 0, 0, 46, 0, 0, 0, 0, 64, 253, 0, 0, 10, 0, 0, 9, 0, 0, 0, 0];
        let (mut frame, cable) = ([&link[..], &ip, &[7; 26]].concat(), self.network.cable());
        let forward = || {
            for _ in 0..FRAMES_AT_ONCE {
                self.next = (self.next + STRIDE) % flows;
                let address = FIRST_ADDRESS + self.next * (self.rules / flows);
                frame[link.len()..][16..ip.len()].copy_from_slice(&address.to_be_bytes());
                assert!(self.network.engine().inject(cable, self.network.now(), &frame));
            }
            self.network.settle();
            FRAMES_AT_ONCE
        };
        rate(forward) / 1e6
    }

    fn has_forwarded_all(&self) -> bool {
        let table = &self.network.objects(NicId(0), Some("table"))[0];
        table.number("hits") > Some(0) && table.number("misses") == Some(0)
    }
}

pub fn rows() -> Vec<Row> {
    let (mut few, mut many) = (Scene::new(FEW), Scene::new(MANY));
    let [same_flows, all_flows] = median_pairs(|| {
        let with_few = few.measure(FEW);
        [FEW, MANY].map(|flows| (many.measure(flows), with_few))
    });
    assert!(few.has_forwarded_all() && many.has_forwarded_all());
    let row = |name, (value, with_few)| Row {
        name,
        unit: "M/s",
        value,
        reference: ("with 10 rules", with_few),
        target: Target::AtLeast(0.8),
    };
    vec![
        row("Eswitch: 100,000 exact rules, 10 flows", same_flows),
        row("Eswitch: 100,000 exact rules, a flow for each", all_flows),
    ]
}
