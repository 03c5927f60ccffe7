//! Where the guests meet. `guest/bin/barrier` asks until it has an answer.

use std::time::{Duration, Instant};

use crate::channel::Reply;
use crate::progress::Progress;

/// For this long the guest's other programs cannot reach the lab.
const LONGEST_WAIT: Duration = Duration::from_millis(200);

/// As `sysexits.h` has it.
const ASK_AGAIN: u8 = 75;

#[derive(Clone, Copy)]
pub struct Position {
    barriers: u32,
    has_ended: bool,
}

impl Position {
    pub fn of(progress: &Progress) -> Self {
        Self { barriers: progress.barriers, has_ended: progress.has_ended() }
    }
}

pub struct Wait {
    number: u32,
    since: Instant,
}

impl Wait {
    pub fn at(number: u32) -> Self {
        Self { number, since: Instant::now() }
    }

    pub fn reply(&self, guests: &[Position]) -> Option<Reply> {
        let is_behind = |guest: &Position| guest.barriers < self.number;
        if let Some(index) = guests.iter().position(|guest| is_behind(guest) && guest.has_ended) {
            Some(Reply::error(1, format!("barrier: guest {index} ended without reaching it")))
        } else if guests.iter().any(is_behind) {
            (self.since.elapsed() > LONGEST_WAIT).then(|| Reply::new(ASK_AGAIN, self.number))
        } else {
            Some(Reply::default())
        }
    }
}
