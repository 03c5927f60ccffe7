//! `wasmnic-lab sweep` on the stock driver.

mod support;

use std::fs;
use std::path::Path;
use std::process::Command;

use support::{LAB, Outcome, test_folder};

/// Arguments are split at spaces.
fn sweep_in(folder: &Path, arguments: &str) -> Outcome {
    let mut lab = Command::new(LAB);
    lab.args(["sweep", "--out", ".", "--junit", "result.xml"]).args(arguments.split(' '));
    Outcome::of(lab.current_dir(folder))
}

fn sweep(config: &str, arguments: &str) -> Outcome {
    let folder = test_folder();
    fs::write(folder.join("lab.toml"), config).unwrap();
    sweep_in(&folder, &format!("--config lab.toml {arguments}"))
}

const ONE_NIC: &str = "nic = [{ name = 'card' }]";

#[test]
fn a_failed_command_of_a_script_is_a_finding_that_repeats() {
    let folder = test_folder();
    fs::write(folder.join("job.sh"), "timeout 2 ibv_rc_pingpong -g $LAB_GID4 nowhere || true")
        .unwrap();
    let outcome = sweep_in(&folder, "job.sh --faults fail CREATE_QP DESTROY_QP");
    outcome.expect(1, &["3 cases, 1 with findings", "It repeats", "command=DESTROY_QP nth=1'"]);
}

#[test]
#[ignore = "long"]
fn shards_and_a_resumed_sweep_try_each_case_once() {
    let (folder, common) = (test_folder(), "ethtool --faults fail,late MODIFY_RQT");
    sweep_in(&folder, &format!("{common} --budget 0")).expect(2, &["spent after 0 of 4 cases"]);
    let outputs =
        ["1/2", "2/2"].map(|it| sweep_in(&folder, &format!("{common} --resume --shard {it}")));
    outputs[1].expect(0, &["4 cases, 0 with findings"]);
    assert_eq!(outputs.iter().map(|it| it.text.matches(": effect=").count()).sum::<usize>(), 4);
    sweep_in(&folder, &format!("{common} --resume --cpus 2")).expect(125, &["the same options"]);
}

#[test]
#[ignore = "long"]
fn each_shipped_workload_has_a_good_run() {
    for workload in "verbs queues churn counters rdma-cm odp link-up link frames reload recovery nvme srp iser smc rds".split(' ') {
        sweep_in(&test_folder(), &format!("{workload} --budget 0")).expect(2, &["spent after 0 of"]);
    }
}

#[test]
#[ignore = "long"]
fn a_leak_is_a_finding_with_a_config_that_has_its_cause() {
    let rule = "{ nic = 'card', effect = 'fail-command', command = 'DEALLOC_TRANSPORT_DOMAIN' }";
    let outcome = sweep(&format!("{ONE_NIC}\nfault = [{rule}]"), "init_hca");
    outcome.expect(1, &["1 cases, 1 with findings", "leaves"]);
    let read = |name| fs::read_to_string(outcome.folder.join(name)).unwrap();
    assert!(read("result.xml").contains(r#"tests="2" failures="2""#));
    assert_eq!(read("INIT_HCA-1.toml").matches("fail-command").count(), 2);
}

#[test]
#[ignore = "long"]
fn a_command_that_the_probe_does_not_use_is_failed_in_the_removal() {
    // The stock driver warns when it cannot destroy a QP of its own.
    sweep(ONE_NIC, "DESTROY_QP").expect(1, &["kernel warning", "removal --case"]);
}

#[test]
#[ignore = "long"]
fn a_command_that_the_driver_never_sends_is_no_pass() {
    sweep(ONE_NIC, "CREATE_DCT").expect(2, &["no run of probe or removal uses CREATE_DCT"]);
}
