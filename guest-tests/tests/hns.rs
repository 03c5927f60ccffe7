//! The stock hns drivers on wasmnic, in real guests. The checks themselves are in `scripts/`.

mod support;

use std::fs;
use std::process::Command;

use support::{
    LAB, Outcome, expect_exact_replay, lab_run, repository_path, script, test_folder, whole_host,
};

/// Options may follow the kernel, and are split at spaces, like the checks. With no checks, all run.
fn run(kernel: &str, config: &str, name: &str, checks: &str) -> Outcome {
    let _host = whole_host();
    let mut lab = lab_run(&test_folder());
    lab.args(["--strict", "--config"]).arg(repository_path("configs").join(config));
    lab.arg("--kernel").args(kernel.split_whitespace()).arg(script(name));
    Outcome::of(lab.args(checks.split_whitespace()))
}

/// Those of another suite's checks that are not about mlx5.
fn run_shared(kernel: &str, name: &str, checks: &str) {
    let last = checks.rsplit(' ').next().unwrap();
    run(kernel, "hns.toml", name, checks).expect(0, &[&format!("ok {last}")]);
}

#[test]
fn hns_carries_frames_and_rdma() {
    run_shared("stable", "basics.sh", "ping rping");
}

on_each_kernel!(
    basics,
    verbs,
    ethernet,
    resets,
    storage,
    what_only_hns_has,
    congestion,
    three_vendors,
    rdma_cores_tests
);

fn basics(kernel: &str) {
    let checks = "port_is_active ping rc_pingpong completion_events ud_pingpong rping write_bw \
        read_bw send_bw checked_transfers module_reload";
    run_shared(kernel, "basics.sh", checks);
}

fn verbs(kernel: &str) {
    let checks = "shared_receive_queue xrc many_queue_pairs atomics_in_flight vlan roce_v1 \
        latency_with_events";
    run_shared(kernel, "verbs.sh", checks);
}

fn ethernet(kernel: &str) {
    let checks = "rings unicast_filter multicast_filter promiscuous_mode vlan_filter mtu";
    run_shared(kernel, "ethernet.sh", checks);
}

fn resets(kernel: &str) {
    // A whole boot, in which the BIOS places the BARs.
    let options = format!("{kernel} --append quiet");
    run_shared(&options, "resets.sh", "link_flap function_level_reset remove_and_rescan");
}

fn storage(kernel: &str) {
    run_shared(kernel, "storage.sh", "nvme");
}

fn what_only_hns_has(kernel: &str) {
    run(kernel, "hns.toml", "hns.sh", "").expect(0, &["ok crash"]);
}

fn congestion(kernel: &str) {
    let parameters = if kernel == "new" { "ok parameters" } else { "skip parameters" };
    run(kernel, "hns-congestion.toml", "hns-congestion.sh", "").expect(0, &[parameters]);
}

fn three_vendors(kernel: &str) {
    let options = format!("{kernel} --guests 3 --timeout 1200 --record journal");
    let outcome = run(&options, "three-vendors.toml", "every-pair.sh", "");
    outcome.expect(0, &["ok rping"]);
    expect_exact_replay(&outcome);
}

fn rdma_cores_tests(kernel: &str) {
    let (_host, mut lab) = (whole_host(), Command::new(LAB));
    lab.args(["rdma-core", "--strict", "--memory", "2048", "--timeout", "1200"]);
    lab.args(["--kernel", kernel]);
    lab.arg("--config").arg(repository_path("configs/hns.toml"));
    lab.arg("--expected").arg(script("rdma-core-hns.txt")).arg("--out").arg(test_folder());
    Outcome::of(&mut lab).expect(0, &["pass test_qpex.QpExTestCase.test_qp_ex_rc_send "]);
}

#[test]
#[ignore = "long"]
fn a_driver_that_inverts_the_window_bit_is_caught() {
    let (_host, folder) = (whole_host(), test_folder());
    let output = |command: &mut Command| {
        let output = command.current_dir(&folder).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    };
    let sources = output(Command::new(LAB).arg("driver-sources"));
    output(Command::new("cp").args(["-R", sources.trim_end(), "copy"]));
    let driver = "copy/drivers/infiniband/hw/hns/hns_roce_hw_v2.c";
    let right = fs::read_to_string(folder.join(driver)).unwrap();
    let inverted = right.replace("cong_field.wnd_mode_sel)", "!cong_field.wnd_mode_sel)");
    assert!(inverted != right, "the driver no longer writes the bit that way");
    fs::write(folder.join(driver), inverted).unwrap();
    let only_roce = ["DEVICES=hns", "CONFIG_HNS3_ENET=", "CONFIG_HNS3_HCLGE=", "KCFLAGS=-g0"];
    output(Command::new(LAB).args(["build-module", "copy"]).args(only_roce));

    let mut lab = lab_run(&folder);
    lab.args(["--module", "copy/drivers/infiniband/hw/hns/hns-roce-hw-v2.ko"]);
    lab.arg("--config").arg(repository_path("configs/hns-congestion.toml"));
    Outcome::of(lab.arg(script("hns-congestion.sh"))).expect(1, &["the peak in flight of ldcp is"]);
}
