//! Turns a key's byte stream format into the emulator's stages.

use firmware::checker::check_fields;
use firmware::error::{Refusal::*, Result};
use firmware::{bail, ensure};
use mlx5_layout::{bsf, bsf_inl, crypto_bsf, mkc};
use wasmnic_plugin::device::conversions::{Cipher, Escape, Guard, Signature, Signatures, Stage};

use super::secrets::Deks;

/// It has a part about signatures, or one about encryption, or both.
pub fn stages(deks: &Deks, key: &[u8], format: &[u8]) -> Result<Vec<Stage>> {
    let (parts, rest) = format.as_chunks::<{ bsf::SIZE }>();
    let is_crypto = |part: &[u8; _]| bsf::IS_CRYPTO.get(part);
    let (signatures, cipher) = match (parts, rest) {
        ([only], []) if is_crypto(only) => (None, Some(only)),
        ([only], []) => (Some(only), None),
        ([first, second], []) if crypto_bsf::IS_CRYPTO.get(second) => (Some(first), Some(second)),
        _ => bail!(BadParameter, "a BSF of {} bytes", format.len()),
    };
    let mut stages = signatures.map_or(Ok(Vec::new()), |it| signature_stages(it))?;
    if let Some(part) = cipher {
        let (encrypts_wire, is_at_wire) = match crypto_bsf::ENC_ORDER.get(part) {
            0 => (true, true),
            1 => (false, false),
            2 => (true, false),
            3 => (false, true),
            other => bail!(BadParameter, "order {other} of encryption is unknown"),
        };
        let stage = Stage::Cipher(self::cipher(deks, key, part, encrypts_wire)?);
        stages.insert(if is_at_wire { stages.len() } else { 0 }, stage);
    }
    Ok(stages)
}

fn block_bytes(selector: u8) -> Result<u16> {
    Ok(match selector {
        1 => 512,
        2 => 520,
        3 => 4096,
        4 => 4160,
        6 => 4048,
        other => bail!(BadParameter, "block size {other} is not supported"),
    })
}

fn signature_stages(part: &[u8]) -> Result<Vec<Stage>> {
    check_fields(&[bsf::LAYOUT], part)?;
    let memory = signature(bsf::M_BFS.get(part), bsf::M_INL.of(part))?;
    let wire = signature(bsf::W_BFS.get(part), bsf::W_INL.of(part))?;
    let stage = |selector, memory, wire, copied| {
        let (block_bytes, checked) = (block_bytes(selector)?, bsf::CHECK_BYTE_MASK.get(part));
        Ok(Stage::Signatures(Signatures { block_bytes, memory, wire, checked, copied }))
    };
    let (of_memory, of_wire) = (bsf::MEM.get(part), bsf::WIRE.get(part));
    if bsf::SBS.get(part) {
        return Ok(vec![stage(of_memory, memory, wire, of_wire)?]);
    }
    let stages = [
        memory.map(|_| stage(of_memory, memory, None, 0)),
        wire.map(|_| stage(of_wire, None, wire, 0)),
    ];
    stages.into_iter().flatten().collect()
}

fn signature(block_format: u8, inline: &[u8]) -> Result<Option<Signature>> {
    const SEED_OF_ZEROS: u8 = 1;
    let t10_guard = bsf_inl::VALID.get(inline).then(|| bsf_inl::SIG_TYPE.get(inline));
    let guard = match (t10_guard, block_format & !SEED_OF_ZEROS) {
        (None, 0) => return Ok(None),
        (Some(1), 0) => Guard::T10Crc,
        (Some(2), 0) => Guard::IpChecksum,
        (None, 0x22) => Guard::Crc32,
        (None, 0x42) => Guard::Crc32c,
        _ => bail!(
            BadParameter,
            "signature {block_format:#x} with guard {t10_guard:?} is not supported"
        ),
    };
    Ok(Some(Signature {
        guard,
        starts_with_ones: t10_guard
            .map_or(block_format & SEED_OF_ZEROS == 0, |_| bsf_inl::SEED.get(inline)),
        application: bsf_inl::DIF_APPTAG.get(inline),
        application_mask: bsf_inl::DIF_APP_BITMASK_CHECK.get(inline),
        reference: bsf_inl::DIF_REFTAG.get(inline),
        counts: bsf_inl::INC_REFTAG.get(inline),
        escape: match (bsf_inl::APPREF_ESCAPE.get(inline), bsf_inl::APPTAG_ESCAPE.get(inline)) {
            (true, _) => Escape::Both,
            (_, true) => Escape::Application,
            _ => Escape::Never,
        },
    }))
}

fn cipher(deks: &Deks, key: &[u8], part: &[u8], encrypts_wire: bool) -> Result<Cipher> {
    check_fields(&[crypto_bsf::LAYOUT], part)?;
    ensure!(mkc::CRYPTO_EN.get(key) != 0, BadParameter, "the key was not made for encryption");
    let secret = deks.get(crypto_bsf::DEK.get(part).into())?;
    ensure!(secret.pd.0 == mkc::PD.get(key), BadResource, "its DEK belongs to another PD");
    let has_tag = secret.tag.is_none_or(|tag| tag == crypto_bsf::KEYTAG.get(part));
    ensure!(has_tag, BadParameter, "its DEK has another keytag");
    Ok(Cipher {
        unit_bytes: block_bytes(crypto_bsf::BS_POINTER.get(part))?,
        secret: secret.keys.clone(),
        tweak: (crypto_bsf::TWEAK_HIGH.get(part), crypto_bsf::TWEAK_LOW.get(part)),
        encrypts_wire,
    })
}
