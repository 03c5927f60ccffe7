//! QEMU's arguments for attaching NICs.

use std::io::{self, IsTerminal};
use std::str::FromStr;

use anyhow::{Context, Error, Result, ensure};

use crate::config::Name;
use crate::files::RunFolder;

/// Root ports must differ in chassis or slot. People number their own from 0 or 1.
const CHASSIS: u8 = 250;
/// QEMU aborts in `device_del` of a vfio-user device that has MSI-X. With this it refuses instead.
const FIXED: &str = "hotplug=off";

/// QEMU would migrate or snapshot the guest without its NICs, and report success. It refuses both
/// for a device that shares memory with a peer. The address is one that nothing else gets on q35.
const MIGRATION_BLOCKER: [(&str, &str); 2] = [
    ("-object", "memory-backend-ram,id=wasmnic-no-migration,size=64K"),
    ("-device", "ivshmem-plain,memdev=wasmnic-no-migration,addr=1f.7"),
];

/// An amount of RAM in QEMU's notation.
#[derive(Clone)]
pub struct MemorySize(String);

impl FromStr for MemorySize {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let number = text.strip_suffix(['M', 'G', 'T', 'm', 'g', 't']);
        ensure!(
            number.and_then(|number| number.parse::<u32>().ok()).is_some_and(|number| number > 0),
            "expected a whole number and a unit, such as 512M or 4G"
        );
        Ok(Self(text.to_owned()))
    }
}

/// No word holds a space or a wildcard, so each survives an unquoted `$(...)`.
/// What a terminal shows gets pasted into a shell; `$(...)` would keep the quotes.
pub fn line(nics: &[Name], folder: &RunFolder, memory: &MemorySize) -> Result<String> {
    let words = words(nics, folder, memory)?;
    let line = match io::stdout().is_terminal() {
        true => shlex::try_join(words.iter().map(String::as_str))?,
        false => words.join(" "),
    };
    Ok(line + "\n")
}

fn words(nics: &[Name], folder: &RunFolder, memory: &MemorySize) -> Result<Vec<String>> {
    let mut options = vec![
        ("-machine", "q35,memory-backend=wasmnic-ram".to_owned()),
        ("-object", format!("memory-backend-memfd,id=wasmnic-ram,size={},share=on", memory.0)),
    ];
    for (slot, nic) in nics.iter().enumerate() {
        ensure!(!nics[..slot].contains(nic), "`{nic}` is named twice");
        folder.check_fits(&nic.socket())?;
        let path = folder.join(&nic.socket());
        let path = path.to_str().context("QEMU takes only socket paths that are UTF-8")?;
        let socket = format!(r#"{{"type":"unix","path":"{}"}}"#, escape(path));
        let bus = format!("wasmnic-port{slot}");
        options.extend([
            ("-device", format!("pcie-root-port,id={bus},chassis={CHASSIS},slot={slot},{FIXED}")),
            ("-device", format!(r#"{{"driver":"vfio-user-pci","bus":"{bus}","socket":{socket}}}"#)),
        ]);
    }
    options.extend(MIGRATION_BLOCKER.map(|(option, value)| (option, value.to_owned())));
    Ok(options.into_iter().flat_map(|(option, value)| [option.to_owned(), value]).collect())
}

/// The inside of a JSON string, with nothing left in it that a shell would act on.
fn escape(text: &str) -> String {
    let is_plain = |c: char| !c.is_ascii() || c.is_ascii_alphanumeric() || "/._-".contains(c);
    text.chars()
        .map(|c| if is_plain(c) { c.to_string() } else { format!("\\u{:04x}", u32::from(c)) })
        .collect()
}
