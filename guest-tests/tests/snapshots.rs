//! Guests that start from a snapshot. Under KVM none would.

mod support;

use std::collections::HashSet;
use std::fs::{self, File};
use std::os::unix::fs::{FileExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::UNIX_EPOCH;

use support::{LAB, Outcome, lab_with_script, test_folder};

const BARE: [&str; 4] = ["--accel", "tcg", "--soft-roce", "--no-nic-up"];

const WAS_LOADED: &str = "reseeded due to virtual machine fork";

#[test]
fn guests_of_one_snapshot_have_their_own_identity_and_the_whole_kernel_log() {
    let script = r#"
        echo "random $(head -c 12 /dev/urandom | base64)"
        echo "boot_id $(</proc/sys/kernel/random/boot_id)"
        echo "name $HOSTNAME"
        echo "seconds $EPOCHSECONDS"
        dmesg | grep -E 'Linux version|reseeded'
    "#;
    let now = || UNIX_EPOCH.elapsed().unwrap().as_secs();
    let start = now();
    let outcome = Outcome::of(&mut lab_with_script(&test_folder(), &BARE, script));
    outcome.expect(0, &["Linux version"]);
    assert_eq!(outcome.text.matches(WAS_LOADED).count(), 2);

    let values = |name: &str| -> HashSet<_> {
        outcome.text.lines().filter_map(|line| Some(line.split_once(name)?.1)).collect()
    };
    for name in ["] random ", "] boot_id ", "] name "] {
        assert_eq!(values(name).len(), 2, "{name}");
    }
    // A guest's clock is set in whole seconds.
    let is_right = |seconds: &&str| (start - 2..now() + 2).contains(&seconds.parse().unwrap());
    let clocks = values("] seconds ");
    assert!(!clocks.is_empty() && clocks.iter().all(is_right));
}

/// A cache with the parts of the usual one, and no snapshots. Returns their folder.
fn borrow_cache(home: &Path) -> PathBuf {
    let headers = Command::new(LAB).arg("headers").output().unwrap().stdout;
    let usual = Path::new(str::from_utf8(&headers).unwrap()).ancestors().nth(2).unwrap();
    let cache = home.join("wasmnic/lab");
    fs::create_dir_all(&cache).unwrap();
    for entry in usual.read_dir().unwrap().flatten().filter(|it| it.file_name() != "snapshots") {
        symlink(entry.path(), cache.join(entry.file_name())).unwrap();
    }
    cache.join("snapshots")
}

#[test]
#[ignore = "long"]
fn a_damaged_or_unfit_snapshot_fails_no_run() {
    let folder = test_folder();
    let shelf = borrow_cache(&folder);
    let run = |memory| {
        let options = [&BARE[..], &["--guests", "1", "--memory", memory]].concat();
        let mut lab = lab_with_script(&folder, &options, "dmesg | grep reseeded; echo went on");
        Outcome::of(lab.env("XDG_CACHE_HOME", &folder))
    };
    let files = || shelf.read_dir().unwrap().map(|it| it.unwrap().path().join("guest"));

    run("512").expect(0, &[WAS_LOADED]);
    let small = files().next().unwrap();
    File::options().write(true).open(&small).unwrap().write_all_at(b"damage", 0).unwrap();
    run("512").expect(0, &[WAS_LOADED]);

    // This one is whole, and only QEMU can tell that it is another machine's.
    run("640").expect(0, &[WAS_LOADED]);
    fs::rename(files().find(|file| *file != small).unwrap(), &small).unwrap();
    run("512").expect(0, &["without its snapshot", "went on"]);
    assert!(!small.exists());

    fs::remove_dir_all(&shelf).unwrap();
    fs::write(&shelf, "in the way").unwrap();
    run("512").expect(0, &["cannot save a booted guest", "went on"]);
}
