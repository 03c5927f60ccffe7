//! The statuses of a command that failed.

use firmware::error::Refusal;

pub fn of(refusal: Refusal) -> u8 {
    match refusal {
        Refusal::BadOpcode => 0x02,
        Refusal::BadParameter => 0x03,
        Refusal::BadSystemState => 0x04,
        Refusal::BadResource => 0x05,
        Refusal::Busy => 0x06,
        Refusal::LimitExceeded => 0x08,
        Refusal::BadResourceState => 0x09,
        Refusal::NoResources => 0x0f,
        Refusal::BadQpState => 0x10,
        Refusal::BadInputLength => 0x50,
        Refusal::BadOutputLength => 0x51,
    }
}

/// What a fault rule may ask for.
pub const NAMED: &[(&str, u8)] = &[
    ("internal-error", 0x01),
    ("bad-opcode", 0x02),
    ("bad-parameter", 0x03),
    ("bad-system-state", 0x04),
    ("bad-resource", 0x05),
    ("busy", 0x06),
    ("limit-exceeded", 0x08),
    ("bad-resource-state", 0x09),
    ("bad-index", 0x0a),
    ("no-resources", 0x0f),
    ("bad-qp-state", 0x10),
    ("bad-packet", 0x30),
    ("bad-size", 0x40),
    ("bad-input-length", 0x50),
    ("bad-output-length", 0x51),
];
