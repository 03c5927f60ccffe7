//! The two kinds of link. All NICs and switches of an engine have the same.

use std::fmt;

use serde::{Deserialize, Serialize};
use wasmnic_spec::infiniband::{is_multicast, lrh};

use super::address::{Cast, Mac, Station};
use super::headers::Headers;
use super::infiniband;
use crate::wit::queue_pairs::Path;

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum LinkLayer {
    #[default]
    Ethernet,
    Infiniband,
}

impl LinkLayer {
    pub(crate) fn of(path: &Path) -> Self {
        match path {
            Path::Roce(_) => Self::Ethernet,
            Path::Infiniband(_) => Self::Infiniband,
        }
    }

    #[inline(always)]
    pub(crate) fn destination_of(self, frame: &[u8]) -> Station {
        match self {
            Self::Ethernet => Station::Mac(Mac::destination_of(frame)),
            Self::Infiniband => Station::Lid(lrh::DLID.get(frame)),
        }
    }

    #[inline(always)]
    pub(crate) fn cast_of(self, frame: &[u8]) -> Cast {
        match self.destination_of(frame) {
            Station::Mac(mac) => mac.cast(),
            Station::Lid(lid) if is_multicast(lid) => Cast::Multicast,
            Station::Lid(_) => Cast::Unicast,
        }
    }

    /// If the frame is an RDMA packet. It may end before that.
    #[inline]
    pub(crate) fn bth_start(self, frame: &[u8]) -> Option<usize> {
        match self {
            Self::Ethernet => Some(Headers::parse(frame).roce(frame)?.bth_start),
            Self::Infiniband => infiniband::bth_start(frame),
        }
    }
}

impl fmt::Display for LinkLayer {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(if *self == Self::Ethernet { "Ethernet" } else { "InfiniBand" })
    }
}
