//! What the lab offers to those who hunt bugs in a kernel.

mod support;

use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::time::Duration;
use std::{fs, thread};

use support::{Outcome, lab_with_script, test_folder, whole_host};

#[test]
fn a_guest_has_what_a_storage_suite_expects() {
    let (_host, folder) = (whole_host(), test_folder());
    let script = r#"set -e
        grep CONFIG_INFINIBAND=m "/boot/config-$(uname -r)"
        findmnt /sys/kernel/config
        udevadm settle
        ls /dev/disk/by-uuid/*
        ip -color=never -brief address show "$LAB_NETDEV_1"
        rdma link show "$LAB_RDMA_DEVICE_1/1""#;
    let options = ["--guests", "1", "--nics", "2", "--monitor", "."];
    thread::scope(|scope| {
        let lab = scope.spawn(|| Outcome::of(&mut lab_with_script(&folder, &options, script)));
        let mut monitor = loop {
            match UnixStream::connect(folder.join("guest0.monitor")) {
                Ok(monitor) => break monitor,
                Err(error) => assert!(!lab.is_finished(), "{error}"),
            }
            thread::sleep(Duration::from_millis(100));
        };
        let mut talk = String::new();
        monitor
            .write_all(b"info status\n")
            .and_then(|()| monitor.read_to_string(&mut talk))
            .unwrap();
        assert!(talk.contains("VM status"), "{talk}");
        lab.join().unwrap().expect(0, &["10.0.1.1/24", "mlx5_1/1 state ACTIVE"]);
    });
}

/// The part of `make test-all` goes by this name.
mod debug_kernel {
    use std::process::Command;

    use super::*;

    #[test]
    #[ignore = "long"]
    fn debug_coverage_adds_up_over_runs() {
        let (_host, folder) = (whole_host(), test_folder());
        let lines_run = |script| {
            let options = ["--guests", "1", "--kernel", "debug", "--coverage", "report"];
            Outcome::of(&mut lab_with_script(&folder, &options, script)).expect(0, &["mlx5_ib: "]);
            let report = fs::read_to_string(folder.join("report/lcov.info")).unwrap();
            report.lines().filter(|line| line.starts_with("DA:") && !line.ends_with(",0")).count()
        };
        let counts = ["true", "ibv_devinfo -v"].map(lines_run);
        assert!(1000 < counts[0] && counts[0] < counts[1], "{counts:?}");
        assert!(folder.join("report/html/index.html").is_file());
    }

    #[test]
    #[ignore = "long"]
    fn debug_findings_have_source_lines() {
        let (_host, mut lab) = (whole_host(), Command::new(support::LAB));
        lab.args(["sweep", "--kernel", "debug", "removal", "--faults", "fail", "DESTROY_QP"]);
        Outcome::of(lab.current_dir(test_folder())).expect(1, &[" at drivers/infiniband/core/"]);
    }
}
