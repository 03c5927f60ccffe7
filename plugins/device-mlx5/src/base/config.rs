//! Who the device says it is, and what it offers: the plugin's parameters.

use firmware::ensure;
use firmware::error::{Refusal, Result as Answer};
use wasmnic_plugin::Parameters;
use wasmnic_plugin::device::eswitch;
use wasmnic_plugin::types::{Boot, MacAddress};

use super::family::{Family, Identity};
use super::limits;

pub const IEEE_VENDOR_ID: u32 = 0x02c9;
/// Its successor has no InfiniBand.
pub const CONNECTX_6: u16 = 0x101b;
pub const BOARD_ID: &[u8; 16] = b"WASMNIC000000001";

/// What the parameter `disable` can switch off.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Feature {
    Atomics,
    Xrc,
    Uc,
    Dc,
    IndirectKeys,
    Odp,
    Devx,
    DeviceMemory,
    HugeKeyPages,
    CqResize,
    Signatures,
    Crypto,
    TagMatching,
}

const FEATURES: &[(&str, Feature)] = &[
    ("atomics", Feature::Atomics),
    ("xrc", Feature::Xrc),
    ("uc", Feature::Uc),
    ("dc", Feature::Dc),
    ("indirect-keys", Feature::IndirectKeys),
    ("odp", Feature::Odp),
    ("devx", Feature::Devx),
    ("device-memory", Feature::DeviceMemory),
    ("huge-key-pages", Feature::HugeKeyPages),
    ("cq-resize", Feature::CqResize),
    ("signatures", Feature::Signatures),
    ("crypto", Feature::Crypto),
    ("tag-matching", Feature::TagMatching),
];

#[derive(Clone, Copy)]
pub struct LinkMode {
    pub gbps: u16,
    /// Its bit in the PTYS register.
    pub bit: u8,
}

/// Over copper, slowest first.
const LINK_MODES: [(&str, LinkMode); 5] = [
    ("10", LinkMode { gbps: 10, bit: 12 }),
    ("25", LinkMode { gbps: 25, bit: 27 }),
    ("40", LinkMode { gbps: 40, bit: 6 }),
    ("50", LinkMode { gbps: 50, bit: 30 }),
    ("100", LinkMode { gbps: 100, bit: 20 }),
];

#[derive(Clone, Copy)]
pub struct Config {
    pub mac: MacAddress,
    pub guid: u64,
    /// Major, minor and subminor.
    pub firmware_version: [u16; 3],
    pub is_infiniband: bool,
    pub bits_per_second: u64,
    pub link: LinkMode,
    pub family: Family,
    pub blueflame: bool,
    pub wrapped_keys: bool,
    pub log_qps: u8,
    pub log_cqs: u8,
    pub log_keys: u8,
    pub log_pds: u8,
    pub log_read_depth: u8,
    /// A bit for each `Feature`.
    disabled: u32,
}

impl Config {
    pub fn new(boot: &Boot, family: eswitch::Family, is_infiniband: bool) -> Result<Self, String> {
        let is_enough =
            |mode: &LinkMode| u64::from(mode.gbps) * 1_000_000_000 >= boot.bits_per_second;
        let [slower @ .., fastest] = LINK_MODES.map(|(_, mode)| mode);
        let link = slower.into_iter().find(is_enough).unwrap_or(fastest);
        boot.read_parameters(|given| {
            let (family, link) = match is_infiniband {
                true => (Family { identity: Identity::PhysicalFunction, ..Family::ALONE }, link),
                false => (
                    Family::new(given, family)?,
                    given.choice("link_gbps", &LINK_MODES)?.unwrap_or(link),
                ),
            };
            let is_own = |_: &u64| family.identity != Identity::Subfunction;
            let mac = given.parse_with("mac", |text| hex_bytes(text, 6))?.filter(is_own);
            let guid = given.parse_with("guid", |text| hex_bytes(text, 8))?.filter(is_own);
            let mac = mac.unwrap_or(boot.mac);
            let disabled = given.choices("disable", FEATURES)?.unwrap_or_default();
            Ok(Self {
                mac,
                guid: guid.unwrap_or(eui64(mac)),
                firmware_version: given.parse_with("firmware_version", version)?.unwrap_or([
                    if is_infiniband { 20 } else { 22 },
                    40,
                    1000,
                ]),
                is_infiniband,
                bits_per_second: boot.bits_per_second,
                link,
                family,
                blueflame: given.get("blueflame")?.unwrap_or(false),
                wrapped_keys: given.get("wrapped_keys")?.unwrap_or(false),
                log_qps: log_limit(given, "max_qps", 6, limits::LOG_QPS)?,
                log_cqs: log_limit(given, "max_cqs", 6, limits::LOG_CQS)?,
                log_keys: log_limit(given, "max_keys", 6, limits::LOG_KEYS)?,
                log_pds: log_limit(given, "max_pds", 3, limits::LOG_PDS)?,
                log_read_depth: log_limit(given, "max_read_depth", 0, limits::LOG_READ_DEPTH)?,
                disabled: disabled.into_iter().fold(0, |all, feature| all | 1 << feature as u32),
            })
        })
    }

    pub fn has(&self, feature: Feature) -> bool {
        let is_possible = match feature {
            Feature::Signatures | Feature::Crypto => self.has(Feature::IndirectKeys),
            // libmlx5 connects its queue's own QP by LID, which Linux refuses on RoCE.
            Feature::TagMatching => self.is_infiniband,
            _ => true,
        };
        is_possible && self.disabled & 1 << feature as u32 == 0
    }

    /// Without XRC there are only the two that Linux takes for itself.
    pub fn log_xrc_domains(&self) -> u8 {
        if self.has(Feature::Xrc) { limits::LOG_DOMAINS } else { 1 }
    }

    pub fn require(&self, feature: Feature) -> Answer {
        ensure!(self.has(feature), Refusal::BadParameter, "the config disables {feature:?}");
        Ok(())
    }
}

fn log_limit(
    given: &mut Parameters,
    name: &'static str,
    least: u8,
    most: u8,
) -> Result<u8, String> {
    let parse = |text: &str| {
        let log = (least..=most).find(|log| text.parse() == Ok(1u32 << log));
        log.ok_or_else(|| format!("expected a power of two from {} to {}", 1 << least, 1 << most))
    };
    Ok(given.parse_with(name, parse)?.unwrap_or(most))
}

/// As in `02:00:00:00:00:01` or `0002:c903:0000:0001`.
fn hex_bytes(text: &str, bytes: usize) -> Result<u64, String> {
    let digits = text.replace([':', '-'], "");
    let number = u64::from_str_radix(&digits, 16).ok().filter(|_| digits.len() == 2 * bytes);
    number.ok_or_else(|| format!("expected {bytes} bytes in hexadecimal"))
}

fn version(text: &str) -> Result<[u16; 3], &'static str> {
    let parts: Option<Vec<u16>> = text.split('.').map(|part| part.parse().ok()).collect();
    let parts = parts.and_then(|parts| <[u16; 3]>::try_from(parts).ok());
    parts.filter(|&[major, minor, _]| major.max(minor) < 256).ok_or("expected one like 22.40.1000")
}

pub fn eui64(mac: MacAddress) -> u64 {
    let [_, _, a, b, c, d, e, f] = mac.to_be_bytes();
    u64::from_be_bytes([a, b, c, 0xff, 0xfe, d, e, f])
}
