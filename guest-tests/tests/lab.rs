//! The lab itself. Its guests use Soft-RoCE, so none of this needs the emulator.

mod support;

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use support::{LAB, Outcome, lab_with_script, test_folder};

const ONE_BARE_GUEST: [&str; 4] = ["--soft-roce", "--guests", "1", "--no-nic-up"];

const IDLE: &str = "echo up; sleep 600";

fn run(options: &[&str], script: &str) -> Outcome {
    Outcome::of(&mut lab_with_script(&test_folder(), options, script))
}

/// A `wasmnic` with one listening stream port, which runs `serve` when told to serve.
fn mock_emulator(folder: &Path, serve: &str, script: &str) -> Command {
    let topology = r#"{"nics":[],"ports":[{"name":"wire","kind":"stream","socket":"wire.sock"}]}"#;
    let source = format!("#!/bin/sh\n[ $1 = check ] && echo '{topology}' && exit\n{serve}\n");
    let mock = folder.join("mock");
    // Through a child: a file that we held open could reach another test's fork, and be busy.
    let install = "printf %s \"$1\" >\"$0\" && chmod +x \"$0\"";
    assert!(
        Command::new("sh").args(["-c", install]).arg(&mock).arg(source).status().unwrap().success()
    );
    let mut lab = lab_with_script(folder, &["--guests", "1", "--no-nic-up"], script);
    lab.env("WASMNIC", mock);
    lab
}

fn processes_naming(folder: &Path) -> usize {
    let names_folder = |process: &fs::DirEntry| {
        let command_line = fs::read(process.path().join("cmdline")).unwrap_or_default();
        String::from_utf8_lossy(&command_line).contains(folder.to_str().unwrap())
    };
    fs::read_dir("/proc").unwrap().flatten().filter(names_folder).count()
}

#[test]
fn guests_meet_share_files_and_survive_a_reboot_and_a_suspend() {
    let folder = test_folder().join("odd, 'name\" here");
    fs::create_dir(&folder).unwrap();
    let script = r#"
        set -e
        echo "guest $LAB_INDEX of $LAB_COUNT, boot $LAB_BOOT, argument <$1>"
        ((LAB_INDEX == 0 || LAB_BOOT == 1)) || reboot
        echo "from $LAB_INDEX" >"/share/note$LAB_INDEX"
        barrier
        cat "/share/note$((1 - LAB_INDEX))"
        ping -c 1 -w 30 -M do -s 1972 "$LAB_PEER_IP4"
        ping -c 1 -w 30 "$LAB_PEER_IP6"
        cat "/sys/class/infiniband/$LAB_RDMA_DEVICE/ports/1/gids/$LAB_GID6"
        echo "MTU $(cat "/sys/class/net/$LAB_NETDEV/mtu")"
        grep -o my.word /proc/cmdline
        test -e "/sys/bus/pci/devices/$LAB_PCI/iommu_group"
        features=$(cat "/sys/class/net/$LAB_NETDEV/device/features")
        echo "uses the IOMMU: ${features:33:1}"
        ((LAB_INDEX == 0)) || { echo +6 >/sys/class/rtc/rtc0/wakealarm; echo mem >/sys/power/state; }
        barrier
        modprobe 8021q
        echo "awake, $(cat /share/note0)"
        printf 'no newline'
    "#;
    let options = "--soft-roce --share . --mtu 2000 --iommu --append my.word --kernel new";
    let options: Vec<_> = options.split(' ').collect();
    let mut lab = lab_with_script(&folder, &options, script);
    let texts = [
        "[0] guest 0 of 2, boot 0, argument <it's $HOME, \"quoted\">",
        "[1] guest 1 of 2, boot 1",
        "[0] from 1",
        "[1] fd00:0000:0000:0000:0000:0000:0000:0002",
        "[1] MTU 2000",
        "[0] uses the IOMMU: 1",
        "[1] awake, from 0",
        "[0] no newline",
    ];
    Outcome::of(lab.arg("it's $HOME, \"quoted\"")).expect(0, &texts);
    assert_eq!(fs::read_to_string(folder.join("note0")).unwrap(), "from 0\n");
    assert_eq!(processes_naming(&folder), 0);
}

#[test]
fn the_first_failure_is_the_result() {
    let script = "((LAB_INDEX == 1)) && exit 42; sleep 600";
    run(&["--soft-roce", "--no-nic-up"], script).expect(42, &["guest 1 exited with 42"]);
}

#[test]
fn a_hang_times_out() {
    let options =
        [&ONE_BARE_GUEST[..], &["--timeout", "5", "--append", "earlyprintk=serial"]].concat();
    run(&options, "sleep 600").expect(124, &["guest 0 timed out", "guest0-console.log"]);
}

#[test]
fn a_panic_fails_and_shows_the_console() {
    let texts = ["guest 0 had a kernel panic", "sysrq triggered crash"];
    run(&ONE_BARE_GUEST, "echo c >/proc/sysrq-trigger").expect(1, &texts);
}

#[test]
fn a_kernel_warning_fails_once_the_script_has_ended() {
    let script = "dmesg -n 1; echo l >/proc/sysrq-trigger; dmesg -C; echo went on";
    let texts = ["guest 0 had a kernel warning", "Call Trace:", "[0] went on"];
    run(&ONE_BARE_GUEST, script).expect(1, &texts);
}

#[test]
#[ignore = "long"]
fn a_kernel_warning_that_never_reached_the_console_fails() {
    let script = "echo 0 >/sys/module/printk/parameters/ignore_loglevel
        dmesg -n 1; echo l >/proc/sysrq-trigger";
    run(&ONE_BARE_GUEST, script).expect(1, &["guest 0 had a kernel warning", "Call Trace:"]);
}

#[test]
fn an_unasked_restart_fails() {
    run(&ONE_BARE_GUEST, "echo b >/proc/sysrq-trigger").expect(1, &["restarted without"]);
}

#[test]
fn the_shell_takes_commands() {
    let mut lab = Command::new(LAB);
    lab.current_dir(test_folder()).arg("shell").args(ONE_BARE_GUEST);
    let mut lab = lab.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut screen = BufReader::new(lab.stdout.take().unwrap());
    screen.read_until(b'#', &mut Vec::new()).unwrap();
    writeln!(lab.stdin.as_ref().unwrap(), "exit $((LAB_COUNT + 6))").unwrap();
    assert_eq!(lab.wait().unwrap().code(), Some(7));
}

#[test]
fn a_missing_or_dying_emulator_is_a_broken_lab() {
    let folder = test_folder();
    let mut lab = mock_emulator(&folder, "echo out of luck >&2; exit 3", IDLE);
    Outcome::of(&mut lab).expect(125, &["out of luck", "wasmnic ended early"]);
    Outcome::of(lab.env("WASMNIC", "nowhere")).expect(125, &["cannot find nowhere"]);

    let mut lab = mock_emulator(&folder, ": >wire.sock; sleep 2; exit 3", IDLE);
    Outcome::of(&mut lab).expect(125, &["wasmnic ended early"]);
    assert_eq!(processes_naming(&folder), 0);
}

#[test]
fn what_the_emulator_holds_against_a_run_fails_it() {
    let serve = ": >wire.sock; trap 'echo wasmnic: the cause >&2; exit $ENDING' TERM
        while sleep 0.1; do :; done";
    let mut lab = mock_emulator(&test_folder(), serve, "true");
    Outcome::of(lab.env("ENDING", "1")).expect(125, &["exit status: 1: the cause"]);
    Outcome::of(lab.env("ENDING", "4")).expect(1, &["a plugin crashed: the cause"]);
}

#[test]
fn a_failed_case_fails_the_run_and_the_file_agrees() {
    let script = r"
        echo +6 >/sys/class/rtc/rtc0/wakealarm; echo mem >/sys/power/state; barrier
        on 0 echo $(nproc) CPUs || exit
        printf 'timeout is 14\nok first\nfail last'";
    let options = ["--kernel", "old", "--cpus", "2", "--junit", "result.xml"];
    let outcome = run(&[&ONE_BARE_GUEST[..], &options].concat(), script);
    outcome.expect(1, &["[0] 2 CPUs", "the case last failed in guest0"]);
    let junit = fs::read_to_string(outcome.folder.join("result.xml")).unwrap();
    assert!(junit.contains(r#"tests="3" failures="2""#), "{junit}");
}

#[test]
fn no_process_outlives_a_signal() {
    for signal in [Signal::INT, Signal::KILL] {
        let folder = test_folder();
        let serve = ": >wire.sock; trap 'exit 0' TERM; while sleep 0.1; do :; done";
        let mut lab = mock_emulator(&folder, serve, IDLE);
        let mut lab = lab.env("TMPDIR", &folder).stdout(Stdio::piped()).spawn().unwrap();
        let mut output = BufReader::new(lab.stdout.take().unwrap()).lines();
        assert_eq!(output.next().unwrap().unwrap(), "[0] up");
        assert!(processes_naming(&folder) >= 2, "QEMU and the emulator should be running");

        kill_process(Pid::from_child(&lab), signal).unwrap();
        assert_eq!(lab.wait().unwrap().code(), (signal == Signal::INT).then_some(130));
        let deadline = Instant::now() + Duration::from_secs(30);
        while processes_naming(&folder) > 0 {
            assert!(Instant::now() < deadline, "a process outlived {signal:?}");
            sleep(Duration::from_millis(20));
        }
    }
}
