//! AES-XTS on one data unit.

use aes::cipher::KeyInit;
use aes::{Aes128, Aes256};
use xts_mode::{Xts128, get_tweak_default};

use crate::wit::conversions;

const BLOCK: usize = 16;

enum Keys {
    Short(Box<Xts128<Aes128>>),
    Long(Box<Xts128<Aes256>>),
}

pub struct Cipher {
    keys: Keys,
    first_tweak: u128,
    pub unit_bytes: usize,
    pub encrypts_wire: bool,
}

impl Cipher {
    pub const HEAP_BYTES: usize = size_of::<Xts128<Aes256>>();

    pub fn new(given: &conversions::Cipher) -> Option<Self> {
        let (first, second) = given.secret.split_at(given.secret.len() / 2);
        macro_rules! pair {
            ($aes:ty) => {
                Xts128::new(
                    <$aes>::new_from_slice(first).ok()?,
                    <$aes>::new_from_slice(second).ok()?,
                )
            };
        }
        let keys = match first.len() {
            BLOCK => Keys::Short(pair!(Aes128).into()),
            _ => Keys::Long(pair!(Aes256).into()),
        };
        let first_tweak = u128::from(given.tweak.0) << u64::BITS | u128::from(given.tweak.1);
        let (unit_bytes, encrypts_wire) = (given.unit_bytes.into(), given.encrypts_wire);
        (unit_bytes >= BLOCK).then_some(Self { keys, first_tweak, unit_bytes, encrypts_wire })
    }

    pub fn run(&self, index: u64, unit: &mut [u8], encrypts: bool) {
        let tweak = get_tweak_default(self.first_tweak.wrapping_add(index.into()));
        match (&self.keys, encrypts) {
            (Keys::Short(keys), true) => keys.encrypt_sector(unit, tweak),
            (Keys::Short(keys), false) => keys.decrypt_sector(unit, tweak),
            (Keys::Long(keys), true) => keys.encrypt_sector(unit, tweak),
            (Keys::Long(keys), false) => keys.decrypt_sector(unit, tweak),
        }
    }

    /// Each block stands by itself, but for a short last one and the one before that.
    pub fn settled(&self, bytes: usize) -> usize {
        let entangled = usize::from(!self.unit_bytes.is_multiple_of(BLOCK));
        (bytes / BLOCK).min(self.unit_bytes / BLOCK - entangled) * BLOCK
    }
}
