//! What a device plugin may ask of its eswitch's ports. An `Err` here is the plugin's crash.

use wasmtime::{Error, Result};

use crate::net::Mac;
use crate::plugin::sandbox::Sandbox;
use crate::wit::eswitch::{Family, Function, Host, VportTraffic};

impl Host for Sandbox {
    fn read_family(&mut self) -> Result<Family> {
        Ok(self.hardware.vports().family())
    }

    fn set_filters(&mut self, vport: u16, entrance: Option<u32>, exit: Option<u32>) -> Result<()> {
        let vport = self.hardware.vports().get(vport).map_err(Error::from_anyhow)?;
        (vport.entrance, vport.exit) = (entrance, exit);
        Ok(())
    }

    fn read_traffic(&mut self, vport: u16) -> Result<VportTraffic> {
        Ok(self.hardware.vports().get(vport).map_err(Error::from_anyhow)?.traffic)
    }

    fn set_open(&mut self, vport: u16, open: bool) -> Result<()> {
        self.hardware.vports().set_open(vport, open).map_err(Error::from_anyhow)
    }

    fn assign_address(&mut self, vport: u16, address: Option<u64>) -> Result<()> {
        self.hardware.vports().assign_address(vport, address.map(Mac)).map_err(Error::from_anyhow)
    }

    fn read_function(&mut self, vport: u16) -> Result<Function> {
        self.hardware.vports().function(vport).map_err(Error::from_anyhow)
    }

    fn assigned_address(&mut self) -> Result<Option<u64>> {
        Ok(self.hardware.vports().assigned_address().map(|Mac(address)| address))
    }

    fn set_in_use(&mut self, in_use: bool) -> Result<()> {
        self.hardware.vports().set_in_use(in_use);
        Ok(())
    }
}
