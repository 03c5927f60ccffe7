//! `wasmnic-lab sweep` on the stock driver.

mod support;

use std::fs;
use std::process::Command;

use support::{LAB, Outcome, test_folder};

fn sweep(config: &str, command: &str) -> Outcome {
    let folder = test_folder();
    fs::write(folder.join("lab.toml"), config).unwrap();
    let mut lab = Command::new(LAB);
    lab.args(["sweep", "--out", ".", "--config", "lab.toml", "--junit", "result.xml", command]);
    Outcome::of(lab.current_dir(folder))
}

const ONE_NIC: &str = "nic = [{ name = 'card' }]";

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
    sweep(ONE_NIC, "DESTROY_QP").expect(1, &["DESTROY_QP-1.toml  kernel warning"]);
}

#[test]
#[ignore = "long"]
fn a_command_that_the_driver_never_sends_is_no_pass() {
    sweep(ONE_NIC, "CREATE_DCT").expect(2, &["nor its removal uses CREATE_DCT"]);
}
