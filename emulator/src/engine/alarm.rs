//! Wakes the thread that tends the switch. Any thread can set it, so a new deadline wakes nobody
//! before its time.

use std::os::fd::{AsRawFd, RawFd};
use std::time::Duration;

use anyhow::{Context, Result};
use vmm_sys_util::timerfd::TimerFd;

use crate::base::ids::Nanos;

pub struct Alarm {
    timer: TimerFd,
    /// What the timer is set to.
    set_for: Option<Nanos>,
    /// The thread is at work, and looks at the switch again before it sleeps.
    is_awake: bool,
}

impl Alarm {
    pub fn new() -> Result<Self> {
        let timer = TimerFd::new().context("cannot create a timer")?;
        Ok(Self { timer, set_for: None, is_awake: true })
    }

    pub fn descriptor(&self) -> RawFd {
        self.timer.as_raw_fd()
    }

    pub fn ring_by(&mut self, deadline: Nanos, now: Nanos) {
        if !self.is_awake && self.set_for.is_none_or(|planned| deadline < planned) {
            self.set(Some(deadline), now);
        }
    }

    pub fn wake_up(&mut self) {
        self.is_awake = true;
    }

    /// The deadline is in the future, so this also silences an alarm that has gone off.
    pub fn sleep_until(&mut self, deadline: Option<Nanos>, now: Nanos) {
        self.is_awake = false;
        if deadline != self.set_for {
            self.set(deadline, now);
        }
    }

    fn set(&mut self, time: Option<Nanos>, now: Nanos) {
        self.set_for = time;
        let result = match time {
            // A delay of zero would turn the timer off.
            Some(time) => {
                self.timer.reset(Duration::from_nanos(time.saturating_sub(now).max(1)), None)
            }
            None => self.timer.clear(),
        };
        result.expect("a timer takes any delay");
    }
}
