//! What a device plugin may ask of its InfiniBand port. An `Err` here is the plugin's crash.

use wasmtime::{Error, Result, ensure, format_err};

use crate::base::limits;
use crate::net::LinkLayer;
use crate::plugin::sandbox::Sandbox;
use crate::subnet::Adapter;
use crate::wit::subnet::{Addresses, Host, Identity};

impl Sandbox {
    fn adapter(&mut self) -> Result<&mut Adapter> {
        self.hardware.adapter().map_err(Error::from_anyhow)
    }
}

impl Host for Sandbox {
    fn is_infiniband(&mut self) -> Result<bool> {
        Ok(self.hardware.link_layer() == LinkLayer::Infiniband)
    }

    fn start_agents(&mut self, identity: Identity) -> Result<()> {
        let count = identity.blank_attributes.len();
        ensure!(count <= limits::RULE_ITEMS, "it named {count} attributes");
        self.hardware.start_agents(identity).map_err(Error::from_anyhow)
    }

    fn read_addresses(&mut self) -> Result<Addresses> {
        Ok(self.adapter()?.addresses())
    }

    fn set_description(&mut self, text: Vec<u8>) -> Result<()> {
        self.adapter().map(|adapter| adapter.set_description(&text))
    }

    fn set_capabilities(&mut self, mask: u32) -> Result<()> {
        self.adapter().map(|adapter| adapter.set_services(mask))
    }

    fn answer(&mut self, request: Vec<u8>, checks_key: bool) -> Result<Option<Vec<u8>>> {
        self.ensure_room_for_event()?;
        let length = request.len();
        let request =
            request.try_into().map_err(|_| format_err!("a datagram of {length} bytes"))?;
        let answer =
            self.hardware.answer_driver(request, checks_key).map_err(Error::from_anyhow)?;
        Ok(answer.map(Vec::from))
    }
}
