//! Plugins that take too much time or memory.

use std::thread;

use wasmnic::PluginKind;

use super::scene::Scene;

#[test]
fn a_plugin_of_any_kind_crashes_at_its_deadline() {
    // All four wait out their deadline together.
    thread::scope(|scope| {
        for kind in PluginKind::ALL {
            scope.spawn(move || {
                Scene::new(kind).expect_crashes(&[("endless", "a call ran for more than 2s")])
            });
        }
    });
}

#[test]
fn a_plugin_of_any_kind_crashes_at_its_memory_limit() {
    for kind in PluginKind::ALL {
        Scene::new(kind).expect_crashes(&[("greedy", "memory")]);
    }
}
