//! The stock drivers on wasmnic, in real guests. The checks themselves are in `scripts/`.
//!
//! `make test` must stay short, so it leaves out what is marked `ignore`. `make test-all` does not.

mod support;

use std::process::Command;
use std::{env, fs, thread};

use support::{
    LAB, Outcome, expect_exact_replay, lab_run, repository_path, script, test_folder, wasmnic,
    whole_host,
};

const PHYSICAL: &str = "connectx-6-dx.toml";

/// Options and arguments are split at spaces. Any report of the driver checker fails the run.
fn run(options: &str, config: Option<&str>, name: &str, arguments: &str) -> Outcome {
    let _host = whole_host();
    let mut lab = lab_run(&test_folder());
    lab.arg("--strict").args(options.split_whitespace());
    if let Some(config) = config {
        lab.arg("--config").arg(repository_path("configs").join(config));
    }
    Outcome::of(lab.arg(script(name)).args(arguments.split_whitespace()))
}

/// Makes a module with a test of each function for each of its variants. Those after the bar are
/// left to `make test-all`, whose parts go by these names.
macro_rules! variants {
    ($($test:ident: $($quick:ident)* | $($long:ident)*;)*) => {$(
        mod $test {
            $(#[test] fn $quick() { super::$test(super::$quick()) })*
            $(#[test] #[ignore = "long"] fn $long() { super::$test(super::$long()) })*
        }
    )*};
}

/// The kernel's option, and the config.
type Variant = (&'static str, Option<&'static str>);

fn stable() -> Variant {
    ("--kernel stable", None)
}

fn old() -> Variant {
    ("--kernel old", None)
}

fn new() -> Variant {
    ("--kernel new", None)
}

fn old_with_new() -> Variant {
    ("--kernel old --kernel new", None)
}

fn new_with_old() -> Variant {
    ("--kernel new --kernel old", None)
}

fn physical() -> Variant {
    ("--kernel new", Some(PHYSICAL))
}

variants! {
    dpu: | stable new;
    switchdev: | stable new;
    basics: new | old_with_new new_with_old physical;
    verbs: stable | old new physical;
    ethernet: | stable new physical;
    data_paths: | stable physical;
    resets: new | old stable physical;
    storage: | old stable new physical;
    soft_roce_peer: | stable new;
    options: | stable;
    ucx_and_paging: | stable new physical;
    engines: | stable physical;
}

fn basics((kernel, config): Variant) {
    run(kernel, config, "basics.sh", "").expect(0, &["ok module_reload"]);
}

fn verbs((kernel, config): Variant) {
    let options = format!("{kernel} --memory 4096 --append hugepagesz=1G --append hugepages=1");
    // Debian builds its newer kernel without SMC.
    let smc = if kernel.ends_with("new") { "skip smc" } else { "ok smc" };
    run(&options, config, "verbs.sh", "").expect(0, &[smc, "ok port_counters"]);
}

fn ethernet((kernel, config): Variant) {
    run(&format!("{kernel} --cpus 2"), config, "ethernet.sh", "").expect(0, &["ok mtu"]);
}

fn data_paths((kernel, config): Variant) {
    run(&format!("{kernel} --cpus 2"), config, "paths.sh", "").expect(0, &["ok transmit_steering"]);
}

fn engines((kernel, config): Variant) {
    let checks =
        "masked_atomics rates any_order datagram_paging ethernet_rates protection_information";
    let outcome = run(&format!("{kernel} --record journal"), config, "engines.sh", checks);
    outcome.expect(0, &["ok protection_information"]);
    expect_exact_replay(&outcome);
}

#[test]
fn each_engine() {
    let checks = "keys masked_atomics rates any_order protection_information";
    let outcome = run("--kernel new", None, "engines.sh", checks);
    outcome.expect(0, &["ok any_order", "ok protection_information"]);
    let trace = fs::read_to_string(outcome.folder.join("source-port.txt")).unwrap();
    assert!(trace.contains("udp.source_port=54321"));
}

fn resets((kernel, config): Variant) {
    run(kernel, config, "resets.sh", "").expect(0, &["ok remove_and_rescan"]);
}

fn storage((kernel, config): Variant) {
    let smc = if kernel.ends_with("new") { "skip smc" } else { "ok smc" };
    run(kernel, config, "storage.sh", "")
        .expect(0, &["ok nvme", "ok srp", "ok iser", smc, "ok rds"]);
}

fn options((kernel, config): Variant) {
    run(kernel, config, "options.sh", "").expect(0, &["ok connection_manager_examples"]);
}

fn soft_roce_peer((kernel, _): Variant) {
    run(kernel, Some("rxe-peer.toml"), "interop.sh", "").expect(0, &["ok rping"]);
}

fn ucx_and_paging((kernel, config): Variant) {
    let checks = "ucx_rc_verbs ucx_rc_mlx5 ucx_ud_mlx5 ucx_dc_mlx5 ucx_atomics on_demand_paging";
    run(kernel, config, "connectx.sh", checks).expect(0, &["ok on_demand_paging"]);
}

/// Runs two labs side by side, and returns how many of the tests each ran.
fn rdma_cores_tests([first, second]: [&str; 2]) -> [usize; 2] {
    let (_host, folder) = (whole_host(), test_folder());
    let count_cases = |name: &str, options: &str| {
        let (logs, mut lab) = (folder.join(name), Command::new(LAB));
        lab.args(["rdma-core", "--memory", "2048", "--timeout", "1200"]).args(options.split(' '));
        lab.arg("--expected").arg(script("rdma-core-mlx5.txt")).arg("--out").arg(&logs);
        Outcome::of(lab.arg("--junit").arg(logs.join("junit.xml"))).expect(0, &[]);
        let junit = fs::read_to_string(logs.join("junit.xml")).unwrap();
        junit.matches(r#"classname="guest0""#).count()
    };
    thread::scope(|scope| {
        let other = scope.spawn(|| count_cases("second", second));
        [count_cases("first", first), other.join().unwrap()]
    })
}

/// With five-level paging, the newer kernel needs minutes for the tests of implicit ODP.
#[test]
fn rdma_cores_tests_on_both_kernels() {
    assert_eq!(rdma_cores_tests(["--kernel stable", "--kernel new --append no5lvl"]), [321, 321]);
}

#[test]
#[ignore = "long"]
fn rdma_cores_tests_in_halves_with_five_level_paging() {
    let halves = ["--kernel new --half first", "--kernel new --half second"];
    assert_eq!(rdma_cores_tests(halves), [161, 160]);
}

#[test]
#[ignore = "long"]
fn rdma_cores_tests_on_a_connectx() {
    let (_host, mut lab) = (whole_host(), Command::new(LAB));
    lab.args(["rdma-core", "--memory", "2048", "--timeout", "1200", "--append", "no5lvl"]);
    lab.args(["--kernel", "new", "--config"]).arg(repository_path("configs").join(PHYSICAL));
    lab.arg("--expected").arg(script("rdma-core-connectx.txt")).arg("--out").arg(test_folder());
    Outcome::of(&mut lab).expect(0, &["pass test_mlx5_crypto."]);
}

#[test]
fn the_oldest_kernel_talks_to_the_newest() {
    run(old_with_new().0, None, "basics.sh", "ping rping write_bw").expect(0, &["ok write_bw"]);
}

#[test]
fn soft_roce_connects_in_both_directions_and_ip_versions() {
    run("", Some("rxe-peer.toml"), "interop.sh", "rping").expect(0, &["ok rping"]);
}

#[test]
#[ignore = "long"]
fn both_directions_and_ip_versions() {
    run("", None, "interop.sh", "checked_transfers rping").expect(0, &["ok rping"]);
}

#[test]
fn physical_function_with_blueflame() {
    run("", Some(PHYSICAL), "connectx.sh", "identity ucx_atomics thread_domains")
        .expect(0, &["ok thread_domains"]);
}

#[test]
fn each_data_path() {
    let checks = "striding multi_packet_send compression lro hardware_gro geneve \
        gre_with_inner_rss xdp_socket coalescing module sniffer transmit_steering";
    run("--cpus 2", None, "paths.sh", checks).expect(0, &["ok transmit_steering"]);
}

#[test]
fn pfc_and_ets_across_a_fabric() {
    let outcome = run("--guests 3", Some("lossless.toml"), "priorities.sh", "trust pfc ets");
    outcome.expect(0, &["ok pfc", "ok ets"]);
}

#[test]
#[ignore = "long"]
fn buffers_and_pauses_are_captured_and_replay_exactly() {
    let options = "--guests 3 --kernel new --record journal --capture wire.pcapng";
    let outcome = run(options, Some("lossless.toml"), "priorities.sh", "");
    outcome.expect(0, &["ok buffers", "ok pauses_of_the_whole_link"]);
    expect_exact_replay(&outcome);
    let capture = outcome.folder.join("wire.pcapng");
    let decoded = Command::new(wasmnic()).arg("decode").arg(&capture).output().unwrap();
    let decoded = String::from_utf8(decoded.stdout).unwrap();
    assert!(decoded.contains("pfc") && decoded.contains("pause"));
    fs::remove_file(capture).unwrap();
}

fn selftests(programs: &[&str]) -> Outcome {
    let (_host, mut lab) = (whole_host(), Command::new(LAB));
    lab.args(["selftests", "--strict", "--out"]).arg(test_folder());
    Outcome::of(lab.arg("--expected").arg(script("selftests-mlx5.txt")).args(programs))
}

#[test]
#[ignore = "long"]
fn the_kernels_selftests() {
    selftests(&[]).expect(0, &["pass gro.", "pass xdp."]);
}

#[test]
#[ignore = "long"]
fn a_device_with_every_feature_disabled_is_still_usable() {
    let (_host, folder) = (whole_host(), test_folder());
    let all = "['atomics', 'xrc', 'uc', 'dc', 'indirect-keys', 'odp', 'devx', 'device-memory', \
        'huge-key-pages', 'cq-resize', 'signatures', 'crypto', 'tag-matching']";
    let nic = |identity| {
        format!(
            "[[nic]]\nname = '{identity}'\ndevice = {{ identity = '{identity}', disable = {all} }}\n"
        )
    };
    fs::write(folder.join("config.toml"), nic("virtual-function") + &nic("connectx-6-dx")).unwrap();
    for [first, second] in [["old", "stable"], ["stable", "new"]] {
        let mut lab = lab_run(&folder);
        lab.args(["--strict", "--config", "config.toml", "--kernel", first, "--kernel", second]);
        Outcome::of(lab.arg(script("basics.sh"))).expect(0, &["ok module_reload"]);
    }
}

#[test]
#[ignore = "long"]
fn dpdk_ptp_and_the_firmware_tools() {
    let options = "--cpus 2 --memory 1536 --package dpdk-dev --package linuxptp --package mstflint";
    run(options, Some(PHYSICAL), "tools.sh", "")
        .expect(0, &["ok firmware_tools", "ok dpdk_rules", "ok ptp4l"]);
}

#[test]
#[ignore = "long"]
fn the_mpi_example() {
    run("--package openmpi-bin --package python3-mpi4py", None, "../../examples/mpi.sh", "")
        .expect(0, &["ok sum in rank 0 on guest0", "ok sum in rank 1 on guest1"]);
}

#[test]
fn virtio_net() {
    run("--cpus 2", Some("mixed.toml"), "virtio.sh", "").expect(0, &["ok driver_reload"]);
}

#[test]
fn dcqcn() {
    run("", Some("dcqcn.toml"), "congestion.sh", "").expect(0, &["ok notifications"]);
}

#[test]
#[ignore = "long"]
fn selective_repeat() {
    run("", Some("selective-repeat.toml"), "lossy.sh", "").expect(0, &["ok recovery"]);
}

#[test]
fn a_lossy_wire_and_what_other_decoders_make_of_its_capture() {
    let outcome = run("--capture wire.pcapng --record journal", Some("lossy.toml"), "lossy.sh", "");
    outcome.expect(0, &["ok recovery"]);
    expect_exact_replay(&outcome);
    let headers = env::var_os("WASMNIC_KERNEL_HEADERS").expect("WASMNIC_KERNEL_HEADERS is not set");
    let mut decoders = Command::new(script("decoders.py"));
    decoders.arg(wasmnic()).arg(outcome.folder.join("wire.pcapng"));
    Outcome::of(decoders.args(env::split_paths(&headers).last())).expect(0, &["ok decoders"]);
}

#[test]
fn each_kind_of_fault() {
    let outcome = run("--record journal", None, "faults.sh", "");
    outcome.expect(0, &["ok lost_interrupt_and_hung_command"]);
    expect_exact_replay(&outcome);
}

#[test]
#[ignore = "long"]
fn a_trap_in_mid_transfer() {
    run("--guests 3", None, "crash.sh", "").expect(0, &["[0] ok crash", "[2] ok crash"]);
}

#[test]
#[ignore = "long"]
fn reboot_under_load() {
    run("", None, "reboot.sh", "").expect(0, &["[0] ok reboot", "[1] ok reboot"]);
}

#[test]
#[ignore = "long"]
fn guest_iommu() {
    let checks = "ping rping checked_transfers module_reload";
    run("--kernel new --iommu", None, "basics.sh", checks).expect(0, &["ok module_reload"]);
}

#[test]
#[ignore = "long"]
fn the_guides_regression_test_passes_with_the_stock_driver() {
    run("--guests 1", None, "../../examples/read_depth.py", "").expect(0, &["ok read_depth"]);
}

/// This is also the run of the basics on `stable`.
#[test]
fn device_plugin_from_a_file() {
    let _host = whole_host();
    let folder = test_folder();
    let plugin = folder.join("card.wasm");
    let export = ["plugin", "export", "device", "mlx5"];
    Outcome::of(Command::new(wasmnic()).args(export).arg(&plugin)).expect(0, &[]);
    let config = "[[nic]]\nname = 'a'\ndevice = 'card.wasm'\n[[nic]]\nname = 'b'\n";
    fs::write(folder.join("config.toml"), config).unwrap();

    let mut lab = lab_run(&folder);
    lab.args(["--strict", "--config", "config.toml"]).arg(script("basics.sh"));
    Outcome::of(&mut lab).expect(0, &["ok rping", "ok module_reload"]);

    // That the file was used shows when it is spoilt.
    fs::write(plugin, "not a component").unwrap();
    Outcome::of(&mut lab).expect(125, &["card.wasm"]);
}

#[test]
fn two_emulators_joined_by_vxlan() {
    let _host = whole_host();
    let mut hosts = Command::new("unshare");
    hosts.args(["--map-root-user", "--net", "--mount"]).arg(script("vxlan-hosts.sh")).arg(LAB);
    Outcome::of(hosts.current_dir(test_folder())).expect(0, &["ok rping between labs"]);
}

fn dpu_checks(options: &str, checks: &str) -> Outcome {
    run(&format!("--guests 3 --no-nic-up {options}"), Some("dpu.toml"), "dpu.sh", checks)
}

#[test]
fn a_dpu_bridges_its_hosts() {
    let outcome = dpu_checks("--trace trace.jsonl", "addresses bridge");
    outcome.expect(0, &["ok bridge"]);
    let trace = fs::read_to_string(outcome.folder.join("trace.jsonl")).unwrap();
    let is_offloaded = |line: &str| {
        [r#""event":"forwarding""#, r#""from":2"#, ":miss ", r#""to":"3""#]
            .iter()
            .all(|part| line.contains(part))
    };
    assert!(trace.lines().any(is_offloaded));
}

fn dpu((kernel, _): Variant) {
    let outcome = dpu_checks(&format!("{kernel} --record journal"), "");
    outcome.expect(0, &["ok modes"]);
    expect_exact_replay(&outcome);
}

fn switchdev((kernel, _): Variant) {
    run(kernel, Some("subfunctions.toml"), "switchdev.sh", "").expect(0, &["ok modes"]);
}

/// Debian's kernels have neither subfunctions nor tc offload.
mod debug_kernel {
    use super::*;

    const OPTIONS: &str = "--kernel debug --kernel stable --timeout 1200";

    #[test]
    #[ignore = "long"]
    fn debug_subfunctions_and_tc() {
        run(OPTIONS, Some("subfunctions.toml"), "offloads.sh", "").expect(0, &["ok all_sixteen"]);
    }

    #[test]
    #[ignore = "long"]
    fn debug_open_vswitch() {
        let options = format!(
            "{OPTIONS} --no-nic-up --package openvswitch-common/bookworm --package openvswitch-switch/bookworm"
        );
        run(&options, Some("subfunctions.toml"), "open-vswitch.sh", "").expect(0, &["ok vxlan"]);
    }
}
