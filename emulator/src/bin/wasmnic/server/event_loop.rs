//! The main thread: tends the switch and its outside ports, and sleeps while they are quiet.

use std::cell::RefCell;
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result};
use event_manager::{
    EventManager, EventOps, EventSet, Events, MutEventSubscriber, SubscriberId, SubscriberOps,
};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;
use signal_hook::low_level::pipe;
use wasmnic::Live;

use super::port::Port;

/// Timeouts of `epoll_wait`.
const NO_WAIT: i32 = 0;
const FOREVER: i32 = -1;

pub struct EventLoop {
    events: EventManager<Rc<RefCell<dyn MutEventSubscriber>>>,
    engine: Arc<Live>,
    ports: Vec<Port>,
    /// One for each of `ports`.
    subscriptions: Vec<SubscriberId>,
    stop: Arc<AtomicBool>,
    _signals: UnixStream,
}

impl EventLoop {
    pub fn new(engine: Arc<Live>) -> Result<Self> {
        let stop = Arc::new(AtomicBool::new(false));
        let signals = catch_signals(&stop).context("cannot catch signals")?;
        let mut events = EventManager::<Rc<RefCell<dyn MutEventSubscriber>>>::new()?;
        for source in [engine.alarm(), signals.as_raw_fd()] {
            events.add_subscriber(Rc::new(RefCell::new(Waker(source))));
        }
        let (ports, subscriptions) = Default::default();
        Ok(Self { events, engine, ports, subscriptions, stop, _signals: signals })
    }

    pub fn add(&mut self, port: Port) {
        self.subscriptions.push(self.events.add_subscriber(port.subscriber()));
        self.ports.push(port);
    }

    /// Ports do their system calls outside the switch's lock, so no NIC waits for them.
    pub fn run(&mut self) -> Result<()> {
        while !self.stop.load(Ordering::Relaxed) {
            for (port, &subscription) in self.ports.iter_mut().zip(&self.subscriptions) {
                port.receive(&mut self.events.event_ops(subscription)?);
            }
            let engine_is_busy = self.engine.tend(|engine, now| {
                let may_send = !self.engine.brake().is_on();
                self.ports.iter_mut().filter(|_| may_send).for_each(|it| it.inject(engine, now));
                self.ports.iter_mut().for_each(|port| port.collect(engine));
                may_send && self.ports.iter().any(|port| port.may_inject(engine))
            });
            self.ports.iter_mut().for_each(Port::send);

            let is_busy = engine_is_busy || self.ports.iter().any(Port::is_busy);
            self.events.run_with_timeout(if is_busy { NO_WAIT } else { FOREVER })?;
        }
        Ok(())
    }
}

/// The first signal sets `stop` and makes the result readable. A second ends the process at once.
fn catch_signals(stop: &Arc<AtomicBool>) -> Result<UnixStream> {
    let (reader, writer) = UnixStream::pair()?;
    for signal in [SIGINT, SIGTERM] {
        flag::register_conditional_default(signal, stop.clone())?;
        flag::register(signal, stop.clone())?;
        pipe::register(signal, writer.try_clone()?)?;
    }
    Ok(reader)
}

/// Ends the loop's sleep while its descriptor is readable.
struct Waker(RawFd);

impl MutEventSubscriber for Waker {
    fn init(&mut self, ops: &mut EventOps) {
        ops.add(Events::new_raw(self.0, EventSet::IN)).expect("epoll takes a new descriptor");
    }

    fn process(&mut self, _: Events, _: &mut EventOps) {}
}
