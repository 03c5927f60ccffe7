//! A device's port: its addresses, steering, priorities and counters.

use wasmtime::{Result, ensure};

use crate::base::limits;
use crate::net::{Dcb, LinkLayer};
use crate::plugin::sandbox::Sandbox;
use crate::wit::{Counter, DropCause, counters, port, priorities, steering};

impl steering::Host for Sandbox {
    fn put_table(&mut self, table: u32, miss: Option<u32>) -> Result<bool> {
        Ok(self.hardware.steering().put_table(table, miss))
    }

    fn remove_table(&mut self, table: u32) -> Result<()> {
        self.hardware.steering().remove_table(table);
        Ok(())
    }

    fn put_rule(&mut self, table: u32, position: u32, rule: steering::Rule) -> Result<bool> {
        Ok(self.hardware.steering().put_rule(table, position, rule))
    }

    fn remove_rule(&mut self, table: u32, position: u32) -> Result<()> {
        self.hardware.steering().remove_rule(table, position);
        Ok(())
    }

    fn put_group(&mut self, id: u32, group: steering::Group) -> Result<bool> {
        Ok(self.hardware.steering().groups().put(id, group))
    }

    fn remove_group(&mut self, id: u32) -> Result<()> {
        self.hardware.steering().groups().remove(id);
        Ok(())
    }

    fn set_root(&mut self, point: steering::Point, table: Option<u32>) -> Result<()> {
        let is_ethernet = self.hardware.link_layer() == LinkLayer::Ethernet;
        ensure!(is_ethernet || table.is_none(), "its port has no steering");
        self.hardware.steering().set_root(point, table);
        Ok(())
    }

    fn set_vxlan_ports(&mut self, ports: Vec<u16>) -> Result<()> {
        ensure!(ports.len() <= limits::RULE_ITEMS, "it set {} VXLAN ports", ports.len());
        self.hardware.steering().set_vxlan_ports(ports);
        Ok(())
    }

    fn set_loopback(&mut self, frames: steering::Casts) -> Result<()> {
        self.hardware.port().set_loopback(frames);
        Ok(())
    }
}

impl port::Host for Sandbox {
    fn set_enabled(&mut self, enabled: bool) -> Result<()> {
        self.hardware.enable_port(enabled);
        Ok(())
    }

    fn set_max_frame(&mut self, length: u16) -> Result<()> {
        self.hardware.port().set_max_frame(length.into());
        Ok(())
    }

    fn has_link(&mut self) -> Result<bool> {
        Ok(self.hardware.has_link())
    }

    fn set_addresses(&mut self, addresses: Vec<port::LocalAddress>) -> Result<()> {
        ensure!(addresses.len() <= limits::ADDRESSES, "it set {} addresses", addresses.len());
        self.hardware.port().set_addresses(&addresses);
        Ok(())
    }
}

impl priorities::Host for Sandbox {
    fn set(&mut self, settings: priorities::Settings) -> Result<()> {
        ensure!(self.hardware.link_layer() == LinkLayer::Ethernet, "its port has no priorities");
        self.hardware.set_dcb(Dcb::new(settings).map_err(wasmtime::Error::from_anyhow)?.into());
        Ok(())
    }
}

impl counters::Host for Sandbox {
    fn read_port(&mut self) -> Result<counters::PortCounters> {
        Ok(*self.hardware.counters().port())
    }

    fn read_link(&mut self) -> Result<counters::LinkCounters> {
        Ok(self.hardware.link_counters())
    }

    fn read(&mut self, counter_set: u32, counter: Counter) -> Result<u64> {
        Ok(self.hardware.counters().read(counter_set, counter))
    }

    fn clear(&mut self, counter_set: u32) -> Result<()> {
        self.hardware.counters().clear(counter_set);
        Ok(())
    }

    fn read_flow(&mut self, flow_counter: u32) -> Result<counters::Tally> {
        Ok(self.hardware.counters().read_flow(flow_counter))
    }

    fn clear_flow(&mut self, flow_counter: u32) -> Result<()> {
        self.hardware.counters().clear_flow(flow_counter);
        Ok(())
    }

    fn count_drop(&mut self, cause: DropCause) -> Result<()> {
        self.hardware.counters().count_drops(cause, 1);
        Ok(())
    }
}
