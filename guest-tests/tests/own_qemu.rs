//! What people meet who write QEMU's command line themselves.

mod support;

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use support::{Outcome, lab_run, script, test_folder, wasmnic, whole_host};

/// One guest with its drivers not yet loaded. QEMU's last `memory-backend` wins over the lab's.
fn lab_with(folder: &Path, qemu_arguments: &str) -> Command {
    let mut lab = lab_run(folder);
    lab.args(["--guests", "1", "--no-nic-up"]);
    lab.args(qemu_arguments.split_whitespace().flat_map(|argument| ["--qemu-arg", argument]));
    lab
}

fn run_on_unshared(backend: &str) -> Outcome {
    let ram = format!("-object {backend},id=own,size=1G -machine memory-backend=own");
    let mut lab = lab_with(&test_folder(), &ram);
    Outcome::of(lab.args(["--share", "."]).arg(script("unshared-ram.sh")))
}

/// This backend is what plain `-m` makes.
#[test]
fn ram_without_a_file_is_recognised() {
    run_on_unshared("memory-backend-ram").expect(0, &["-object memory-backend-memfd"]);
}

#[test]
fn ram_with_share_off_is_recognised() {
    run_on_unshared("memory-backend-memfd,share=off").expect(0, &["Add `share=on`"]);
}

struct Server(Child);

impl Drop for Server {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

/// The lab kills each QEMU under load.
#[test]
#[ignore = "long"]
fn one_qemu_follows_another_on_the_printed_arguments() {
    let _host = whole_host();
    let folder = test_folder();
    // Not in `folder`, whose path may be too long for a socket.
    let sockets = tempfile::Builder::new().prefix("a b,'c\"*").tempdir().unwrap();
    let log = folder.join("server.log");
    let mut serve = Command::new(wasmnic());
    serve.args(["serve", "--dir"]).arg(sockets.path()).env("WASMNIC_LOG", "debug");
    serve.stdout(Stdio::piped()).stderr(File::create(&log).unwrap());
    let mut server = Server(serve.spawn().unwrap());
    let mut banner = BufReader::new(server.0.stdout.take().unwrap()).lines();
    assert!(banner.any(|line| line.unwrap().contains("qemu-args")), "wasmnic did not start");

    let mut ask = Command::new(wasmnic());
    let printed =
        Outcome::of(ask.args(["qemu-args", "--memory", "1G", "--dir"]).arg(sockets.path()));
    // Video RAM is never shared, and must raise no alarm.
    let arguments = format!("{} -device VGA,romfile=", printed.text);
    for _ in 0..2 {
        // With --soft-roce the lab starts no wasmnic of its own.
        let mut lab = lab_with(&folder, &arguments);
        Outcome::of(lab.arg("--soft-roce").arg(script("extra-nic.sh")))
            .expect(0, &["ok extra NIC"]);
    }

    let log = fs::read_to_string(log).unwrap();
    assert_eq!(log.matches("guest RAM is shared").count(), 2, "{log}");
    assert!(!log.contains("ERROR"), "{log}");
}
