//! What a journal holds.
//!
//! Users store these, as postcard encodes them: by the position of each variant and field. So a new
//! variant goes at the end, and nothing else here ever changes. For the same reason they contain no
//! type of the engine or of the WIT.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use twox_hash::XxHash64;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub enum Entry {
    /// The entries up to the next input are what this one led to. `now` is in nanoseconds, and 0
    /// for an input that takes no time.
    Input {
        now: u64,
        input: Input,
    },
    /// What the guest's memory held.
    Read {
        address: u64,
        bytes: ByteBuf,
    },
    Output(Output),
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub enum Input {
    /// `unix_nanos` is the date at time 0.
    Begin {
        release: String,
        unix_nanos: u64,
    },
    AddNic(Box<NicSetup>),
    AddPort {
        name: String,
        link: Option<Link>,
    },
    /// To the NIC with this number, in the order of `AddNic`.
    Nic(u32, NicInput),
    /// The switch's clock moves on.
    Tend,
    /// Ports have their numbers in the order of `AddNic` and `AddPort`.
    FrameFromOutside {
        port: u32,
        bytes: ByteBuf,
    },
    Collect {
        port: u32,
        frames: u32,
    },
    InsertFrame {
        port: u32,
        bytes: ByteBuf,
    },
    SetLink {
        port: u32,
        is_up: bool,
    },
    AddFault {
        keys: Vec<(String, String)>,
    },
    RemoveFault {
        id: u32,
    },
    /// `homes` has each port's position in `switches`. Each cable adds two ports.
    Wire {
        switches: Vec<String>,
        homes: Vec<u32>,
        cables: Vec<Cable>,
    },
    /// Of the NIC that is added next. `behind` has its manager's position among the NICs, and its
    /// own among that one's functions.
    Kin {
        hosts: u16,
        subfunctions: u16,
        behind: Option<(u32, u16)>,
        is_subfunction: bool,
    },
    /// The link layer of the NICs that are added from here on.
    Infiniband,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub enum NicInput {
    Round,
    ReadBar { bar: u8, offset: u64, size: u32 },
    WriteBar { bar: u8, offset: u64, bytes: ByteBuf },
    ReadCapability { capability: u8, offset: u8, size: u8 },
    WriteCapability { capability: u8, offset: u8, size: u8, value: u32 },
    Reset,
    Map { address: u64, size: u64, file_offset: u64, is_writable: bool },
    Unmap { address: u64, size: u64 },
    UnmapAll,
    BusMaster(bool),
    ListKinds,
    ListObjects { kind: String, first: u32 },
    Reload(Box<NicSetup>),
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub enum Output {
    /// To a read of a register, or 1 for a fault rule that was accepted.
    Answer(u64),
    Write {
        address: u64,
        content: Digest,
    },
    Interrupt {
        vector: u16,
    },
    Frame {
        port: u32,
        content: Digest,
    },
    Crash,
}

/// A CRC would not do: that of a packet with its ICRC is the same for every payload.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Digest {
    length: u32,
    xxh64: [u8; 8],
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct NicSetup {
    pub name: String,
    pub mac: [u8; 6],
    pub device: Plugin,
    pub transport: Plugin,
    pub icrc: Plugin,
    /// Each with the name that the device knows it by, unless that is its label.
    pub congestion: Vec<(Option<String>, Plugin)>,
    pub link: Option<Link>,
    pub window_limit: Option<bool>,
    pub window_bytes: u32,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Plugin {
    pub label: String,
    pub parameters: Vec<(String, String)>,
    pub code: Code,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub enum Code {
    /// A replay takes its own release's plugin of that name.
    BuiltIn(Digest),
    Wasm(ByteBuf),
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Link {
    pub bits_per_second: u64,
    pub delay_nanos: u64,
    pub buffer_bytes: u64,
    /// The least bytes, the most, and the probability there.
    pub ecn: Option<(u64, u64, f64)>,
    pub pfc: bool,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Cable {
    /// Each a switch, and the name of its port.
    pub ends: [(u32, String); 2],
    pub link: Option<Link>,
}

impl Digest {
    pub fn of(bytes: &[u8]) -> Self {
        Self { length: bytes.len() as u32, xxh64: XxHash64::oneshot(0, bytes).to_be_bytes() }
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} bytes with the hash {}", self.length, hex::encode(self.xxh64))
    }
}

/// As the end of "next came".
impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Input { .. } => write!(f, "nothing more"),
            Self::Read { address, bytes } => {
                write!(f, "a read of {} bytes at {address:#x}", bytes.len())
            }
            Self::Output(Output::Answer(value)) => write!(f, "the answer {value:#x}"),
            Self::Output(Output::Write { address, content }) => {
                write!(f, "a write at {address:#x} of {content}")
            }
            Self::Output(Output::Interrupt { vector }) => write!(f, "interrupt {vector}"),
            Self::Output(Output::Frame { content, .. }) => write!(f, "a frame of {content}"),
            Self::Output(Output::Crash) => write!(f, "a plugin's crash"),
        }
    }
}

impl fmt::Display for NicInput {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Round => write!(f, "a round of work"),
            Self::ReadBar { bar, offset, .. } => write!(f, "a read at {offset:#x} in BAR {bar}"),
            Self::WriteBar { bar, offset, .. } => write!(f, "a write at {offset:#x} in BAR {bar}"),
            Self::ReadCapability { .. } | Self::WriteCapability { .. } | Self::BusMaster(_) => {
                write!(f, "an access to its config space")
            }
            Self::Reset => write!(f, "a reset"),
            Self::Map { .. } | Self::Unmap { .. } | Self::UnmapAll => {
                write!(f, "a change of its DMA maps")
            }
            Self::ListKinds | Self::ListObjects { .. } => write!(f, "a listing of its objects"),
            Self::Reload(_) => write!(f, "a reload"),
        }
    }
}
