//! A NIC's MAC address.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::{fmt, fs};

use anyhow::{Context, Error, Result, ensure};
use serde::Deserialize;
use sha2::{Digest, Sha256};

use super::name::Name;

/// Bits of the first byte.
const MULTICAST: u8 = 0x01;
const LOCALLY_ADMINISTERED: u8 = 0x02;

/// A unicast address.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
pub struct Mac([u8; 6]);

impl Mac {
    /// Two running servers on one host never share a run folder and a name, so their NICs can
    /// share a wire.
    pub(super) fn derive(run_folder: &Path, name: &Name) -> Result<Self> {
        let host = fs::read("/proc/sys/kernel/hostname").context("cannot read the host's name")?;
        let socket = run_folder.join(name.socket());
        let hash = Sha256::digest([&host, socket.as_os_str().as_bytes()].concat());
        Ok(Self([LOCALLY_ADMINISTERED, hash[0], hash[1], hash[2], hash[3], hash[4]]))
    }
}

impl TryFrom<String> for Mac {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        let parse_byte = |digits: &str| {
            let is_pair = digits.len() == 2 && digits.bytes().all(|c| c.is_ascii_hexdigit());
            u8::from_str_radix(digits, 16).ok().filter(|_| is_pair)
        };
        let bytes: Option<Vec<u8>> = text.split([':', '-']).map(parse_byte).collect();
        let bytes: [u8; 6] = bytes.and_then(|bytes| bytes.try_into().ok()).with_context(|| {
            format!("{text:?} is not a MAC address, such as \"02:00:00:00:00:01\"")
        })?;
        ensure!(bytes[0] & MULTICAST == 0, "{text} is a multicast address: its first byte is odd");
        ensure!(bytes != [0; 6], "a NIC's MAC address cannot be all zeros");
        Ok(Self(bytes))
    }
}

impl From<Mac> for [u8; 6] {
    fn from(mac: Mac) -> Self {
        mac.0
    }
}

impl fmt::Display for Mac {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0.map(|byte| format!("{byte:02x}")).join(":"))
    }
}
