//! The `placement` interface. An `Err` here is the plugin's crash, and a `Fault` the peer's.

use std::time::Instant;

use wasmtime::{Result, format_err};

use crate::base::ids::Qpn;
use crate::hardware::Hardware;
use crate::hardware::inbound::Run;
use crate::plugin::sandbox::Sandbox;
use crate::wit::placement::{Fault, Host};
use crate::wit::{Arrival, AtomicOperation, IpAddress, RemoteMemory};

type Placed<T = ()> = Result<Result<T, Fault>>;

impl Sandbox {
    #[inline]
    fn with_run<T>(&mut self, id: u32, act: impl FnOnce(&mut Hardware, Run) -> T) -> Result<T> {
        let run = self.hardware.run(id);
        let run = run.ok_or_else(|| format_err!("this step has no packets {id}"))?;
        let start = self.hardware.diagnostics().plugin_time().map(|_| Instant::now());
        let result = act(&mut self.hardware, run);
        if let Some(start) = start {
            self.placing += start.elapsed();
        }
        Ok(result)
    }
}

impl Host for Sandbox {
    fn write(&mut self, packets: u32, to: RemoteMemory, rest: u32, begins: bool) -> Placed {
        self.with_run(packets, |nic, run| nic.place_write(run, to, rest, begins))
    }

    fn admit_read(&mut self, packets: u32, at: RemoteMemory, length: u32, again: bool) -> Placed {
        self.with_run(packets, |nic, run| nic.admit_read(run, at, length, again))
    }

    fn atomic(&mut self, packets: u32, at: RemoteMemory, change: AtomicOperation) -> Placed<u64> {
        self.with_run(packets, |nic, run| nic.place_atomic(run, at, change))
    }

    fn receive(&mut self, packets: u32, offset: u32) -> Placed {
        self.with_run(packets, |nic, run| nic.receive_send(run, offset))
    }

    fn deliver(&mut self, packets: u32, arrival: Arrival) -> Placed {
        self.with_run(packets, |nic, run| nic.end_message(run, arrival))
    }

    fn scatter(&mut self, packets: u32, request: u32, offset: u32) -> Placed {
        self.with_run(packets, |nic, run| nic.place_read_response(run, request, offset))
    }

    fn scatter_value(&mut self, packets: u32, request: u32, value: u64) -> Placed {
        self.with_run(packets, |nic, run| nic.place_atomic_response(run, request, value))
    }

    fn hold(&mut self, packets: u32) -> Result<bool> {
        self.with_run(packets, |nic, run| nic.hold(run))
    }

    fn sender(&mut self, packets: u32) -> Result<IpAddress> {
        self.with_run(packets, |nic, run| nic.sender_of(run).halves())
    }

    fn destination(&mut self, qp: u32, request: u32) -> Result<Option<IpAddress>> {
        let way = self.hardware.qp(Qpn(qp)).and_then(|qp| qp.way_of_request(request));
        Ok(way.map(|way| way.destination.halves()))
    }

    fn window(&mut self, qp: u32) -> Result<Option<u32>> {
        Ok(self.hardware.qp(Qpn(qp)).and_then(|qp| qp.window()))
    }
}
