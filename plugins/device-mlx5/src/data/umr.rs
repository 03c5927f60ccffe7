//! The UMR work entry, which edits a key. Registration, deregistration, fast registration, local
//! invalidation and window binding are all this one operation with different masks.

use std::borrow::Cow;

use firmware::checker::check_fields;
use firmware::error::{Error, WorkResult};
use firmware::table::Holds;
use firmware::{ensure, error};
use mlx5_layout::{mkc, mkey_mask, qpc, wqe_data_seg, wqe_umr_ctrl_seg as umr};
use wasmnic_plugin::device::Host;
use wasmnic_plugin::types::{Service, Status};

use crate::base::number::{KeyIndex, Qpn};
use crate::objects::bsf;
use crate::objects::key::Key;
use crate::objects::keys::Keys;
use crate::objects::plain::Pds;
use crate::objects::qp::Qp;
use crate::objects::secrets::Deks;
use crate::objects::translation::OCTOWORD;
use crate::ring::wqe::{self, Wqe};

fn refused(error: Error) -> Error<Status> {
    error.with_status(Status::BindFailed)
}

/// `wqe` is past its control segment, which has the key's `name`.
pub fn edit(
    (pds, deks): (&Pds, &Deks),
    keys: &mut Keys,
    host: &mut dyn Host,
    (qpn, qp): (Qpn, &Qp),
    name: u32,
    mut wqe: Wqe,
) -> WorkResult {
    let may = qp.service() != Service::Ethernet || qpc::RLKY.get(qp.context());
    ensure!(may, Status::LocalOperation, "its SQ was made without `reg_umr`");
    let control = wqe.take(umr::SIZE)?;
    let wanted = wqe.take(mkc::SIZE)?;

    let index = KeyIndex::of(name);
    let mut key = keys.current(host, index).map_err(refused)?;
    check_state(&key, control, qpn)?;
    // The driver's own UMR queue pair serves every protection domain.
    if qp.service() != Service::Local {
        check_owner(&key, name, control, qp)?;
    }
    let mask = umr::MKEY_MASK.of(control);
    check_fields(&[mkey_mask::LAYOUT], mask).map_err(refused)?;
    key.edit(mask, wanted);

    let mut holds = Holds::default();
    holds.add(pds, mkc::PD.get(key.context())).map_err(refused)?;
    let list = translations(keys, host, qpn, qp.service(), control, &mut wqe)?;
    let has_offset = umr::TRANSLATION_OFFSET_EN.get(control);
    let format_size = usize::from(umr::XLT_OFFSET.get(control)) * OCTOWORD;
    if format_size > 0 && !has_offset {
        ensure!(
            format_size <= key.format_room(),
            Status::BindFailed,
            "the key has no room for its BSF"
        );
        let stages = bsf::stages(deks, key.context(), wqe.take(format_size)?).map_err(refused)?;
        keys.set_stages(index, stages);
    }
    keys.replace(host, index, key, holds, offset(control), &list).map_err(refused)
}

fn check_state(key: &Key, control: &[u8], qpn: Qpn) -> WorkResult {
    use Status::BindFailed;
    ensure!(mkc::UMR_EN.get(key.context()), BindFailed, "the key does not allow it");
    if mkc::FREE.get(key.context()) {
        ensure!(!umr::FAIL_IF_FREE.get(control), BindFailed, "the key is free");
    } else {
        ensure!(!umr::FAIL_UNLESS_FREE.get(control), BindFailed, "the key is in use");
        let elsewhere = key.bound_to().is_some_and(|bound| bound != qpn.0);
        ensure!(!(umr::CHECK_QPN.get(control) && elsewhere), BindFailed, "another QP has the key");
    }
    Ok(())
}

fn check_owner(key: &Key, name: u32, control: &[u8], qp: &Qp) -> WorkResult {
    use Status::BindFailed;
    let same_pd = mkc::PD.get(key.context()) == qpc::PD.get(qp.context());
    let moves = mkey_mask::PD.get(umr::MKEY_MASK.of(control));
    ensure!(same_pd && !moves, BindFailed, "key {name:#x} belongs or would go to another PD");
    // Any other key holds bus addresses, which user space must not choose or uncover.
    let allowed = key.mode().is_indirect() || qpc::RLKY.get(qp.context());
    ensure!(allowed, BindFailed, "only the kernel may edit key {name:#x}");
    // A fast registration names a free key by the byte that it is about to get.
    let named = mkc::FREE.get(key.context()) || mkc::MKEY_7_0.get(key.context()) == name as u8;
    ensure!(named, BindFailed, "key {name:#x} is out of date");
    Ok(())
}

/// In octowords.
fn offset(control: &[u8]) -> u64 {
    if !umr::TRANSLATION_OFFSET_EN.get(control) {
        return 0;
    }
    u64::from(umr::XLT_OFFSET_47_16.get(control)) << umr::XLT_OFFSET.width()
        | u64::from(umr::XLT_OFFSET.get(control))
}

fn translations<'a>(
    keys: &Keys,
    host: &mut dyn Host,
    qpn: Qpn,
    service: Service,
    control: &[u8],
    wqe: &mut Wqe<'a>,
) -> WorkResult<Cow<'a, [u8]>> {
    let size = usize::from(umr::XLT_OCTOWORDS.get(control)) * OCTOWORD;
    if umr::INLINE.get(control) || size == 0 {
        return wqe.take(size).map(Cow::Borrowed);
    }
    let pointer = wqe.take(wqe_data_seg::SIZE)?;
    let (key, address) = (wqe_data_seg::LKEY.get(pointer), wqe_data_seg::ADDR.get(pointer));
    let length = wqe::pointer(pointer).length.min(size as u32);
    // Older drivers put their UMR queue pair in another PD than the key of its lists.
    let list = if service == Service::Local && keys.spans_the_bus(host, key) {
        host.read(address, length)
    } else {
        host.read_by_key(qpn.0, key, address, length)
    };
    list.map(Cow::Owned)
        .ok_or_else(|| error!(Status::LocalProtection, "key {key:#x} does not cover its list"))
}
