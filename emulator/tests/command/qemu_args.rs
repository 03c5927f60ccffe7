//! `wasmnic qemu-args`. The guest tests give its output to a real QEMU.

use std::process::Command;

use serde_json::Value;

use crate::support::Folder;

#[test]
fn any_folder_survives_command_substitution() {
    let dir = "a b,c'd\"e\\f*g$(h)\n[é]";
    let output = Command::new("sh")
        .args(["-c", r#"printf '%s\n' $("$0" qemu-args left right --dir "$1" --memory 512M)"#])
        .args([env!("CARGO_BIN_EXE_wasmnic"), dir])
        .output()
        .unwrap();
    let words = String::from_utf8(output.stdout).unwrap();
    assert!(words.contains("size=512M,share=on"), "{words}");

    let devices: Vec<Value> =
        words.lines().filter_map(|word| serde_json::from_str(word).ok()).collect();
    let paths =
        Vec::from_iter(devices.iter().map(|device| device["socket"]["path"].as_str().unwrap()));
    assert_eq!(paths, [format!("{dir}/left.sock"), format!("{dir}/right.sock")]);
    assert_ne!(devices[0]["bus"], devices[1]["bus"]);
}

#[test]
fn what_qemu_could_not_use_is_refused() {
    let folder = Folder::new();
    folder.fails(&["qemu-args", "--dir", &"d".repeat(100)], &["107 bytes"]);
    folder.fails(&["qemu-args", "nic0", "nic0"], &["named twice"]);
    for arguments in [["--memory", "2048"], ["--memory", "2G,share=off"], ["--", "a/b"]] {
        let output = folder.command(&["qemu-args"]).args(arguments).output().unwrap();
        assert_eq!((output.status.code(), output.stdout.len()), (Some(2), 0));
    }
}
