//! Where a port leads.

use std::fmt;
use std::net::SocketAddr;
use std::path::PathBuf;

use anyhow::{Error, Result, ensure};
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(try_from = "String")]
pub enum Address {
    /// Relative to the run folder, unless absolute.
    Unix(PathBuf),
    /// `HOST:PORT`, not yet looked up.
    Tcp(String),
}

impl TryFrom<String> for Address {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        // A bare port number or IP address is a slip, not the name of a file.
        let is_numeric = text.chars().all(|c| c.is_ascii_digit() || c == '.');
        if !is_numeric && (text.starts_with(['/', '.']) || !text.contains(':')) {
            return Ok(Self::Unix(text.into()));
        }
        let names_a_host = text.split_once(':').is_some_and(|(host, port)| {
            let is_host_char = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
            !host.is_empty() && host.chars().all(is_host_char) && port.parse::<u16>().is_ok()
        });
        ensure!(
            names_a_host || text.parse::<SocketAddr>().is_ok(),
            "{text:?} is neither a socket's path, such as \"wire.sock\", nor HOST:PORT, such as \
             \"127.0.0.1:5555\""
        );
        let port = text.rsplit(':').next().and_then(|port| port.parse::<u16>().ok());
        ensure!(port != Some(0), "{text:?} has port 0, which no peer could find");
        Ok(Self::Tcp(text))
    }
}

/// The name of a network interface of the host.
#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct Interface(String);

impl TryFrom<String> for Interface {
    type Error = Error;

    fn try_from(name: String) -> Result<Self> {
        // Linux would take `%` for a pattern, and choose a name itself.
        ensure!(
            (1..libc::IFNAMSIZ).contains(&name.len())
                && name.chars().all(|c| c.is_ascii_graphic() && !"/:%".contains(c)),
            "{name:?} is not an interface's name: up to {} characters, with no space, `/`, `:` or `%`",
            libc::IFNAMSIZ - 1
        );
        Ok(Self(name))
    }
}

impl fmt::Display for Interface {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}
