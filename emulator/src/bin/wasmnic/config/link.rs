//! The rate, delay and buffer of a link.

use std::time::Duration;

use anyhow::{Result, ensure};
use serde::Deserialize;
use wasmnic::{EcnSpec, LinkSpec};

const KIB: u64 = 1024;

/// A key that is left out comes from the top-level `[link]`, and then from the default.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a link's table")]
pub struct LinkTable {
    rate_gbps: Option<f64>,
    delay_us: Option<f64>,
    buffer_kib: Option<u32>,
    ecn_min_kib: Option<u32>,
    ecn_max_kib: Option<u32>,
    ecn_probability: Option<f64>,
    pfc: Option<bool>,
}

impl LinkTable {
    pub fn resolve(self, common: Self) -> Result<LinkSpec> {
        macro_rules! key {
            ($name:ident) => {
                self.$name.or(common.$name)
            };
        }
        let (rate, delay) = (key!(rate_gbps).unwrap_or(100.0), key!(delay_us).unwrap_or(1.0));
        ensure!((0.001..=10_000.0).contains(&rate), "`rate_gbps` is from 0.001 to 10000");
        ensure!((0.0..=1e7).contains(&delay), "`delay_us` is from 0 to 10000000");
        let buffer = key!(buffer_kib).unwrap_or(1024);
        ensure!((16..=16_384).contains(&buffer), "`buffer_kib` is from 16 to 16384");
        let (min, max, probability) = (key!(ecn_min_kib), key!(ecn_max_kib), key!(ecn_probability));
        ensure!(min.is_some() || (max, probability) == (None, None), "marking needs `ecn_min_kib`");
        let ecn = min.map(|min| {
            let (max, probability) = (max.unwrap_or(min), probability.unwrap_or(1.0));
            ensure!(
                min <= max && min < buffer,
                "`ecn_min_kib` is over `ecn_max_kib` or `buffer_kib`"
            );
            ensure!((0.0..=1.0).contains(&probability), "`ecn_probability` is from 0 to 1");
            ensure!(
                max > min || probability == 1.0,
                "`ecn_probability` has no effect unless `ecn_max_kib` is over `ecn_min_kib`"
            );
            Ok(EcnSpec {
                min_bytes: u64::from(min) * KIB,
                max_bytes: u64::from(max) * KIB,
                probability,
            })
        });
        Ok(LinkSpec {
            bits_per_second: (rate * 1e9) as u64,
            delay: Duration::from_secs_f64(delay / 1e6),
            buffer_bytes: u64::from(buffer) * KIB,
            ecn: ecn.transpose()?,
            pfc: key!(pfc).unwrap_or(false),
        })
    }
}
