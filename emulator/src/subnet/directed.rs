//! Directed routes, by which a manager reaches nodes that have no LID yet. A packet lists the exit
//! of each switch, and collects the entrances for its way back. Either end of that may be a stretch
//! that is routed by LID.

use wasmnic_spec::infiniband::PERMISSIVE_LID;
use wasmnic_spec::management::smp::{self, *};

use super::datagram::Mad;

const MOST_HOPS: u8 = 63;

#[derive(Debug, PartialEq)]
pub enum Step {
    Port(u8),
    Lid(u16),
    /// It is for this node's agent, whose answer goes back the way that it came.
    Arrived {
        is_by_port: bool,
    },
}

/// What a node does with a packet that has come in at `entrance`. Nothing if it makes no sense.
pub fn step(packet: &mut Mad, entrance: u8) -> Option<Step> {
    let (pointer, count) = (HOP_POINTER.get(packet), HOP_COUNT.get(packet));
    (count <= MOST_HOPS && pointer <= count + 1).then_some(())?;
    let by_lid = |lid| (lid != PERMISSIVE_LID).then_some(Step::Lid(lid));
    if RETURNING.get(packet) {
        let pointer = pointer.checked_sub(1)?;
        HOP_POINTER.set(packet, pointer);
        let exit = RETURN_PATH.of(packet)[usize::from(pointer)];
        return if pointer == 0 { by_lid(smp::SLID.get(packet)) } else { Some(Step::Port(exit)) };
    }
    let is_by_port = (1..=count).contains(&pointer);
    if is_by_port {
        RETURN_PATH.of_mut(packet)[usize::from(pointer)] = entrance;
    }
    let next = match pointer {
        _ if pointer < count => Some(Step::Port(INITIAL_PATH.of(packet)[usize::from(pointer) + 1])),
        _ if pointer == count => by_lid(smp::DLID.get(packet)),
        _ => None,
    };
    HOP_POINTER.set(packet, pointer + u8::from(next.is_some()));
    next.or(Some(Step::Arrived { is_by_port }))
}
