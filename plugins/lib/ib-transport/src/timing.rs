//! What the timer codes of a connection mean, in nanoseconds.

/// Nanoseconds that a packet which met an absent page waits for another try.
pub const PAGE_WAIT: u64 = 500_000;

const MICROSECOND: u64 = 1_000;
const ACK_TIMEOUT_UNIT: u64 = 4_096;
/// Both ends are software, which may be off the CPU for longer than a small code allows.
const SHORTEST_ACK_TIMEOUT: u64 = 1_000 * MICROSECOND;

/// The specification allows one to four times the nominal value. Repeated timeouts use up that
/// range, so that a slow peer is not given up before it must be.
pub fn ack_timeout(code: u8, timeouts_so_far: u8) -> Option<u64> {
    let nominal = (ACK_TIMEOUT_UNIT << code.min(31)).max(SHORTEST_ACK_TIMEOUT);
    (code != 0).then_some(nominal << timeouts_so_far.min(2))
}

/// From code 2 on the delays alternate between a power of two and one and a half times that, in
/// units of 10 us. Code 0 continues the series after 31.
pub fn rnr_delay(code: u8) -> u64 {
    let units = match if code == 0 { 32 } else { code.min(32) } {
        1 => 1,
        step => (2 + u64::from(step % 2)) << (step / 2 - 1),
    };
    units * 10 * MICROSECOND
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rnr_codes_give_the_delays_of_the_specification() {
        let microseconds = [1, 2, 3, 4, 5, 12, 17, 31, 0].map(|code| rnr_delay(code) / MICROSECOND);
        assert_eq!(microseconds, [10, 20, 30, 40, 60, 640, 3_840, 491_520, 655_360]);
    }

    #[test]
    fn the_ack_timeout_has_a_floor_and_backs_off_to_four_times() {
        assert_eq!(ack_timeout(0, 0), None);
        assert_eq!(ack_timeout(1, 0), Some(SHORTEST_ACK_TIMEOUT));
        assert_eq!([0, 1, 7].map(|n| ack_timeout(14, n).unwrap() / 67_108_864), [1, 2, 4]);
    }
}
