//! The `placement` interface. An `Err` here is the plugin's crash, and a `Fault` the peer's.

use wasmtime::{Result, format_err};

use super::sandbox::Sandbox;
use super::wit::placement::{Fault, Host};
use super::wit::{Arrival, AtomicOperation, RemoteMemory};
use crate::nic::Run;

type Placed<T = ()> = Result<Result<T, Fault>>;

impl Sandbox {
    fn run(&self, id: u32) -> Result<Run> {
        self.hardware.inbound.run(id).ok_or_else(|| format_err!("this step has no packets {id}"))
    }
}

impl Host for Sandbox {
    fn write(&mut self, packets: u32, to: RemoteMemory, whole: Option<u32>) -> Placed {
        Ok(self.hardware.place_write(self.run(packets)?, to, whole))
    }

    fn admit_read(&mut self, packets: u32, at: RemoteMemory, length: u32, again: bool) -> Placed {
        Ok(self.hardware.admit_read(self.run(packets)?, at, length, again))
    }

    fn atomic(&mut self, packets: u32, at: RemoteMemory, change: AtomicOperation) -> Placed<u64> {
        Ok(self.hardware.place_atomic(self.run(packets)?, at, change))
    }

    fn receive(&mut self, packets: u32, offset: u32) -> Placed {
        Ok(self.hardware.place_send(self.run(packets)?, offset))
    }

    fn deliver(&mut self, packets: u32, arrival: Arrival) -> Placed {
        Ok(self.hardware.deliver_message(self.run(packets)?, arrival))
    }

    fn scatter(&mut self, packets: u32, request: u32, offset: u32) -> Placed {
        Ok(self.hardware.place_read_response(self.run(packets)?, request, offset))
    }

    fn scatter_value(&mut self, packets: u32, request: u32, value: u64) -> Placed {
        Ok(self.hardware.place_atomic_response(self.run(packets)?, request, value))
    }
}
