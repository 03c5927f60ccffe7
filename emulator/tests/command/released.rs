//! What was stored with a release still loads and works. The files in `released/` never change.

use std::fs;
use std::path::PathBuf;

use crate::function::Function;
use crate::support::{Folder, repository};

fn releases() -> Vec<PathBuf> {
    let entries = fs::read_dir(repository("released")).unwrap().map(|entry| entry.unwrap().path());
    let folders = Vec::from_iter(entries.filter(|path| path.is_dir()));
    assert!(!folders.is_empty());
    folders
}

#[test]
fn a_released_config_loads_with_its_plugins_and_its_device_answers() {
    for release in releases() {
        let folder = Folder::new();
        let _server = folder.serve(&[release.join("serve.toml").to_str().unwrap()]);
        let mut function = Function::connect(&folder);
        function.set(0, 0x1234);
        assert_eq!(function.get(0), 0x1234);
    }
}

#[test]
fn released_plugins_have_their_effect_in_a_simulation() {
    for release in releases() {
        let folder = Folder::new();
        folder.succeeds(&["simulate", release.join("simulate.toml").to_str().unwrap()]);
        let flows = fs::read_to_string(folder.path("simulation/flows.csv")).unwrap();
        let rows = Vec::from_iter(flows.lines().map(|line| Vec::from_iter(line.split(','))));
        let cell =
            |flow: usize, name| rows[1 + flow][rows[0].iter().position(|it| *it == name).unwrap()];
        assert_eq!([cell(0, "state"), cell(1, "state")], ["done", "failed"]);
        assert!((1.8..2.1).contains(&cell(0, "goodput_gbps").parse::<f64>().unwrap()), "{flows}");
    }
}
