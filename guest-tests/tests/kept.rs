//! Kept guests, and what guests run in each other. None of this needs the emulator.

mod support;

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use support::{LAB, Outcome, test_folder};

const NO_LAB: &str = "no lab is kept in this folder";

/// A folder whose lab ends with the test.
struct Project(PathBuf);

impl Project {
    /// Its words are split at spaces.
    fn command(&self, command_line: &str) -> Command {
        let mut lab = Command::new(LAB);
        lab.current_dir(&self.0).args(command_line.split(' '));
        lab
    }

    fn lab(&self, command_line: &str) -> Outcome {
        Outcome::of(&mut self.command(command_line))
    }

    fn exec(&self, text: &str) -> Outcome {
        Outcome::of(self.command("exec -c").arg(text))
    }

    fn exec_in_first(&self, text: &str) -> Outcome {
        Outcome::of(self.command("exec --guest 0 -c").arg(text))
    }
}

impl Drop for Project {
    fn drop(&mut self) {
        let _ = self.command("stop").output();
    }
}

#[test]
fn two_kept_guests_run_one_script_after_another() {
    let project = Project(test_folder());
    project.lab("start --soft-roce --out logs").expect(0, &[]);
    project.lab("start --soft-roce").expect(125, &["already kept"]);
    edits_take_effect(&project);
    another_folder_has_no_lab(&project);
    guests_reach_each_other(&project);
    failures_leave_the_guests_usable(&project);
    a_script_ends_with_its_caller_or_reader(&project);
    a_dead_guest_is_replaced(&project);
    project.lab("stop").expect(0, &[]);
    project.lab("stop").expect(125, &[NO_LAB]);

    let log = fs::read_to_string(project.0.join("logs/guest1-output.log")).unwrap();
    assert!(log.starts_with("first a in 1\nlater a in 1\n") && log.ends_with("new\n"), "{log}");
}

fn edits_take_effect(project: &Project) {
    fs::create_dir(project.0.join("below")).unwrap();
    for word in ["first", "later"] {
        let script = format!("barrier; echo {word} $1 in $LAB_INDEX; touch ~/old");
        fs::write(project.0.join("below/job.sh"), script).unwrap();
        project.lab("exec below/job.sh a").expect(0, &[&format!("[1] {word} a in 1")]);
    }
}

fn another_folder_has_no_lab(project: &Project) {
    let other = Project(project.0.join("below"));
    other.lab("exec job.sh").expect(125, &[NO_LAB]);
    other.lab("exec ../logs/guest0-qemu.log").expect(125, &["outside this folder"]);
}

fn guests_reach_each_other(project: &Project) {
    let script = r#"
        set -e
        on guest1 'ip link set $LAB_NETDEV down; echo "<$HOSTNAME>"; echo aside >&2; exit 75' ||
            echo "status $?"
        on 2 true || echo "status $?"
        on 1 head -c 1100000 /dev/random || echo "status $?"
        on 1 nic-up
        ping -c 1 -w 30 guest1
    "#;
    let texts =
        ["[0] <guest1>", "[0] aside", "status 75", "no guest `2`", "over 1 MiB", "status 255"];
    project.exec_in_first(script).expect(0, &texts);
}

fn failures_leave_the_guests_usable(project: &Project) {
    project
        .exec("((LAB_INDEX == 1)) && exit 42; sleep 600")
        .expect(42, &["guest 1 exited with 42"]);
    project.exec_in_first("barrier").expect(1, &["guest 1 ended without reaching it"]);
    project.exec("echo fail this").expect(1, &["the case this failed"]);
    project.lab("exec --guest 2 -c true").expect(125, &["there is no guest 2"]);
    Outcome::of(project.command("exec --timeout 1 -c").arg("sleep 600"))
        .expect(124, &["timed out"]);
    expect_same_guests_at_rest(project);
}

fn a_script_ends_with_its_caller_or_reader(project: &Project) {
    let mut caller = project.command("exec -c");
    let mut caller = caller.arg("echo up; sleep 600").stdout(Stdio::piped()).spawn().unwrap();
    let mut output = BufReader::new(caller.stdout.take().unwrap()).lines();
    assert!(output.next().unwrap().unwrap().ends_with("] up"));
    caller.kill().unwrap();
    caller.wait().unwrap();

    let mut unread = project.command("exec -c");
    let mut unread = unread.arg("echo up; sleep 600").stdout(Stdio::piped()).spawn().unwrap();
    drop(unread.stdout.take());
    assert_eq!(unread.wait().unwrap().code(), Some(125));
    expect_same_guests_at_rest(project);
}

fn expect_same_guests_at_rest(project: &Project) {
    project.exec("barrier && test -e ~/old && ! pidof sleep").expect(0, &[]);
}

fn a_dead_guest_is_replaced(project: &Project) {
    let texts = ["guest 1 had a kernel panic", "sysrq triggered crash"];
    project.exec_in_first("on 1 'echo c >/proc/sysrq-trigger'").expect(1, &texts);
    let script = "ping -c 1 -w 30 $LAB_PEER_IP4 && barrier && { ls ~/old 2>&- || echo new; }";
    project.exec(script).expect(0, &["replacing guest 1", "[0] /root/old", "[1] new"]);
}

#[test]
fn a_forgotten_lab_ends() {
    let project = Project(test_folder());
    let mut start = project.command("start --soft-roce --guests 1 --no-nic-up --out . --idle 1");
    fs::create_dir(project.0.join("temporary")).unwrap();
    Outcome::of(start.env("TMPDIR", project.0.join("temporary"))).expect(0, &[]);
    let deadline = Instant::now() + Duration::from_secs(60);
    while project.0.join("temporary").read_dir().unwrap().next().is_some() {
        assert!(Instant::now() < deadline, "the lab still has its files");
        sleep(Duration::from_millis(50));
    }
    project.exec("true").expect(125, &[]);
}

#[test]
#[ignore = "long"]
fn each_script_counts_its_own_boots_and_warnings() {
    let project = Project(test_folder());
    project.lab("start --soft-roce --guests 1 --no-nic-up").expect(0, &[]);
    project.exec("((LAB_BOOT == 1)) || reboot; echo boot $LAB_BOOT").expect(0, &["boot 1"]);
    project.exec("echo boot $LAB_BOOT").expect(0, &["boot 0"]);
    project.exec("echo l >/proc/sysrq-trigger").expect(1, &["had a kernel warning", "Call Trace:"]);
    project.exec("true").expect(0, &["replacing guest 0"]);
}

#[test]
fn a_lab_that_cannot_start_is_not_kept() {
    let project = Project(test_folder());
    project.lab("start --soft-roce --qemu-arg -nonsense").expect(125, &["invalid option"]);
    project.lab("stop").expect(125, &[NO_LAB]);
}
