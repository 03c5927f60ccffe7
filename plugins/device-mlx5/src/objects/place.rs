//! Where a flow table stands, and what it can do there.

use firmware::bail;
use firmware::error::{Refusal::*, Result};
use wasmnic_plugin::device::steering::{Field, Point};

use crate::base::family::{Family, VportId};
use crate::base::limits;

#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub enum Place {
    At(Point),
    /// A vport's access lists, for what it sends and for what it is sent.
    Entrance(VportId),
    Exit(VportId),
}

/// With the type of the tables that are there.
pub const POINTS: [(u8, Point); 7] = [
    (0, Point::ReceivedFrames),
    (1, Point::SentFrames),
    (4, Point::Forwarding),
    (5, Point::ReceivedCopies),
    (6, Point::SentCopies),
    (7, Point::ReceivedRdma),
    (8, Point::SentRdma),
];
const EGRESS_ACL: u8 = 2;
const INGRESS_ACL: u8 = 3;

impl Place {
    pub const FORWARDING: Self = Self::At(Point::Forwarding);

    pub fn new(family: Family, table_type: u8, vport: VportId) -> Result<Self> {
        let place = match POINTS.into_iter().find(|&(known, _)| known == table_type) {
            Some((_, point)) if vport == VportId::OWN => Self::At(point),
            None if table_type == EGRESS_ACL => Self::Exit(vport),
            None if table_type == INGRESS_ACL => Self::Entrance(vport),
            _ => bail!(BadParameter, "table type {table_type} is not supported"),
        };
        if place.is_in_eswitch() { family.require_eswitch().map(|()| place) } else { Ok(place) }
    }

    /// The same for all vports.
    pub fn kind(self) -> Self {
        match self {
            Self::At(_) => self,
            Self::Entrance(_) => Self::Entrance(VportId::OWN),
            Self::Exit(_) => Self::Exit(VportId::OWN),
        }
    }

    pub fn is_in_eswitch(self) -> bool {
        matches!(self, Self::FORWARDING | Self::Entrance(_) | Self::Exit(_))
    }

    pub fn reaches_tirs(self) -> bool {
        matches!(self, Self::At(Point::ReceivedFrames | Point::ReceivedCopies | Point::SentCopies))
    }

    pub fn changes_headers(self) -> bool {
        self.is_in_eswitch() || matches!(self, Self::At(Point::ReceivedFrames | Point::SentFrames))
    }

    pub fn reformats(self) -> bool {
        matches!(self, Self::At(Point::Forwarding | Point::ReceivedFrames | Point::SentFrames))
    }

    pub fn log_table_size(self) -> u8 {
        match self {
            Self::FORWARDING => limits::LOG_FORWARDING_TABLE_SIZE,
            _ => limits::LOG_FLOW_TABLE_SIZE,
        }
    }

    pub fn unknown_fields(self) -> &'static [Field] {
        match self {
            Self::At(Point::SentRdma) => &[],
            Self::At(Point::ReceivedRdma) => &[Field::SendingQp],
            Self::At(Point::SentFrames) | Self::FORWARDING => {
                &[Field::Opcode, Field::DestinationQp]
            }
            _ => &[Field::Opcode, Field::DestinationQp, Field::SendingQp],
        }
    }
}
