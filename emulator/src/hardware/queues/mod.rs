//! Queue pairs and receive queues, with the work that waits in them.
//!
//! The fields of a `queue_pair` are this room's own. `requests` takes its work from the device to
//! the transport and back, `lanes` holds the transport's bursts, and a `cutter` makes them packets.
//!
//! May import: `report`.

mod agenda;
mod algorithm;
mod briefing;
mod burst;
mod congestion;
mod cutter;
mod lanes;
mod pacer;
mod paging;
mod queue_pair;
mod rates;
mod receive_queue;
mod requests;
mod responders;
mod scheduler;
mod segments;
mod send_queue;
mod strider;
mod tags;

pub use agenda::Agenda;
pub use algorithm::{Algorithm, Wishes};
pub use briefing::{Brief, Briefing};
pub use burst::{Burst, Lane, Payload};
pub use congestion::Congestion;
pub use cutter::{Cutter, Stop, Turn};
pub use paging::{Paging, Stream, Verdict};
pub use queue_pair::{QueuePair, QueuePairs, STAND_IN, Task};
pub use rates::Rates;
pub use receive_queue::{Lack, ReceiveQueues};
pub use requests::LocalRequest;
pub use responders::Responders;
pub use scheduler::Scheduler;
pub use send_queue::Request;
pub use tags::{Incoming, Match, Tags};
