//! Every target.

use std::path::PathBuf;

use super::stage::{MIXES, Scene, Stage};
use super::{
    captures, commands, control, efa, hns, imports, journal, keys, management, offloads, steering,
    tags, traffic, virtio,
};

pub struct Target {
    pub name: &'static str,
    /// How many different scenes it has.
    pub variants: usize,
    /// Without, an input leaves nothing to take back.
    pub has_state: bool,
    build: fn(&Stage) -> Scene,
}

const fn target(name: &'static str, variants: usize, build: fn(&Stage) -> Scene) -> Target {
    Target { name, variants, has_state: true, build }
}

pub const TARGETS: [Target; 17] = [
    target("commands", 2, commands::scene),
    target("work", 2, traffic::work),
    target("frames", MIXES.len(), traffic::frames),
    target("offloads", 2, offloads::scene),
    target("tags", 1, tags::scene),
    target("keys", 1, keys::scene),
    target("steering", 1, steering::scene),
    target("management", 1, management::scene),
    target("virtio", 2, virtio::scene),
    target("efa", 1, efa::scene),
    target("hns", 2, hns::scene),
    target("device-imports", 3, imports::of_device),
    target("transport-imports", 1, imports::of_transport),
    target("control", 1, control::scene),
    target("journal", journal::STARTS, journal::scene),
    Target { has_state: false, ..target("journal-files", 1, journal::files) },
    Target { has_state: false, ..target("captures", 1, captures::scene) },
];

impl Target {
    /// `builds` is a folder with other builds of the built-in plugins.
    pub fn prepare(&self, variant: usize, builds: Option<PathBuf>) -> Scene {
        (self.build)(&Stage { variant, builds })
    }
}
