//! The stock drivers on wasmnic, in real guests. The checks themselves are in `scripts/`.

mod support;

use std::fs;
use std::process::Command;

use support::{LAB, Outcome, lab_run, repository_path, script, test_folder, wasmnic, whole_host};

fn run(kernel: &str, options: &[&str], name: &str, arguments: &[&str]) -> Outcome {
    let _host = whole_host();
    let mut lab = lab_run(&test_folder());
    Outcome::of(lab.args(["--kernel", kernel]).args(options).arg(script(name)).args(arguments))
}

/// Makes the tests `stable::NAME` and `new::NAME` of each function.
macro_rules! on_both_kernels {
    ($($test:ident),* $(,)?) => {
        mod stable {
            $(#[test] fn $test() { super::$test("stable") })*
        }
        mod new {
            $(#[test] fn $test() { super::$test("new") })*
        }
    };
}

on_both_kernels!(basics, verbs, ethernet, resets, rdma_core, soft_roce_peer, storage);

fn basics(kernel: &str) {
    run(kernel, &[], "basics.sh", &[]).expect(0, &["ok module_reload"]);
}

fn verbs(kernel: &str) {
    let options = ["--memory", "4096", "--append", "hugepagesz=1G hugepages=1"];
    run(kernel, &options, "verbs.sh", &[]).expect(0, &["ok port_counters"]);
}

fn ethernet(kernel: &str) {
    run(kernel, &["--cpus", "2"], "ethernet.sh", &[]).expect(0, &["ok mtu"]);
}

fn resets(kernel: &str) {
    run(kernel, &[], "resets.sh", &[]).expect(0, &["ok remove_and_rescan"]);
}

fn rdma_core(kernel: &str) {
    let options = ["--guests", "1", "--memory", "2048", "--timeout", "1200"];
    run(kernel, &options, "rdma_core.py", &["--at-least", "140"]).expect(0, &[]);
}

fn soft_roce_peer(kernel: &str) {
    let config = repository_path("configs/rxe-peer.toml");
    let options = ["--config", config.to_str().unwrap()];
    run(kernel, &options, "interop.sh", &[]).expect(0, &["ok rping"]);
}

fn storage(kernel: &str) {
    run(kernel, &[], "storage.sh", &[]).expect(0, &["ok nvme", "ok nfs"]);
}

#[test]
fn both_directions_and_ip_versions() {
    run("stable", &[], "interop.sh", &["checked_transfers", "rping"]).expect(0, &["ok rping"]);
}

#[test]
fn reboot_under_load() {
    run("stable", &[], "reboot.sh", &[]).expect(0, &["[0] ok reboot", "[1] ok reboot"]);
}

#[test]
fn guest_iommu() {
    let checks = ["ping", "rping", "checked_transfers", "module_reload"];
    run("new", &["--iommu"], "basics.sh", &checks).expect(0, &["ok module_reload"]);
}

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
    lab.args(["--config", "config.toml"]).arg(script("basics.sh")).args(["ping", "rping"]);
    Outcome::of(&mut lab).expect(0, &["ok rping"]);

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
