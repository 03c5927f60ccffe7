//! The firmware of an mlx5 virtual function with one Ethernet port and RoCEv2.
//!
//! # Architecture
//!
//! The driver reaches the device through `bar`, whose doorbells start everything else.
//!
//! - **Control.** `command` takes commands from the guest's queue and looks each up in one
//!   table. The handlers keep mlx5's objects in `nic`, and mirror them as the emulator's neutral
//!   ones: `rdma` has keys, queue pairs and shared receive queues, `ethernet` has the netdev's
//!   queues and flow steering, and `port` has the link and its counters.
//! - **Data.** `queue` holds the rings. An RDMA write passes through `queue::send`, which
//!   decodes its WQE, then through the emulator, which moves the bytes, then through
//!   `queue::completion`, `queue::cq` and `queue::eq`, which report it.
//! - The crate `mlx5-layout` says where each field lies, and [`limits`] how much of everything there is.
//!
//! The guest is untrusted. A bad command is refused with a status, a bad WQE completes with an
//! error, and neither can make the plugin panic, loop or outgrow its limits.
//!
//! # Not implemented
//!
//! No capability advertises these, and their commands are refused: DEVX, on-demand paging, DC,
//! device memory, BlueFlame, tag matching, signature and crypto offloads, path migration, the SQD
//! state, striding and compressed receives, LRO, tunnel offloads, transmit steering, pause frames,
//! the eswitch, and guests whose pages are larger than 4 KiB.

#![forbid(unsafe_code)]

mod bar;
mod capabilities;
mod command;
mod config;
mod error;
mod ethernet;
mod function;
pub mod limits;
mod nic;
mod number;
mod port;
mod queue;
mod rdma;
mod table;

use mlx5_layout as layout;
use wasmnic_plugin::device::{
    Completion, Demand, Device, Event, Host, PciFunction, Receives, Requests,
};
use wasmnic_plugin::types::{self, Boot, Status};

use crate::command::CommandQueue;
pub use crate::command::commands;
use crate::config::Config;
use crate::nic::Nic;
use crate::number::Qpn;

pub struct Mlx5 {
    commands: CommandQueue,
    nic: Nic,
}

impl Device for Mlx5 {
    fn start(_: &mut impl Host, boot: &Boot) -> Result<(Self, PciFunction), String> {
        let device = Self { commands: CommandQueue::default(), nic: Nic::new(Config::new(boot)?) };
        Ok((device, config::pci_function()))
    }

    fn read(&mut self, host: &mut impl Host, _bar: u8, offset: u64, size: u8) -> u64 {
        bar::read(self, host, offset, size.into())
    }

    fn write(&mut self, host: &mut impl Host, _bar: u8, offset: u64, size: u8, value: u64) {
        if let Some(bytes) = value.to_le_bytes().get(..size.into()) {
            bar::write(self, host, offset, bytes);
            self.nic.eqs.interrupt(host);
        }
    }

    fn fetch_requests(&mut self, host: &mut impl Host, demands: &[Demand]) -> Requests {
        let requests = queue::send::fetch(&mut self.nic, host, demands);
        self.nic.eqs.interrupt(host);
        requests
    }

    fn fetch_receives(&mut self, host: &mut impl Host, demands: &[Demand]) -> Receives {
        let receives = queue::receive::fetch(&mut self.nic, host, demands);
        self.nic.eqs.interrupt(host);
        receives
    }

    fn execute(&mut self, host: &mut impl Host, qp: types::Qpn, tag: u32) -> Status {
        rdma::umr::execute(&mut self.nic, host, Qpn(qp), tag.into())
    }

    fn complete(&mut self, host: &mut impl Host, completions: &[Completion]) {
        queue::completion::report(&mut self.nic, host, completions);
        self.nic.eqs.interrupt(host);
    }

    fn notify(&mut self, host: &mut impl Host, event: Event) {
        let nic = &mut self.nic;
        match event {
            Event::Timer => nic.cqs.end_moderation(host, &mut nic.eqs),
            Event::Link(_) => port::announce_link(nic, host),
            Event::Alarm((qp, alarm)) => rdma::qp::raise(nic, host, Qpn(qp), alarm),
            Event::Progress((qp, progress)) => self.commands.resume(nic, host, Qpn(qp), progress),
        }
        nic.eqs.interrupt(host);
    }
}

wasmnic_plugin::export_device!(Mlx5);
