//! A guest changes nothing on the host outside the logs and `--share`.

mod support;

use std::fs::{self, Permissions};
use std::io::{BufRead, BufReader};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::process::{Command, Stdio};

use support::{LAB, script, test_folder};

/// A pcap file's header for Ethernet, and one frame of 60 bytes.
fn one_frame() -> Vec<u8> {
    let words = [0xa1b2_c3d4_u32, 0x0004_0002, 0, 0, 65535, 1, 0, 0, 60, 60];
    words.into_iter().flat_map(u32::to_le_bytes).chain([2; 60]).collect()
}

#[test]
fn a_guest_stays_inside_its_folders() {
    let folder = test_folder();
    let at = |name| folder.join(name);
    for name in ["elsewhere", "share", "scripts", "temporary"] {
        fs::create_dir(at(name)).unwrap();
    }
    // Being empty, it is a file that a capture may replace.
    fs::write(at("elsewhere/wire.pcapng"), "").unwrap();
    fs::hard_link(at("elsewhere/wire.pcapng"), at("share/hard")).unwrap();
    symlink("../elsewhere", at("share/link")).unwrap();
    fs::write(at("share/notes"), "precious").unwrap();
    fs::write(at("share/was-setuid"), "").unwrap();
    fs::set_permissions(at("share/was-setuid"), Permissions::from_mode(0o4600)).unwrap();
    fs::write(at("scripts/frame.pcap"), one_frame()).unwrap();
    fs::copy(script("confined.sh"), at("scripts/job.sh")).unwrap();

    let mut lab = Command::new(LAB);
    lab.args(
        "run --guests 1 --no-nic-up --out logs --share share --junit share/result.xml".split(' '),
    );
    lab.arg("scripts/job.sh").arg(&folder).current_dir(&folder).env("TMPDIR", at("temporary"));
    let mut lab = lab.stderr(Stdio::piped()).spawn().unwrap();
    let mut messages = BufReader::new(lab.stderr.take().unwrap()).lines().map(Result::unwrap);
    assert!(messages.any(|line| line.contains("logs are in")));
    let mut temporary = at("temporary").read_dir().unwrap().map(Result::unwrap);
    let own = temporary.find(|it| it.file_name().to_string_lossy().starts_with("wasmnic-lab-"));
    let own_mode = own.unwrap().metadata().unwrap().mode();
    messages.for_each(|line| println!("{line}"));
    assert!(lab.wait().unwrap().success());

    assert_eq!(own_mode & 0o777, 0o700);
    assert_eq!(at("elsewhere").read_dir().unwrap().count(), 1);
    assert_eq!(fs::read(at("elsewhere/wire.pcapng")).unwrap(), b"");
    assert_eq!(at("scripts").read_dir().unwrap().count(), 2);
    for name in ["own", "setuid", "was-setuid", "device", "result.xml"] {
        let found = at("share").join(name).symlink_metadata().unwrap();
        assert!(found.is_file() && found.mode() & 0o7000 == 0, "{name}: {:o}", found.mode());
    }
    assert!(fs::read_to_string(at("share/result.xml")).unwrap().contains(r#"name="confined""#));
    assert!(fs::read(at("share/wire.pcapng")).unwrap().starts_with(b"\n\r\r\n"));
    assert!(fs::read_to_string(at("logs/trace.jsonl")).unwrap().starts_with('{'));
}
