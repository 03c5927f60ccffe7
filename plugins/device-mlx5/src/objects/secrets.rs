//! The secrets of ciphers, and the logins that let a driver give them wrapped.

use aes_kw::{IV_LEN, KeyInit, KwAes128};
use firmware::error;
use firmware::error::{Refusal::*, Result};
use firmware::table::Table;

use crate::base::number::{Dek, Login, Pd};

pub type Deks = Table<Dek, Secret>;
pub type Logins = Table<Login, ()>;

pub const WRAPPING_BYTES: usize = IV_LEN;

pub struct Secret {
    pub pd: Pd,
    pub keys: Vec<u8>,
    /// A key that uses it must show this.
    pub tag: Option<u64>,
}

/// A card has its import key and its credential from the factory. Here both are the bytes from 0 up.
fn counted<const N: usize>() -> [u8; N] {
    std::array::from_fn(|position| position as u8)
}

pub fn credential() -> [u8; 40] {
    counted()
}

pub fn unwrap(wrapped: &[u8]) -> Result<Vec<u8>> {
    let (import_key, mut plain) = (KwAes128::new(&counted::<16>().into()), wrapped.to_vec());
    let plain = import_key.unwrap_key(wrapped, &mut plain);
    plain.map(Vec::from).map_err(|_| error!(BadParameter, "it is not wrapped with the import key"))
}
