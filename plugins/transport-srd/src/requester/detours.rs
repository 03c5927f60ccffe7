//! Real SRD spreads packets over paths of different delays. Here some pieces wait a while instead.

use fastrand::Rng;

use crate::base::config::Config;

pub struct Detours {
    share: f64,
    longest: u64,
    random: Rng,
}

impl Detours {
    pub fn new(config: &Config) -> Self {
        let &Config { reorder: share, longest_detour: longest, seed, .. } = config;
        Self { share, longest, random: Rng::with_seed(seed) }
    }

    /// How long the next piece waits, if it does.
    pub fn choose(&mut self) -> Option<u64> {
        (self.random.f64() < self.share).then(|| self.random.u64(1..=self.longest))
    }
}
