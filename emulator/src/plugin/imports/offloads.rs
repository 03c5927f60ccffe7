//! A device's imports for conversions, rates and tags. An `Err` here is the plugin's crash.

use wasmtime::{Result, ensure, format_err};

use crate::base::ids::QueueId;
use crate::base::limits;
use crate::memory::Conversion;
use crate::plugin::sandbox::Sandbox;
use crate::wit::{conversions, rates, tags};

impl conversions::Host for Sandbox {
    fn set_stages(&mut self, index: u32, stages: Vec<conversions::Stage>) -> Result<bool> {
        ensure!(stages.len() <= limits::STAGES, "it gave a key {} stages", stages.len());
        let conversion =
            Conversion::new(&stages).ok_or_else(|| format_err!("a stage has a wrong size"))?;
        Ok(self.hardware.keys().set_conversion(index, (!stages.is_empty()).then_some(conversion)))
    }
}

impl rates::Host for Sandbox {
    fn put(&mut self, id: u32, group: rates::RateGroup) -> Result<bool> {
        Ok(self.hardware.rates().put(id, group))
    }

    fn remove(&mut self, id: u32) -> Result<()> {
        self.hardware.rates().remove(id);
        Ok(())
    }
}

impl tags::Host for Sandbox {
    fn enable(&mut self, queue: u32) -> Result<()> {
        self.hardware.enable_tags(QueueId(queue)).map_err(wasmtime::Error::from_anyhow)
    }

    fn add(&mut self, queue: u32, entry: tags::TagEntry) -> Result<bool> {
        Ok(self.hardware.tags().add(QueueId(queue), entry))
    }

    fn remove(&mut self, queue: u32, handle: u16) -> Result<bool> {
        Ok(self.hardware.tags().remove(QueueId(queue), handle))
    }

    fn sync(&mut self, queue: u32, seen: Option<u16>) -> Result<u16> {
        Ok(self.hardware.tags().sync(QueueId(queue), seen))
    }
}
