//! InfiniBand with the stock subnet manager and tools. The checks themselves are in `scripts/`.

mod support;

use std::fs;
use std::process::Command;

use support::{
    LAB, Outcome, expect_exact_replay, lab_run, repository_path, script, test_folder, wasmnic,
    whole_host,
};

const PAIR: &str = "infiniband.toml";
const RECORDED: &str = "--capture wire.pcapng --record journal";

/// Options and checks are split at spaces. With no checks, all run.
fn run(options: &str, config: &str, name: &str, checks: &str) -> Outcome {
    let _host = whole_host();
    let mut lab = lab_run(&test_folder());
    lab.args(["--strict", "--config"]).arg(repository_path("configs").join(config));
    lab.args(options.split_whitespace()).arg(script(name));
    Outcome::of(lab.args(checks.split_whitespace()))
}

/// Wireshark guesses at payloads, and two guesses fail on good packets: RPC on any of under four
/// bytes, and IP on the first of a longer send.
fn expect_sound_records(run: &Outcome) {
    expect_exact_replay(run);
    let output = |command: &mut Command| {
        let output = command.arg("wire.pcapng").current_dir(&run.folder).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    };
    let is_wrong = "_ws.malformed || _ws.expert.severity == error || !infiniband.lrh";
    let mut tshark = Command::new("tshark");
    tshark.args(["--disable-protocol", "rpcordma", "-Y"]);
    tshark.arg(format!("({is_wrong}) && !(ip && infiniband.bth.opcode == 0)"));
    assert_eq!(output(tshark.arg("-r")), "");
    let decoded = output(Command::new(wasmnic()).arg("decode"));
    assert!(["lrh.dlid", "grh.", "port_info"].iter().all(|name| decoded.contains(name)));
    fs::remove_file(run.folder.join("wire.pcapng")).unwrap();
}

#[test]
fn opensm_brings_a_subnet_up_for_ipoib_and_rdma() {
    let options = format!("--kernel stable --kernel new {RECORDED}");
    let outcome = run(&options, PAIR, "infiniband.sh", "manager ports faults ipoib rping");
    outcome.expect(0, &["ok rping"]);
    expect_sound_records(&outcome);
}

/// A part of `make test-all` goes by this name.
mod infiniband_suites {
    use super::*;

    on_each_kernel!(a_subnet, a_tree, ucx, nvme, mpi, mpi_offloads, rdma_cores_tests_on_infiniband);
}

fn a_subnet(kernel: &str) {
    let outcome = run(&format!("--kernel {kernel} {RECORDED}"), PAIR, "infiniband.sh", "");
    outcome.expect(0, &["ok osmtest", "ok management_key"]);
    expect_sound_records(&outcome);
}

fn a_tree(kernel: &str) {
    let options = format!("--kernel {kernel} --nics 4 {RECORDED}");
    let outcome = run(&options, "infiniband-tree.toml", "infiniband-tree.sh", "");
    outcome.expect(0, &["ok pulled_cable", "ok partitions"]);
    expect_sound_records(&outcome);
}

fn ucx(kernel: &str) {
    let checks = "ucx_rc_mlx5 ucx_ud_mlx5 ucx_dc_mlx5 ucx_atomics on_demand_paging";
    run(&format!("--kernel {kernel}"), PAIR, "connectx.sh", checks)
        .expect(0, &["ok on_demand_paging"]);
}

fn nvme(kernel: &str) {
    run(&format!("--kernel {kernel}"), PAIR, "storage.sh", "nvme").expect(0, &["ok nvme"]);
}

fn mpi(kernel: &str) {
    let options = format!("--kernel {kernel} --package openmpi-bin --package python3-mpi4py");
    run(&options, PAIR, "../../examples/mpi.sh", "").expect(0, &["ok sum in rank 1 on guest1"]);
}

fn mpi_offloads(kernel: &str) {
    let options = format!(
        "--kernel {kernel} --package openmpi-bin --package python3-mpi4py --trace trace.txt"
    );
    let outcome = run(&options, PAIR, "mpi-offloads.sh", "");
    outcome.expect(0, &["ok offloads in rank 0", "ok offloads in rank 1"]);
    let trace = fs::read_to_string(outcome.folder.join("trace.txt")).unwrap();
    for sign in
        ["step=matched-and-filled", "step=filled", "masked-fetch-add", "masked-compare-swap"]
    {
        assert!(trace.contains(sign), "the trace lacks {sign}");
    }
}

#[test]
fn tag_matching() {
    let (_host, mut lab) = (whole_host(), Command::new(LAB));
    lab.args(["rdma-core", "--config"]).arg(repository_path("configs").join(PAIR));
    let outcome = Outcome::of(lab.arg("--out").arg(test_folder()).arg("test_tag_matching"));
    outcome.expect(0, &["pass test_tag_matching.TMTest.test_tm_rndv"]);
}

fn rdma_cores_tests_on_infiniband(kernel: &str) {
    let (_host, mut lab) = (whole_host(), Command::new(LAB));
    lab.args(["rdma-core", "--memory", "2048", "--timeout", "1200", "--append", "no5lvl"]);
    lab.args(["--kernel", kernel, "--config"]).arg(repository_path("configs").join(PAIR));
    lab.arg("--expected").arg(script("rdma-core-infiniband.txt")).arg("--out").arg(test_folder());
    Outcome::of(&mut lab).expect(0, &["pass test_qpex.QpExTestCase.test_qp_ex_rc_send "]);
}
