//! Commands: what they refuse, what the checker says, and what fault rules do to them.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use mlx5_driver::efa::layout::command_status::*;
use mlx5_driver::efa::layout::*;
use mlx5_driver::efa::{Buffer, Efa, Endpoint, Work};

use super::pair::Pair;

#[track_caller]
fn expect_report(rule: &str, words: &str, mistake: impl FnOnce(&mut Endpoint)) {
    let Pair { network, mut here, .. } = Pair::new();
    mistake(&mut here);
    network.settle();
    let report = network.engine().findings().first().expect("there is no report").to_string();
    assert!(report.contains(&format!("rule={rule} ")) && report.contains(words), "{report}");
}

#[test]
fn the_checker_reports_a_drivers_mistakes() {
    expect_report("object-in-use", "DESTROY_CQ: CQ 0x0 is still in use", |here| {
        assert_eq!(here.efa.run(opcode::DESTROY_CQ, |_| {}), Err(RESOURCE_BUSY));
    });
    expect_report("unknown-object", "DEREG_MR: 0x1ff is an old key", |here| {
        let outcome = here.efa.run(opcode::DEREG_MR, |it| dereg_mr_cmd::L_KEY.set(it, 0x1ff));
        assert_eq!(outcome, Err(ILLEGAL_PARAMETER));
    });
    expect_report("illegal-state", "cannot go from", |here| {
        assert_eq!(here.set_state(qp_state::INIT), Err(ILLEGAL_PARAMETER));
    });
    expect_report("queue-overrun", "the send queue of QP 0x2", |here| {
        here.efa.write(here.send_doorbell, 129)
    });
    expect_report("malformed-request", "a send of QP 0x2", |here| {
        assert_eq!(here.execute(Work([0; 64])), work_status::LOCAL_ERROR_UNSUPPORTED_OP);
    });
    expect_report("unmapped-dma", "the place for a register's value", |here| {
        here.efa.write(register::MMIO_RESP_HI, 0x70);
        here.efa.write(register::MMIO_REG_READ, 0);
    });
    expect_report("leaked-objects", "1 PD, 1 UAR, 1 CQ, 1 AH, 1 QP, 1 key", |here| {
        here.efa.reset()
    });
}

#[test]
fn what_is_not_supported_is_refused() {
    let Pair { here, .. } = Pair::new();
    const SQD: u32 = 4;
    assert_eq!(here.set_state(SQD), Err(UNSUPPORTED_OPCODE));
    assert_eq!(here.efa.run(99, |_| {}), Err(UNSUPPORTED_OPCODE));
    assert_eq!(here.efa.run(opcode::ALLOC_PD, |it| it[20] = 1), Err(ILLEGAL_PARAMETER));
    assert_eq!(here.create_ah([0; 16]), Err(ILLEGAL_PARAMETER));
}

#[test]
fn a_doorbell_counts_only_in_its_own_page() {
    let Pair { mut here, network, .. } = Pair::new();
    let other = Endpoint::new(&here.efa, qp_type::SRD);
    here.efa.write(other.send_doorbell & !0xfff | here.send_doorbell & 0xfff, 1);
    network.settle();
    assert!(here.poll().is_none());
}

#[test]
fn a_handle_lasts_until_its_last_user_has_destroyed_it() {
    let Pair { mut here, there, peer, network } = Pair::new();
    let again = there.meet(&here).ah;
    let listed = network.objects(there.efa.nic(), Some("ah"))[0].to_string();
    assert!(listed.contains("gid=fe80::ff:fe00:1 references=2"), "{listed}");
    let write = Work::write(here.buffer(0, 8), there.buffer(0, 8)).to(peer);
    for status in [work_status::OK, work_status::REMOTE_ERROR_UNKNOWN_PEER] {
        there.efa.run(opcode::DESTROY_AH, |it| destroy_ah_cmd::AH.set(it, again as u16)).unwrap();
        assert_eq!(here.execute(write), status);
    }
}

/// Linux uses this form only for regions of gigabytes, or when its memory is fragmented.
#[test]
fn a_regions_pages_can_come_in_chained_chunks() {
    const PAGES: u64 = 510 * 512 + 1;
    let Pair { mut here, there, peer, .. } = Pair::new();
    let ram = &there.efa.ram;
    let list = |address: u64, count| {
        let page = ram.allocate(4096);
        ram.write(page, &address.to_le_bytes().repeat(count));
        page
    };
    let [filler, last] = [0, 4096].map(|offset| there.buffer(offset, 0).address);
    let (first_chunk, second_chunk) = (list(list(filler, 512), 510), list(list(last, 1), 1));
    ram.write(first_chunk + 510 * 8 + 4, &second_chunk.to_le_bytes());
    let made = there.efa.run(opcode::REG_MR, |it| {
        aq_common_desc::CTRL_DATA.set(it, true);
        aq_common_desc::CTRL_DATA_INDIRECT.set(it, true);
        ctrl_buff_info::ADDRESS.set(reg_mr_cmd::PBL.of_mut(it), first_chunk);
        reg_mr_cmd::MR_LENGTH.set(it, PAGES * 4096);
        reg_mr_cmd::PHYS_PAGE_SIZE_SHIFT.set(it, 12);
        reg_mr_cmd::REMOTE_WRITE_ENABLE.set(it, true);
    });
    let key = reg_mr_resp::R_KEY.get(&made.unwrap());
    let across = Buffer { key, address: (PAGES - 1) * 4096 - 4, length: 8 };
    here.write(0, b"two ends");
    assert_eq!(here.execute(Work::write(here.buffer(0, 8), across).to(peer)), work_status::OK);
    assert_eq!(there.read(4092, 8), b"two ends");
}

#[test]
fn fault_rules_fail_delay_and_hang_commands() {
    let pair = Pair::new();
    let efa = &pair.here.efa;
    pair.add_fault("nic=nic0 effect=fail-command command=ALLOC_PD status=no-resources times=1");
    assert_eq!(efa.run(opcode::ALLOC_PD, |_| {}), Err(RESOURCE_ALLOCATION_FAILURE));

    pair.add_fault("nic=nic0 effect=hang-command command=ALLOC_UAR");
    pair.add_fault("nic=nic0 effect=delay-command command=ALLOC_PD delay_ms=20");
    [opcode::ALLOC_UAR, opcode::ALLOC_PD].into_iter().for_each(|it| efa.submit(it, |_| {}));
    let answer = pair.network.run_until(Duration::from_secs(60), || efa.poll()).unwrap().unwrap();
    assert_eq!(
        (alloc_pd_resp::PD.get(&answer), pair.network.now()),
        (1, Duration::from_millis(20))
    );
    assert_eq!(pair.network.run_until(Duration::from_secs(60), || efa.poll()), None);
}

#[test]
fn after_a_crash_the_old_driver_gets_no_answer_and_a_new_one_works() {
    let mut pair = Pair::new();
    pair.add_fault("nic=nic0 effect=crash request=write times=1");
    let Pair { network, here, there, peer } = &mut pair;
    here.post(Work::write(here.buffer(0, 8), there.buffer(0, 8)).to(*peer));
    network.settle();
    here.efa.submit(opcode::ALLOC_PD, |_| {});
    assert!(here.poll().is_none() && here.efa.poll().is_none());

    let mut fresh = Endpoint::new(&Efa::attach(network, here.efa.nic()), qp_type::SRD);
    let write = Work::write(fresh.buffer(0, 8), there.buffer(0, 8)).to(fresh.meet(there));
    assert_eq!(fresh.execute(write), work_status::OK);
    assert_eq!(network.engine().findings(), []);
}

#[test]
fn a_trace_has_the_fields_of_a_command() {
    let (Pair { network, here, there, .. }, lines) =
        (Pair::new(), Arc::new(Mutex::new(String::new())));
    let kept = lines.clone();
    network
        .engine()
        .on_trace(Some(Arc::new(move |line| *kept.lock().unwrap() += &line.to_string())));
    Endpoint::new(&here.efa, qp_type::SRD).meet(&there);
    let lines = lines.lock().unwrap();
    for words in ["CREATE_QP", "qp_type=2", "out.qp_num=3", "qkey=4660", "CREATE_AH"] {
        assert!(lines.contains(words), "no {words} in {lines}");
    }
}
