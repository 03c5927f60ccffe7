//! The host's end of a port.

use event_manager::{EventOps, MutEventSubscriber};
use wasmnic::DropCause;

use super::buffer::FrameBuffer;

/// How many frames were dropped, and why.
pub type Drops = Vec<(DropCause, u64)>;

/// Its events tell it when it has input.
pub trait Link: MutEventSubscriber {
    /// Whether `receive` may find more without a new event.
    fn has_input(&self) -> bool;
    /// Adds the frames that have arrived, as far as they fit.
    fn receive(&mut self, frames: &mut FrameBuffer, drops: &mut Drops, ops: &mut EventOps);
    /// Sends or drops frames. If it leaves any, an event will come when it can go on.
    fn send(&mut self, frames: &mut FrameBuffer, drops: &mut Drops);
}
