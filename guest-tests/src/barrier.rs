//! Where the guests meet. `guest/bin/barrier` asks until it has an answer.

use crate::channel::Reply;
use crate::progress::Progress;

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

/// For a guest that waits at the barrier of this number, once its wait is over.
pub fn reply(number: u32, guests: &[Position]) -> Option<Reply> {
    let is_behind = |guest: &Position| guest.barriers < number;
    match guests.iter().position(|guest| is_behind(guest) && guest.has_ended) {
        Some(index) => {
            Some(Reply::error(1, format!("barrier: guest {index} ended without reaching it")))
        }
        None => (!guests.iter().any(is_behind)).then(Reply::default),
    }
}
