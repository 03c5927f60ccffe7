//! Input past a limit is refused quickly, and below it the costs stay in proportion.

use std::fs;
use std::process::Command;

use crate::function::{Function, TEST_NIC, registers};
use crate::support::{CONFIG, Folder, Server};

fn tables(kind: &str, count: usize, keys: impl Fn(usize) -> String) -> String {
    (0..count).map(|index| format!("[[{kind}]]\n{}\n", keys(index))).collect()
}

fn nics(count: usize) -> String {
    tables("nic", count, |index| format!("name = 'nic{index}'"))
}

fn infiniband_nics(count: usize) -> String {
    nics(1) + &format!("count = {count}\nlink_layer = 'infiniband'")
}

/// With 768 MiB of data and 10 s of CPU time.
#[track_caller]
fn assert_refused_under_caps(config: &str, arguments: &[&str], cause: &str) {
    let folder = Folder::with_config(config);
    let mut capped = Command::new("prlimit");
    capped.args(["--data=805306368", "--cpu=10", env!("CARGO_BIN_EXE_wasmnic")]).args(arguments);
    let output = capped.current_dir(folder.path("")).output().unwrap();
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.code() == Some(1) && message.contains(cause), "{message:?}");
}

#[test]
fn an_endless_file_is_refused() {
    assert_refused_under_caps("", &["check", "/dev/zero"], "limit of 1 MiB");
    assert_refused_under_caps("", &["plugin", "check", "/dev/zero"], "limit of 64 MiB");
    assert_refused_under_caps("", &["decode", "/dev/zero"], "neither pcap nor pcapng");
    assert_refused_under_caps("", &["replay", "/dev/zero"], "not a file");
    let flows = nics(2) + "[workload]\nfile = '/dev/zero'";
    assert_refused_under_caps(&flows, &["simulate", CONFIG], "limit of 16 MiB");
}

#[test]
fn one_table_too_many_is_refused() {
    let ports = tables("port", 257, |index| format!("name = 'p{index}'\nkind = 'stream'"));
    let faults = tables("fault", 1025, |_| "effect = 'drop'".into());
    let flows = "[workload]\nflows = 100_001\nload = 1\nsizes = [[1, 1]]";
    let switches = |count| tables("switch", count, |index| format!("name = 's{index}'"));
    let cables = tables("cable", 4097, |_| "between = ['s0', 's1']".into());
    let algorithms =
        String::from_iter((0..9).map(|at| format!("{{ plugin = 'none', algorithm = 'a{at}' }},")));
    for (config, cause) in [
        (nics(257), "limit of 256 NICs"),
        (ports, "limit of 256 ports"),
        (nics(1) + &faults, "1024"),
        (nics(2) + flows, "limit of 100000 flows"),
        (nics(1) + &switches(513), "limit of 512 switches"),
        (nics(1) + &switches(2) + &cables, "limit of 4096 cables"),
        (infiniband_nics(255), "limit of 254 ports"),
        (
            nics(1) + "device.identity = 'connectx-6-dx'\nsubfunctions = 33",
            "at most 32 subfunctions",
        ),
        (nics(1) + &format!("congestion = [{algorithms}]"), "1 to 8 plugins"),
    ] {
        assert_refused_under_caps(&config, &["check", CONFIG], cause);
    }
}

fn anonymous_kib(server: &Server) -> u64 {
    let status = fs::read_to_string(server.proc("status")).unwrap();
    let line = status.lines().find(|line| line.starts_with("RssAnon")).unwrap();
    line.split_whitespace().nth(1).unwrap().parse().unwrap()
}

#[test]
fn ten_times_the_size_takes_at_most_ten_times_the_memory() {
    let manager = || nics(1) + "device.identity = 'connectx-6-dx'\n";
    let configs: [&dyn Fn(usize) -> String; 4] = [
        &|size| nics(2 * size),
        &|size| infiniband_nics(2 * size),
        &|size| manager() + &format!("subfunctions = {}", 3 * size),
        &|size| {
            format!(
                "fabric = {{ kind = 'leaf-spine', leaves = {}, spines = 4 }}\n{}",
                4 * size,
                nics(2)
            )
        },
    ];
    for config in configs {
        let [usual, large] = [1, 10].map(|size| {
            let folder = Folder::with_config(config(size));
            // Compiling would cost more than the NICs do.
            folder.succeeds(&["check", CONFIG]);
            anonymous_kib(&folder.serve(&[CONFIG]))
        });
        assert!(large <= 10 * usual, "{usual} KiB, then {large} KiB: {}", config(1));
    }
}

#[test]
fn a_guest_cannot_flood_the_log() {
    let folder = Folder::with_config(TEST_NIC);
    let server = folder.serve(&[CONFIG]);
    let mut function = Function::connect(&folder);
    (0..5000).for_each(|_| function.write(0, registers::SCRATCH, 3, 1));
    assert_eq!(function.get(registers::SCRATCH), 0);
    let log = server.log();
    assert!(log.contains("leaving some out") && log.lines().count() < 1000, "{log}");
}
