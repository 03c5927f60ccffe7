//! Keys with signatures and ciphers, and rates, under traffic. Each call is one step.

use mlx5_layout::*;

use super::input::Input;
use super::rig::{DYNAMIC, REGION_SIZE, RELIABLE, Rig, UNRELIABLE};
use super::stage::{Scene, Stage};
use crate::driver::Driver;
use crate::key::Piece;
use crate::opcode::*;
use crate::work::Work;

const BLOCK_SIZES: [u8; 5] = [1, 2, 3, 4, 6];

pub fn scene(stage: &Stage) -> Scene {
    Rig::scene(stage, abuse, true)
}

fn abuse(rig: &mut Rig, input: &mut Input) {
    let at = input.below(2);
    match input.below(8) {
        0 | 1 => convert(rig, at, input),
        2 => pace(rig, at, input),
        3 => super::traffic::abuse_frames(rig, input),
        _ => transfer(rig, at, input),
    }
}

/// Makes a key, or takes one that may be in use, and gives it a new format.
fn convert(rig: &mut Rig, at: usize, input: &mut Input) {
    let (end, keys) = (&mut rig.ends[at], &mut rig.converting_keys[at]);
    let (start, length) = (input.pick(&[0, 3]), input.pick(&[REGION_SIZE - 3, 512, 520, 4999, 7]));
    let mut context = end.driver.key_context(0, length as u64, 0);
    mkc::ACCESS_MODE_1_0.set(&mut context, 2);
    mkc::BSF_EN.set(&mut context, true);
    mkc::BSF_OCTWORD_SIZE.set(&mut context, 8);
    mkc::CRYPTO_EN.set(&mut context, 1);
    let list = end.region.piece(REGION_SIZE - length - start, length).segment();
    if keys.is_empty() || input.any() {
        keys.push(end.driver.create_key(&context, &list).unwrap());
    }

    let mut format = match input.below(3) {
        0 => signatures(input).to_vec(),
        1 => cipher(&end.driver, input).to_vec(),
        _ => [signatures(input), cipher(&end.driver, input)].concat(),
    };
    if input.below(8) == 7 {
        input.spoil(&mut format, &[]);
    }
    let mut mask = [0; 8];
    mkey_mask::LEN.set(&mut mask, true);
    let mut work = Work::edit_key(input.pick(keys), mask, &context, &list);
    let control = &mut work.bytes_mut()[wqe_ctrl_seg::SIZE..];
    wqe_umr_ctrl_seg::XLT_OFFSET.set(control, format.len() as u16 / 16);
    work.segment(format.len()).copy_from_slice(&format);
    end.qps[RELIABLE].send(work);
    rig.run(input);
}

fn signatures(input: &mut Input) -> [u8; bsf::SIZE] {
    let (mut format, is_same) = ([0; bsf::SIZE], input.any());
    bsf::SBS.set(&mut format, is_same);
    bsf::CHECK_BYTE_MASK.set(&mut format, input.any());
    bsf::MEM.set(&mut format, input.pick(&BLOCK_SIZES));
    bsf::WIRE.set(&mut format, if is_same { input.any() } else { input.pick(&BLOCK_SIZES) });
    for is_wire in [false, true] {
        let (crc, t10_guard) = input.pick(&[(0, 1), (0, 2), (0, 0), (0x22, 0), (0x43, 0)]);
        if is_wire {
            bsf::W_BFS.set(&mut format, crc)
        } else {
            bsf::M_BFS.set(&mut format, crc)
        }
        let tags =
            if is_wire { bsf::W_INL.of_mut(&mut format) } else { bsf::M_INL.of_mut(&mut format) };
        bsf_inl::VALID.set(tags, t10_guard != 0);
        bsf_inl::SIG_TYPE.set(tags, t10_guard);
        bsf_inl::DIF_REFTAG.set(tags, input.pick(&[0, u32::MAX]));
        bsf_inl::INC_REFTAG.set(tags, input.any());
    }
    format
}

fn cipher(driver: &Driver, input: &mut Input) -> [u8; crypto_bsf::SIZE] {
    const DEK: u16 = 0xc;
    const AES_XTS: u8 = 3;
    let secret = driver.make(CREATE_GENERAL_OBJECT, create_encryption_key_in::SIZE, |it| {
        command_in::OP_MOD.set(it, DEK);
        create_encryption_key_in::KEY_SIZE.set(it, input.below(2) as u8);
        create_encryption_key_in::KEY_PURPOSE.set(it, AES_XTS);
        create_encryption_key_in::PD.set(it, driver.pd());
    });
    let mut format = [0; crypto_bsf::SIZE];
    crypto_bsf::IS_CRYPTO.set(&mut format, true);
    crypto_bsf::ENC_ORDER.set(&mut format, input.below(4) as u8);
    crypto_bsf::BS_POINTER.set(&mut format, input.pick(&BLOCK_SIZES));
    crypto_bsf::DEK.set(&mut format, secret);
    format
}

fn pace(rig: &Rig, at: usize, input: &mut Input) {
    let (end, index) = (&rig.ends[at], input.pick(&[1, 2, 0, u16::MAX]));
    let mut rate = [0; set_pp_rate_limit_in::SIZE];
    set_pp_rate_limit_in::RATE_LIMIT_INDEX.set(&mut rate, index);
    set_pp_rate_limit_in::RATE_LIMIT.set(&mut rate, input.pick(&[100_000, 1, 0, u32::MAX]));
    _ = end.driver.try_command(SET_PP_RATE_LIMIT, &rate, command_out::SIZE);
    let mut change = [0; modify_qp_in::SIZE];
    object::NUMBER.set(&mut change, end.qps[input.below(5)].number);
    qp_optpar::PP_INDEX.set(modify_qp_in::OPT_PARAM_MASK.of_mut(&mut change), true);
    qpc::PACKET_PACING_RATE_LIMIT_INDEX.set(modify_qp_in::QPC.of_mut(&mut change), index);
    _ = end.driver.try_command(RTS2RTS_QP, &change, command_out::SIZE);
}

/// Either side may have a key that converts.
fn transfer(rig: &mut Rig, from: usize, input: &mut Input) {
    let length = input.pick(&[512, 7, 520, 1040, 4104, 9000]);
    let [own, theirs] = [from, 1 - from].map(|at| match &rig.converting_keys[at][..] {
        keys if keys.is_empty() || input.below(4) == 3 => rig.ends[at].region.piece(0, length),
        keys => Piece {
            key: input.pick(keys),
            address: input.pick(&[0, 0, 5, 515]),
            length: length as u32,
        },
    });
    let (qp, opcode) =
        (input.pick(&[RELIABLE, RELIABLE, UNRELIABLE, DYNAMIC]), input.pick(&[0x08, 0x10, 0x0a]));
    let mut work = rig.addressed(from, qp, Work::new(opcode));
    match opcode {
        0x0a => rig.ends[1 - from].receive(qp, theirs),
        _ => work = work.remote(theirs),
    }
    rig.ends[from].qps[qp].send(work.data(own));
    rig.run(input);
}
