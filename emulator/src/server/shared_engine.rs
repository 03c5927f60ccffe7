//! The engine under its lock, with a real clock.

use std::os::fd::{AsRawFd, RawFd};
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use parking_lot::{Mutex, MutexGuard};
use vmm_sys_util::timerfd::TimerFd;
use wasmnic::{Engine, PortId};

use super::port::Port;

/// Enough for a small message and its acknowledgement, and still a short wait for the lock.
const ROUNDS_PER_TURN: usize = 4;

const AT_ONCE: Option<Duration> = Some(Duration::ZERO);

/// How often held traffic looks whether it may go on.
const WHILE_HELD: Duration = Duration::from_millis(1);

/// Lets a writer that has fallen behind stop the engine's rounds. BAR accesses go on.
#[derive(Clone, Default)]
pub struct Brake(Arc<Arc<()>>);

/// The brake is on until this is dropped.
pub struct Hold {
    _counted: Arc<()>,
}

impl Brake {
    pub fn hold(&self) -> Hold {
        Hold { _counted: Arc::clone(&*self.0) }
    }

    pub fn is_on(&self) -> bool {
        Arc::strong_count(&*self.0) > 1
    }
}

pub struct SharedEngine {
    state: Mutex<State>,
    ports: Vec<PortId>,
    start: Instant,
    brake: Brake,
}

struct State {
    engine: Engine,
    /// Wakes the event loop. Any thread can set it, so a new deadline wakes nobody before its time.
    alarm: TimerFd,
    /// The latest time at which the event loop takes its next turn.
    next_turn: Option<Duration>,
}

impl SharedEngine {
    pub fn new(engine: Engine, ports: Vec<PortId>) -> Result<Self> {
        let alarm = TimerFd::new().context("cannot create a timer")?;
        let state = Mutex::new(State { engine, alarm, next_turn: None });
        Ok(Self { state, ports, start: Instant::now(), brake: Brake::default() })
    }

    pub fn brake(&self) -> Brake {
        self.brake.clone()
    }

    pub fn wait_for_writers(&self) {
        while self.brake.is_on() {
            thread::sleep(WHILE_HELD);
        }
    }

    /// Readable when the event loop should take a turn.
    pub fn alarm(&self) -> RawFd {
        self.state.lock().alarm.as_raw_fd()
    }

    /// Acts on the engine, and begins the work that follows on the calling thread. The event loop
    /// hears only of what is left.
    pub fn access<T>(&self, action: impl FnOnce(&mut Engine, Duration) -> T) -> T {
        let mut state = self.state.lock();
        let result = action(&mut state.engine, self.now());
        let mut next = self.run_rounds(&mut state.engine);
        if self.ports.iter().any(|&port| state.engine.peek(port).next().is_some()) {
            next = AT_ONCE;
        }
        if next.is_some_and(|next| state.next_turn.is_none_or(|planned| next < planned)) {
            state.set_alarm(next, self.now());
        }
        result
    }

    /// The event loop's turn: frames go in, a few rounds run, and frames come out. If it returns
    /// true, work remains, and the caller must come back without sleeping.
    pub fn take_turn(&self, ports: &mut [Port]) -> bool {
        let mut state = self.state.lock();
        let is_held = self.brake.is_on();
        if !is_held {
            ports.iter_mut().for_each(|port| port.inject(&mut state.engine, self.now()));
        }
        let next = match is_held {
            true => Some(self.now() + WHILE_HELD),
            false => self.run_rounds(&mut state.engine),
        };
        ports.iter_mut().for_each(|port| port.collect(&mut state.engine));
        let may_inject = |port: &Port| !is_held && port.may_inject(&state.engine);
        let next = if ports.iter().any(may_inject) { AT_ONCE } else { next };
        if next == AT_ONCE {
            state.next_turn = AT_ONCE;
        } else if next != state.next_turn {
            state.set_alarm(next, self.now());
        }
        // A busy loop would otherwise win the lock back before a waiting NIC thread has woken.
        MutexGuard::unlock_fair(state);
        next == AT_ONCE
    }

    /// Returns when the engine wants to run again.
    fn run_rounds(&self, engine: &mut Engine) -> Option<Duration> {
        for _ in 0..ROUNDS_PER_TURN {
            let now = self.now();
            if self.brake.is_on() {
                return Some(now + WHILE_HELD);
            }
            let next = engine.run(now);
            if next.is_none_or(|next| next > now) {
                return next;
            }
        }
        AT_ONCE
    }

    fn now(&self) -> Duration {
        self.start.elapsed()
    }
}

impl State {
    /// Also silences an alarm that has gone off.
    fn set_alarm(&mut self, time: Option<Duration>, now: Duration) {
        self.next_turn = time;
        let result = match time {
            // A delay of zero would turn the timer off.
            Some(time) => {
                self.alarm.reset(time.saturating_sub(now).max(Duration::from_nanos(1)), None)
            }
            None => self.alarm.clear(),
        };
        result.expect("a timer takes any delay");
    }
}
