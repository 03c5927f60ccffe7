//! When a port may send. A NIC plans a round with a copy of it.

use super::link::ShapedLink;
use crate::base::ids::Nanos;

#[derive(Clone, Copy, Default)]
pub struct Pace {
    pub shape: Option<ShapedLink>,
    /// The link is down before this time.
    pub down_until: Nanos,
    pub paused_until: Nanos,
    /// How late the sender's timer may fire. It gives a shaped link enough to bridge that.
    pub timer_slack: Nanos,
}

impl Pace {
    /// How many more frames the sender may add now.
    #[inline(always)]
    pub fn room(&self, now: Nanos) -> usize {
        match &self.shape {
            _ if self.paused_until > now => 0,
            Some(link) => link.room(now + self.timer_slack, now),
            None => usize::MAX,
        }
    }

    /// When it should add more.
    #[inline(always)]
    pub fn ready_at(&self) -> Nanos {
        let runs_low = self.shape.as_ref().map_or(0, ShapedLink::runs_low_at);
        self.paused_until.max(runs_low.saturating_sub(self.timer_slack / 2))
    }

    /// On a shaped link that is up, returns when the frame starts to leave.
    #[inline(always)]
    pub fn book(&mut self, now: Nanos, bytes: usize) -> Option<Nanos> {
        let link = self.shape.as_mut().filter(|_| self.down_until <= now)?;
        Some(link.send_up(now.max(self.paused_until), bytes))
    }

    /// Returns by how much that lengthens the pause.
    pub fn pause(&mut self, now: Nanos, until: Nanos) -> Nanos {
        let longer = until.saturating_sub(self.paused_until.max(now));
        self.shape.iter_mut().for_each(|link| link.hold_up(now, longer));
        self.paused_until = self.paused_until.max(until);
        longer
    }
}
