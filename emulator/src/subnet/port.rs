//! A port's PortInfo: its link, and if it is a node's own port, its addresses.

use std::mem;

use wasmnic_spec::infiniband::FIRST_MULTICAST_LID;
use wasmnic_spec::management::port_info::{self, *};

use super::datagram::Refusal;

const FOUR_LANES: u8 = 2;
const LARGEST_MTU: u8 = 5;
const ONE_DATA_LANE: u8 = 1;

const POLLING: u8 = 2;
const DISABLED: u8 = 3;
const LINK_UP: u8 = 5;

/// From SDR to EDR: the Gb/s of four lanes, and the bits for the speed and the extended speed.
const SPEEDS: [(u64, u8, u8); 5] = [(10, 1, 0), (20, 2, 0), (40, 4, 0), (56, 4, 1), (100, 4, 2)];

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum State {
    Down = 1,
    Initialized,
    Armed,
    Active,
}

pub struct Port {
    /// But for the two states.
    pub info: [u8; port_info::SIZE],
    state: State,
    is_disabled: bool,
    must_retrain: bool,
}

impl Port {
    pub fn new(bits_per_second: u64) -> Self {
        let [slower @ .., fastest] = SPEEDS;
        let is_enough = |&(gbps, ..): &(u64, u8, u8)| gbps * 1_000_000_000 >= bits_per_second;
        let (_, speed, extended) = slower.into_iter().find(is_enough).unwrap_or(fastest);
        let up_to = |bit: u8| (2 * bit).saturating_sub(1);
        let info = &mut [0; port_info::SIZE];
        WIDTH_SUPPORTED.set(info, FOUR_LANES | 1);
        WIDTH_ENABLED.set(info, FOUR_LANES | 1);
        WIDTH_ACTIVE.set(info, FOUR_LANES);
        SPEED_SUPPORTED.set(info, up_to(speed));
        SPEED_ENABLED.set(info, up_to(speed));
        SPEED_ACTIVE.set(info, speed);
        EXTENDED_SPEED_SUPPORTED.set(info, up_to(extended));
        EXTENDED_SPEED_ENABLED.set(info, up_to(extended));
        EXTENDED_SPEED_ACTIVE.set(info, extended);
        DOWN_DEFAULT.set(info, POLLING);
        MTU_CAP.set(info, LARGEST_MTU);
        NEIGHBOUR_MTU.set(info, LARGEST_MTU);
        LANE_CAP.set(info, ONE_DATA_LANE);
        OPERATIONAL_LANES.set(info, ONE_DATA_LANE);
        Self { info: *info, state: State::Down, is_disabled: false, must_retrain: false }
    }

    /// A switch's own has no link that could be down.
    pub fn always_active(bits_per_second: u64) -> Self {
        Self { state: State::Active, ..Self::new(bits_per_second) }
    }

    #[inline(always)]
    pub fn state(&self) -> State {
        self.state
    }

    pub fn is_disabled(&self) -> bool {
        self.is_disabled
    }

    /// Whether a manager has asked for the link to go down, and come up again if it may.
    pub fn take_retraining(&mut self) -> bool {
        mem::take(&mut self.must_retrain)
    }

    pub fn follow_link(&mut self, is_up: bool) {
        self.state = if is_up { State::Initialized } else { State::Down };
    }

    #[inline(always)]
    pub fn has_lid(&self, lid: u16) -> bool {
        (LID.get(&self.info) ^ lid) >> LMC.get(&self.info) == 0
    }

    #[inline(always)]
    pub fn takes(&self, is_for_management: bool) -> bool {
        self.state >= if is_for_management { State::Initialized } else { State::Armed }
    }

    #[inline(always)]
    pub fn sends(&self, is_for_management: bool) -> bool {
        self.state >= if is_for_management { State::Initialized } else { State::Active }
    }

    pub fn read(&self, answer: &mut [u8]) {
        answer.copy_from_slice(&self.info);
        let while_down = if self.is_disabled { DISABLED } else { POLLING };
        STATE.set(answer, self.state as u8);
        PHYSICAL_STATE.set(answer, if self.state == State::Down { while_down } else { LINK_UP });
    }

    /// It changes nothing unless all is well.
    pub fn write_link(&mut self, given: &[u8]) -> Result<(), Refusal> {
        let state = match (STATE.get(given), self.state) {
            (0 | 1, state) => state,
            (3, State::Initialized | State::Armed) => State::Armed,
            (4, State::Armed | State::Active) => State::Active,
            _ => return Err(Refusal::Value),
        };
        let physical = PHYSICAL_STATE.get(given);
        let is_valid = matches!(physical, 0 | POLLING | DISABLED)
            && (1..=LARGEST_MTU).contains(&NEIGHBOUR_MTU.get(given))
            && OPERATIONAL_LANES.get(given) <= ONE_DATA_LANE;
        is_valid.then_some(()).ok_or(Refusal::Value)?;

        self.state = state;
        self.must_retrain |= physical != 0 || STATE.get(given) == State::Down as u8;
        self.is_disabled = physical == DISABLED || (self.is_disabled && physical == 0);
        let info = &mut self.info;
        // Zero leaves such a field as it is, and all ones asks for all that is supported.
        macro_rules! enable {
            ($($enabled:ident of $supported:ident),*) => {$(
                if $enabled.get(given) != 0 {
                    let enabled = $enabled.get(given) & $supported.get(info);
                    $enabled.set(info, enabled);
                }
            )*};
        }
        enable!(WIDTH_ENABLED of WIDTH_SUPPORTED, SPEED_ENABLED of SPEED_SUPPORTED);
        enable!(EXTENDED_SPEED_ENABLED of EXTENDED_SPEED_SUPPORTED);
        NEIGHBOUR_MTU.copy(given, info);
        STALL_COUNT.copy(given, info);
        QUEUE_LIFE.copy(given, info);
        ERROR_THRESHOLDS.copy(given, info);
        Ok(())
    }

    pub fn check_addresses(given: &[u8]) -> Result<(), Refusal> {
        let is_valid = LID.get(given).max(SM_LID.get(given)) < FIRST_MULTICAST_LID
            && LID.get(given).trailing_zeros() >= LMC.get(given).into();
        is_valid.then_some(()).ok_or(Refusal::Value)
    }

    pub fn write_addresses(&mut self, given: &[u8]) {
        macro_rules! copy {
            ($($field:ident),*) => { $($field.copy(given, &mut self.info);)* };
        }
        copy!(M_KEY, M_KEY_LEASE, M_KEY_PROTECTION, GID_PREFIX, LID, LMC);
        copy!(SM_LID, SM_SERVICE_LEVEL, SUBNET_TIMEOUT);
        // A manager sends back the counts that it has read, or zeros to clear them.
        macro_rules! clear {
            ($($field:ident),*) => {$(
                if $field.get(given) == 0 {
                    $field.set(&mut self.info, 0);
                }
            )*};
        }
        clear!(M_KEY_VIOLATIONS, P_KEY_VIOLATIONS, Q_KEY_VIOLATIONS);
    }
}
