//! NICs with a bad plugin come and go beside a neighbour that must never notice.

use std::fs;
use std::path::Path;
use std::time::Duration;

use mlx5_driver::layout::query_q_counter_out::LOCAL_ACK_TIMEOUT_ERR;
use mlx5_driver::{Driver, Endpoint, Link, Network, Work, test_plugin};
use wasmnic::{NicId, NicSpec, PluginKind, PluginSpec};

/// More than a NIC sends in a round.
const LENGTH: usize = 2 << 20;
const WHILE: Duration = Duration::from_secs(1);

pub struct Scene {
    pub network: Network,
    kind: PluginKind,
    /// Two ends on one NIC.
    neighbour: (Endpoint, Endpoint),
    nics: u8,
}

impl Scene {
    pub fn new(kind: PluginKind) -> Self {
        let network = Network::new();
        let neighbour = network.add_nic(0);
        Self {
            neighbour: Endpoint::pair(&neighbour, &neighbour, Link::default()),
            network,
            kind,
            nics: 0,
        }
    }

    /// Another NIC, with the bad plugin.
    pub fn spec(&mut self, mischief: &str) -> NicSpec {
        self.nics += 1;
        self.latest_spec(mischief)
    }

    fn latest_spec(&self, mischief: &str) -> NicSpec {
        let mut spec = Network::spec(self.nics);
        let file =
            test_plugin(Path::new(env!("CARGO_BIN_EXE_bench")), &format!("bad_{}", self.kind));
        *spec.plugin_mut(self.kind) = PluginSpec {
            label: mischief.into(),
            wasm: fs::read(file).unwrap().into(),
            parameters: vec![("mischief".into(), mischief.into())],
        };
        spec
    }

    pub fn expect_refusals(&mut self, cases: &[(&str, &str)]) {
        for (mischief, cause) in cases {
            let spec = self.spec(mischief);
            let refusal = self.network.engine().add_nic(spec).unwrap_err();
            assert_eq!(refusal.kind, self.kind);
            assert!(refusal.to_string().contains(cause), "{mischief}: {refusal}");
        }
    }

    pub fn expect_crashes(&mut self, cases: &[(&str, &str)]) {
        for (mischief, cause) in cases {
            let (nic, _, crashes) = self.provoke(mischief);
            self.expect_blame(&crashes, mischief, cause);
            assert!(self.transfers(nic), "the NIC does not work after {mischief}");
        }
    }

    pub fn expect_blame(&self, crashes: &[String], mischief: &str, cause: &str) {
        let blame = format!("nic{}: the {} plugin `{mischief}` crashed: ", self.nics, self.kind);
        let is_told =
            matches!(crashes, [crash] if crash.starts_with(&blame) && crash.contains(cause));
        assert!(is_told, "{mischief} gave {crashes:?}");
    }

    /// With each, whether the transfer that it meets still succeeds.
    pub fn expect_no_crash(&mut self, cases: &[(&str, bool)]) {
        for &(mischief, succeeds) in cases {
            let (nic, succeeded, crashes) = self.provoke(mischief);
            assert_eq!((succeeded, crashes), (succeeds, Vec::new()), "{mischief}");
            // The new instances count as following a crash, and so behave.
            self.network.engine().reload(nic, self.latest_spec(mischief)).unwrap();
            assert!(self.transfers(nic), "the NIC does not work after {mischief}");
        }
    }

    /// Has a new NIC transfer while the neighbour does. Returns whether it could, and its crashes.
    fn provoke(&mut self, mischief: &str) -> (NicId, bool, Vec<String>) {
        println!("{mischief}");
        let (spec, earlier) = (self.spec(mischief), self.network.engine().crashes().len());
        let nic = self.network.engine().add_nic(spec).unwrap();
        let data = vec![self.nics; Endpoint::REGION_SIZE];
        let (here, there) = &mut self.neighbour;
        here.region.write(0, &data);
        here.qp
            .send(Work::write(here.region.piece(0, data.len()), there.region.piece(0, data.len())));

        let succeeded = self.transfers(nic);

        let (here, there) = &self.neighbour;
        assert_eq!(here.wait().syndrome, 0);
        assert!(there.region.read(0, data.len()) == data, "{mischief} spoilt the neighbour's data");
        assert_eq!(LOCAL_ACK_TIMEOUT_ERR.get(&here.driver.counters()), 0);
        (nic, succeeded, self.network.engine().crashes().split_off(earlier))
    }

    /// The bad device sends to itself. The other plugins have an mlx5 write to the neighbour.
    pub fn transfers(&self, nic: NicId) -> bool {
        if self.kind == PluginKind::Device {
            self.network.write_bar(nic, 0, 0, &[1]);
            self.network.run_for(WHILE);
            return self.network.read_bar(nic, 0, 0) == [1];
        }
        let neighbour = &self.neighbour.0.driver;
        let driver = Driver::attach(&self.network, nic, neighbour.mac() + u64::from(self.nics));
        let (mut here, there) = Endpoint::pair(&driver, neighbour, Link::default());
        let data = vec![self.nics; LENGTH];
        here.region.write(0, &data);
        here.qp.send(Work::write(here.region.piece(0, LENGTH), there.region.piece(0, LENGTH)));
        here.cq.wait(WHILE).is_some_and(|it| it.syndrome == 0)
            && there.region.read(0, LENGTH) == data
    }
}
