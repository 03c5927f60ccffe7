//! What keys with signatures or encryption need beside them.

use firmware::error::{Refusal::*, Result};
use firmware::table::{AnyTable, Holds, Kept};
use firmware::{bail, ensure};
use mlx5_layout::{
    create_crypto_login_in, create_encryption_key_in, create_psv_in, create_psv_out,
};
use wasmnic_plugin::device::Host;

use crate::base::command::Command;
use crate::base::config::{Config, Feature};
use crate::objects::plain::{Pds, Psvs};
use crate::objects::secrets::{self, Deks, Logins, Secret, WRAPPING_BYTES};

pub fn create_psvs(
    config: &Config,
    pds: &Pds,
    psvs: &mut Psvs,
    _: &mut dyn Host,
    command: &mut Command,
) -> Result {
    config.require(Feature::Signatures)?;
    let (places, _) = create_psv_out::INDEXES.of_mut(&mut command.output).as_chunks_mut();
    let count = create_psv_in::NUM_PSV.get(&command.input).into();
    ensure!((1..=places.len()).contains(&count), BadParameter, "{count} PSVs");
    let mut made = Vec::new();
    let outcome = places[..count].iter_mut().try_for_each(|place| {
        let mut holds = Holds::default();
        holds.add(pds, create_psv_in::PD.get(&command.input))?;
        let psv = psvs.insert((), Kept::new(holds, &[]))?;
        *place = psv.0.to_be_bytes();
        made.push(psv);
        Ok(())
    });
    outcome.inspect_err(|_| made.into_iter().for_each(|psv| _ = psvs.remove(psv)))
}

pub fn log_in(
    config: &Config,
    logins: &mut Logins,
    _: &mut dyn Host,
    command: &mut Command,
) -> Result {
    config.require(Feature::Crypto)?;
    ensure!(config.wrapped_keys, BadSystemState, "the device takes its keys in plain");
    let credential = secrets::unwrap(create_crypto_login_in::CREDENTIAL.of(&command.input))?;
    ensure!(credential == secrets::credential(), BadParameter, "the credential is wrong");
    command.created(logins.insert((), Kept::default())?);
    Ok(())
}

/// A login stays valid, and the answer says so with zeros.
pub fn query_login(logins: &Logins, _: &mut dyn Host, command: &mut Command) -> Result {
    logins.get(command.object()).copied()
}

pub fn create_dek(
    config: &Config,
    pds: &Pds,
    logins: &Logins,
    deks: &mut Deks,
    _: &mut dyn Host,
    command: &mut Command,
) -> Result {
    use create_encryption_key_in::*;
    const AES_XTS: u8 = 3;
    config.require(Feature::Crypto)?;
    let input = &command.input;
    let key_bytes = match (KEY_PURPOSE.get(input), KEY_SIZE.get(input)) {
        (AES_XTS, size @ (0 | 1)) => 32 << size,
        (purpose, size) => {
            bail!(BadParameter, "purpose {purpose} with size {size} is not supported")
        }
    };
    let length = key_bytes + usize::from(HAS_KEYTAG.get(input)) * size_of::<u64>();
    let mut keys = KEY.of(input)[..length].to_vec();
    if config.wrapped_keys {
        let is_own = |login| logins.owner_of(login) == Some(command.uid().into());
        ensure!(logins.numbers().any(is_own), BadSystemState, "the context has not logged in");
        keys = secrets::unwrap(&KEY.of(input)[..length + WRAPPING_BYTES])?;
    }
    let tag = keys.split_off(key_bytes).try_into().ok().map(u64::from_be_bytes);
    let pd = command.holds.add(pds, PD.get(input))?;
    let kept = Kept::new(std::mem::take(&mut command.holds), &input[..KEY.byte_offset()])
        .with_heap(length);
    command.created(deks.insert(Secret { pd, keys, tag }, kept)?);
    Ok(())
}

/// It gives all but the secret.
pub fn query_dek(deks: &Deks, _: &mut dyn Host, command: &mut Command) -> Result {
    use create_encryption_key_in::*;
    let (kept, output) = (deks.context(command.object())?, &mut command.output);
    KEY_SIZE.copy(kept, output);
    HAS_KEYTAG.copy(kept, output);
    KEY_PURPOSE.copy(kept, output);
    PD.copy(kept, output);
    OPAQUE.copy(kept, output);
    Ok(())
}
