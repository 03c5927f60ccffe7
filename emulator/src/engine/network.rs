//! NICs and outside ports on one switch, driven by the caller's calls and the caller's clock.

use std::collections::BTreeMap;
use std::io::Write;
use std::sync::Arc;
use std::time::{Duration, Instant, UNIX_EPOCH};

use parking_lot::{Mutex, MutexGuard};
use wasmnic_spec::inet::ethernet;

use super::setup;
use crate::base::ids::{NicId, PortId, earlier, nanos};
use crate::base::limits;
use crate::base::log_limit::LogLimit;
use crate::journal::entry::Input;
use crate::journal::{Tape, Writer};
use crate::net::LinkLayer;
use crate::nic::Nic;
use crate::plugin::{Blame, Kin, NicSpec, PluginError, PluginKind, Programs, Runtime};
use crate::switch::{ArrivalObserver, DropCause, FabricSpec, LinkSpec, Switch};

/// Every `now` is the time since any fixed start.
pub struct Engine {
    pub(super) nics: Vec<Mutex<Nic>>,
    /// One for each NIC, ascending.
    pub(super) nic_ports: Vec<PortId>,
    pub(super) switch: Arc<Mutex<Switch>>,
    pub(super) faults: Mutex<FaultIds>,
    pub(super) tape: Tape,
    /// Time 0, where the clock is real.
    pub(super) born: Instant,
    runtime: Runtime,
    limits_plugin_logs: bool,
    log_limit: Mutex<LogLimit>,
}

#[derive(Default)]
pub(super) struct FaultIds {
    pub last: u32,
    /// With the NIC that has the rule, unless the switch has.
    pub in_use: BTreeMap<u32, Option<NicId>>,
}

impl Engine {
    pub fn new() -> anyhow::Result<Self> {
        let (nics, nic_ports, switch, faults, tape, log_limit) = Default::default();
        let (born, runtime, limits_plugin_logs) = (Instant::now(), Runtime::new()?, true);
        Ok(Self {
            nics,
            nic_ports,
            switch,
            faults,
            tape,
            born,
            runtime,
            limits_plugin_logs,
            log_limit,
        })
    }

    /// One that journals all its inputs, and so takes one at a time.
    pub fn recording(sink: Box<dyn Write + Send>) -> anyhow::Result<Self> {
        let engine = Self::on(Tape::recording(Writer::new(sink)?))?;
        let (release, date) = (env!("CARGO_PKG_VERSION").into(), UNIX_EPOCH.elapsed()?);
        engine.tape.note(0, || Input::Begin { release, unix_nanos: nanos(date) });
        Ok(engine)
    }

    pub(super) fn on(tape: Tape) -> anyhow::Result<Self> {
        let engine = Self { tape, ..Self::new()? };
        engine.switch.lock().follow(engine.tape.clone());
        Ok(engine)
    }

    /// Completes the journal, if there is one, and fails if it is not whole.
    pub fn finish_journal(&self) -> anyhow::Result<()> {
        self.tape.finish()
    }

    /// Promises that all work is done exactly when it is due, and seeds the switch's marking.
    /// It comes before the NICs.
    pub fn use_virtual_time(&mut self, seed: u64) {
        self.switch.lock().use_virtual_time(seed);
    }

    /// Lifts the limit on what plugins may log, for the NICs that are added from now on.
    pub fn keep_whole_log(&mut self) {
        self.limits_plugin_logs = false;
    }

    /// Tells the switch where an address is, as a frame from it would.
    pub fn teach_switch(&mut self, nic: NicId, mac: [u8; 6]) {
        self.switch.lock().learn(mac.into(), self.nic_ports[nic.0]);
    }

    /// Shows `observer` each frame that the switch puts on a shaped link, ahead of its arrival.
    pub fn on_arrival(&mut self, observer: ArrivalObserver) {
        self.switch.lock().on_arrival(observer);
    }

    /// Loads and starts the NIC's plugins, and plugs it into the switch.
    pub fn add_nic(&mut self, spec: NicSpec) -> Result<NicId, PluginError> {
        if spec.link_layer == LinkLayer::Infiniband {
            self.tape.note(0, || Input::Infiniband);
        }
        if spec.kin != Kin::default() {
            self.tape.note(0, || setup::store_kin(spec.kin));
        }
        self.tape.note(0, || Input::AddNic(setup::store_nic(&spec)));
        let (kin, tape) = (spec.kin, self.tape.for_nic(self.nics.len()));
        kin.check(self.nics.len()).blame(PluginKind::Device)?;
        let mut nic = Nic::new(self.compile(spec)?, &self.switch, tape)?;
        if let Some((manager, function)) = kin.behind {
            nic.put_behind(self.nics[manager.0].get_mut(), function).blame(PluginKind::Device)?;
        }
        self.nic_ports.push(nic.switch_port());
        self.nics.push(nic.into());
        Ok(NicId(self.nics.len() - 1))
    }

    pub(super) fn compile(&self, spec: NicSpec) -> Result<Programs, PluginError> {
        Programs::compile(spec, &self.runtime, self.limits_plugin_logs)
    }

    /// Adds an Ethernet port whose frames the caller carries.
    pub fn add_port(&mut self, name: &str, link: Option<LinkSpec>) -> anyhow::Result<PortId> {
        self.switch.lock().set_link_layer(LinkLayer::Ethernet)?;
        self.tape
            .note(0, || Input::AddPort { name: name.into(), link: link.map(setup::store_link) });
        Ok(self.switch.lock().add_outside_port(name, link))
    }

    /// Puts several switches in place of the one. It comes once, after all NICs and ports.
    pub fn wire(&mut self, fabric: FabricSpec) -> anyhow::Result<()> {
        self.tape.note(0, || setup::store_fabric(&fabric));
        self.switch.lock().wire(fabric)
    }

    /// Those with a rate, on one of the shortest ways.
    pub fn links_between(&self, from: NicId, to: NicId) -> Vec<LinkSpec> {
        self.switch.lock().links_between(self.nic_ports[from.0], self.nic_ports[to.0])
    }

    pub fn link_layer(&self) -> LinkLayer {
        self.switch.lock().link_layer()
    }

    pub fn nic(&self, nic: NicId) -> MutexGuard<'_, Nic> {
        self.nics[nic.0].lock()
    }

    pub(super) fn nic_at(&self, port: PortId) -> Option<NicId> {
        self.nic_ports.binary_search(&port).ok().map(NicId)
    }

    /// Gives each NIC that is due a round, in order, and returns when to call again: at once for a
    /// time that is not after `now`, and only after new input for `None`.
    pub fn run(&mut self, now: Duration) -> Option<Duration> {
        self.advance(now);
        for nic in self.nics.iter_mut().map(Mutex::get_mut).filter(|nic| nic.is_due(now)) {
            nic.run(now);
        }
        let deadlines = self.nics.iter_mut().map(|nic| nic.get_mut().deadline());
        deadlines.fold(self.switch.lock().deadline(), earlier).map(Duration::from_nanos)
    }

    #[inline]
    pub(super) fn advance(&self, now: Duration) {
        let _turn = self.tape.input(nanos(now), || Input::Tend);
        self.switch.lock().advance(nanos(now));
    }

    /// Takes a frame from outside. False means that there is no room: run, and offer it again.
    pub fn inject(&self, port: PortId, now: Duration, frame: &[u8]) -> bool {
        if !is_frame(frame) {
            if self.log_limit.lock().allow() {
                let (length, limit) = (frame.len(), limits::FRAME_BYTES);
                log::warn!("dropped a frame of {length} bytes; frames have 14 to {limit}");
            }
            self.count_drops(port, DropCause::BadLength, 1);
            return true;
        }
        let _turn = self.tape.input(nanos(now), || Input::Tend);
        let mut switch = self.switch.lock();
        switch.advance(nanos(now));
        let has_room = switch.takes(port, frame);
        if has_room {
            let input =
                || Input::FrameFromOutside { port: port.0 as u32, bytes: frame.to_vec().into() };
            self.tape.note(nanos(now), input);
            switch.inject(port, frame);
        }
        has_room
    }

    /// Whether [`Self::inject`] would take the frame.
    pub fn takes(&self, port: PortId, frame: &[u8]) -> bool {
        !is_frame(frame) || self.switch.lock().takes(port, frame)
    }

    /// For frames that the caller has lost on its side of the port.
    pub fn count_drops(&self, port: PortId, cause: DropCause, frames: u64) {
        self.switch.lock().count_drops(port, cause, frames);
    }

    /// Offers the frames that wait to go out, oldest first, until `take` declines one. Senders
    /// wait for a port that takes all, and one that has declined drops what it has no room for.
    pub fn collect(&self, port: PortId, mut take: impl FnMut(&[u8]) -> bool) {
        let (_turn, mut taken) = (self.tape.turn(), None);
        self.switch.lock().collect(port, |frame| {
            let is_taken = take(frame);
            *taken.get_or_insert(0) += u32::from(is_taken);
            is_taken
        });
        taken.inspect(|&frames| {
            self.tape.note(0, || Input::Collect { port: port.0 as u32, frames })
        });
    }
}

pub(super) fn is_frame(bytes: &[u8]) -> bool {
    (ethernet::SIZE..=limits::FRAME_BYTES).contains(&bytes.len())
}
