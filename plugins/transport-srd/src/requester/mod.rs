//! The sending half of a queue pair.
//!
//! | File | Job |
//! |---|---|
//! | `queue_pair` | Takes the events, and ends requests |
//! | `backlog` | Requests, and the window that lets their pieces start |
//! | `flight` | The pieces that have started, and their timers |
//! | `piece` | One of them, and its headers |
//! | `patience` | How long to wait for an answer |
//! | `detours` | Reordering on purpose |
//!
//! May import: `base`.

mod backlog;
mod detours;
mod flight;
mod patience;
mod piece;
mod queue_pair;

pub use detours::Detours;
pub use queue_pair::Requester;
