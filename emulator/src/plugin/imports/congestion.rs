//! The interfaces `sharing` and `telemetry`.

use wasmtime::{Result, ensure};

use crate::base::ids::Qpn;
use crate::base::limits;
use crate::plugin::sandbox::Sandbox;
use crate::wit::{sharing, telemetry};

const LONGEST_NAME: usize = 32;

impl sharing::Host for Sandbox {
    /// The queue pair may be gone since the event that opened it.
    fn state_of(&mut self, qp: u32) -> Result<Option<u32>> {
        Ok(self.hardware.qp(Qpn(qp)).and_then(|qp| qp.settings().congestion.shared_state))
    }
}

impl telemetry::Host for Sandbox {
    fn collect(&mut self) -> Result<()> {
        self.wishes.collects_hops = true;
        Ok(())
    }

    fn take(&mut self) -> Result<Vec<telemetry::Way>> {
        let algorithm = self.hardware.congestion().algorithms().get_mut(self.algorithm);
        Ok(algorithm.map(|algorithm| algorithm.take_ways()).unwrap_or_default())
    }

    fn declare(&mut self, series: Vec<String>) -> Result<()> {
        let is_plain = |it: u8| it.is_ascii_lowercase() || it.is_ascii_digit() || it == b'_';
        let is_name =
            |it: &String| (1..=LONGEST_NAME).contains(&it.len()) && it.bytes().all(is_plain);
        ensure!(series.len() <= limits::SERIES, "it declared {} values", series.len());
        ensure!(series.iter().all(is_name), "it declared a value whose name is unfit for a column");
        self.wishes.series = series;
        Ok(())
    }

    fn publish(&mut self, readings: Vec<telemetry::Reading>) -> Result<()> {
        for reading in readings {
            let is_declared = usize::from(reading.series) < self.wishes.series.len();
            ensure!(
                is_declared,
                "it published value {}, which it has not declared",
                reading.series
            );
            self.hardware.publish(self.algorithm, reading);
        }
        Ok(())
    }
}
