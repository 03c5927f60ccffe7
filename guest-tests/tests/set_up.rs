//! A fault of the set-up exits with 125, and leaves no earlier result and no damaged file.

mod support;

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use support::{LAB, Outcome, lab_with_script, test_folder};

const EARLIER_JUNIT: &str = r#"<testsuite name="wasmnic-lab" tests="1" failures="0"/>"#;
const CAPTURE: &str = "\n\r\r\n and so on";
const MLX5_IB: &str = "drivers/infiniband/hw/mlx5/mlx5_ib.ko";

/// Its words are split at spaces.
fn lab(folder: &Path, command_line: &str) -> Outcome {
    Outcome::of(Command::new(LAB).current_dir(folder).args(command_line.split(' ')))
}

fn folder_with(files: &[(&str, &str)]) -> PathBuf {
    let folder = test_folder();
    for (name, content) in [("job.sh", "true")].iter().chain(files) {
        fs::create_dir_all(folder.join(name).parent().unwrap()).unwrap();
        fs::write(folder.join(name), content).unwrap();
    }
    folder
}

fn stock_module(kernel: &str, path: &str) -> Vec<u8> {
    let output = Command::new(LAB).args(["headers", "--kernel", kernel]).output().unwrap();
    let headers = PathBuf::from(String::from_utf8(output.stdout).unwrap().trim_end());
    let release = headers.with_file_name("lib/modules").read_dir().unwrap().next().unwrap();
    fs::read(release.unwrap().path().join("kernel").join(path)).unwrap()
}

/// The module, as if built against other headers: each symbol's version precedes its name.
fn with_wrong_versions(mut module: Vec<u8>) -> Vec<u8> {
    let name = b"\0\0\0\0module_layout\0\0";
    let position = module.windows(name.len()).position(|bytes| bytes == name).unwrap();
    module[position - 1] ^= 1;
    // With no signature it loads, and with a wrong one it would be turned away for that.
    module.pop();
    module
}

#[test]
fn what_cannot_take_effect_is_refused() {
    let folder = folder_with(&[("empty.ko", "")]);
    let module = stock_module("stable", MLX5_IB);
    fs::write(folder.join("half.ko"), &module[..module.len() / 2]).unwrap();
    fs::write(folder.join("a.ko"), &module).unwrap();
    fs::write(folder.join("b.ko"), &module).unwrap();
    let long = format!("run --append {} job.sh", "a".repeat(2000));
    let cases = [
        ("run --guests 0 job.sh", "--guests"),
        ("run --soft-roce --guests 3 job.sh", "at most two guests"),
        ("run --kernel nowhere job.sh", "nowhere is not `old`, `stable`, `new`, `debug`, an image"),
        ("run --guests 1 --kernel stable --kernel new job.sh", "there is no guest 1"),
        ("run --share job.sh job.sh", "cannot share job.sh"),
        ("run --root job.sh job.sh", "is not a folder"),
        ("run --config /dev/null job.sh", "is not a file"),
        ("run --soft-roce --qemu-arg -nonsense job.sh", "-nonsense: invalid option"),
        ("run missing.sh", "cannot find the script missing.sh"),
        ("run --gdb 2000 --timeout 5 job.sh", "no --timeout"),
        (&long, "longer than 2047 bytes"),
        ("run --module empty.ko job.sh", "not a whole module"),
        ("run --module half.ko job.sh", "not a whole module"),
        ("run --module 2:a.ko job.sh", "there is no guest 2"),
        ("run --module a.ko --module b.ko job.sh", "a.ko has its name"),
        ("run --guests 1 --module a.ko --module 0:b.ko job.sh", "every guest has its own"),
        ("run --kernel stable --kernel new --module a.ko job.sh", "is built for Linux 6.12"),
        ("run --trace /dev/stdout job.sh", "use a file or a pipe"),
        ("run --junit nowhere/result.xml job.sh", "cannot write the JUnit file"),
        ("shell --timeout 5", "no use for --timeout"),
        ("shell --guests 1 job.sh", "there is none"),
        ("rdma-core --guests 2", "boots one guest"),
        ("rdma-core --no-nic-up", "no use for --no-nic-up"),
        ("rdma-core --expected .", "cannot find the file"),
        ("sweep --soft-roce", "no use for --soft-roce"),
        ("sweep --capture wire.pcapng", "no use for --capture"),
        ("start --strict", "no use for --strict"),
        ("build-module .", "has no Kbuild file"),
        ("cc --package a,b a.c", "not the name of a Debian package"),
        ("prepare --package a,b", "not the name of a Debian package"),
        ("prepare --package ./a.deb", "not the name of a Debian package"),
        ("prepare --package a/b/c", "not the name of a Debian package"),
        ("prepare --kernel .", "the cache has the kernels"),
    ];
    for (command_line, cause) in cases {
        lab(&folder, command_line).expect(125, &[cause]);
    }
}

#[test]
fn no_output_replaces_a_file_of_another_kind() {
    let files = [
        ("lab.toml", "fault = [{ effect = 'inject', capture = 'input.pcapng' }]"),
        ("input.pcapng", CAPTURE),
        ("notes.xml", "<notes/>"),
        ("empty.sh", ""),
        ("wasmnic.log", "true"),
    ];
    let folder = folder_with(&files);
    for options in [
        "--junit notes.xml job.sh",
        "--junit empty.sh empty.sh",
        "--capture lab.toml job.sh",
        "--trace input.pcapng job.sh",
        "--config lab.toml --capture input.pcapng job.sh",
        "--junit both --trace both job.sh",
        "--out logs --capture logs/guest0-qemu.log job.sh",
    ] {
        lab(&folder, &format!("run {options}")).expect(125, &["cannot write the"]);
    }
    lab(&folder, "run --out . wasmnic.log").expect(125, &["another use"]);
    for (name, content) in files {
        assert_eq!(fs::read_to_string(folder.join(name)).unwrap(), content);
    }
}

#[test]
fn a_run_that_fails_early_leaves_no_earlier_result() {
    let earlier = [
        ("wire.pcapng", CAPTURE),
        ("trace.txt", "time_ns=1"),
        ("logs/guest7-output.log", "ok"),
        ("logs/INIT_HCA-1.toml", "effect = 'fail-command'"),
    ];
    let folder = folder_with(&earlier);
    let results = r#""wasmnic-lab sweep"
{"workload":"probe","rule":"","ending":"fails","console":"","config":"INIT_HCA-1.toml"}
"#;
    fs::write(folder.join("logs/sweep-results.jsonl"), results).unwrap();
    for command_line in [
        "run --junit result.xml --out logs --capture wire.pcapng --trace trace.txt missing.sh",
        "run --no-such-option --junit=result.xml job.sh",
        "run --junit result.xml --out job.sh job.sh",
        "sweep --junit result.xml --out logs --kernel nowhere",
    ] {
        fs::write(folder.join("result.xml"), EARLIER_JUNIT).unwrap();
        lab(&folder, command_line).expect(125, &[]);
        let junit = fs::read_to_string(folder.join("result.xml")).unwrap();
        assert!(junit.contains(r#"failures="1""#), "{junit}");
    }
    for (name, _) in earlier {
        assert!(!folder.join(name).exists(), "{name} is left");
    }
}

#[test]
fn no_output_follows_a_link_in_a_folder_of_the_guests() {
    let folder = folder_with(&[("elsewhere/result.xml", EARLIER_JUNIT), ("share/file", "")]);
    symlink("../elsewhere", folder.join("share/link")).unwrap();
    symlink("share/link", folder.join("indirect")).unwrap();
    for option in ["--out share/link", "--junit indirect/result.xml", "--trace share/link/new"] {
        let outcome = lab(&folder, &format!("run --share share {option} job.sh"));
        outcome.expect(125, &["is a link in a folder that guests can change"]);
    }

    let precious = folder.join("elsewhere/result.xml");
    symlink(&precious, folder.join("share/wasmnic.log")).unwrap();
    fs::hard_link(&precious, folder.join("share/result.xml")).unwrap();
    lab(&folder, "run --out share --junit share/result.xml --config job.sh job.sh")
        .expect(125, &[]);
    assert_eq!(fs::read_to_string(precious).unwrap(), EARLIER_JUNIT);
    assert_eq!(folder.join("elsewhere").read_dir().unwrap().count(), 1);
}

#[test]
fn a_module_that_the_kernel_turns_away_is_no_finding() {
    let folder = test_folder();
    let module = with_wrong_versions(stock_module("stable", "fs/9p/9p.ko"));
    fs::write(folder.join("needed-to-boot.ko"), module).unwrap();
    let options = ["--soft-roce", "--guests", "1", "--module", "needed-to-boot.ko"];
    let mut lab = lab_with_script(&folder, &options, "true");
    Outcome::of(&mut lab).expect(125, &["9p: disagrees about version"]);
}

#[test]
#[ignore = "long"]
fn what_only_a_guest_can_find_wrong_is_no_finding() {
    let folder = folder_with(&[("root/etc/hostname", ""), ("list", "pass no_such_test")]);
    fs::write(folder.join("a.ko"), with_wrong_versions(stock_module("stable", MLX5_IB))).unwrap();
    let cases = [
        ("run --guests 1 --module a.ko job.sh", "a module that does not fit"),
        ("run --guests 1 --mtu 20000 job.sh", "--mtu is over"),
        ("run --guests 1 --root root job.sh", "has no /bin/bash"),
        ("run --guests 1 --iommu --append intel_iommu=off job.sh", "does not use the IOMMU"),
        ("rdma-core --expected list", "no_such_test does not exist"),
        ("sweep NO_SUCH_COMMAND", "NO_SUCH_COMMAND"),
    ];
    for (command_line, cause) in cases {
        lab(&folder, command_line).expect(125, &[cause]);
    }
}
