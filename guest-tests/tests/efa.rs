//! The stock efa driver on wasmnic, in real guests. The checks themselves are in `scripts/efa.sh`.

mod support;

use std::process::Command;

use support::{
    LAB, Outcome, expect_exact_replay, lab_run, repository_path, script, test_folder, whole_host,
};

/// Options and checks are split at spaces. With no checks, all run.
fn run(options: &str, checks: &str) -> Outcome {
    let _host = whole_host();
    let mut lab = lab_run(&test_folder());
    lab.args(["--strict", "--config"]).arg(repository_path("configs/efa.toml"));
    lab.args(options.split_whitespace()).arg(script("efa.sh"));
    Outcome::of(lab.args(checks.split_whitespace()))
}

#[test]
fn efa_carries_writes_and_sends() {
    let outcome = run("--record journal", "write_bw send_bw");
    outcome.expect(0, &["ok send_bw"]);
    expect_exact_replay(&outcome);
}

on_each_kernel!(all_of_efa, rdma_cores_tests_on_efa);

fn all_of_efa(kernel: &str) {
    run(&format!("--kernel {kernel} --package libfabric-bin --timeout 1200"), "")
        .expect(0, &["ok libfabric_with_loss", "ok crash"]);
}

fn rdma_cores_tests_on_efa(kernel: &str) {
    let (_host, mut lab) = (whole_host(), Command::new(LAB));
    lab.args(["rdma-core", "--strict", "--kernel", kernel, "--timeout", "1200"]);
    lab.arg("--config").arg(repository_path("configs/efa.toml"));
    lab.arg("--expected").arg(script("rdma-core-efa.txt")).arg("--out").arg(test_folder());
    Outcome::of(&mut lab).expect(0, &["pass test_efa_srd.QPSRDTestCase.test_qp_ex_srd_send "]);
}
