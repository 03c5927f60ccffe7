//! Senseless answers of an ICRC plugin.

use wasmnic::PluginKind::Icrc;

use super::scene::Scene;

#[test]
fn a_senseless_recipe_is_refused() {
    Scene::new(Icrc).expect_refusals(&[
        ("wrong-seed", "its recipe and its `checksum` function disagree"),
        ("mask-too-few", "its recipe and its `checksum` function disagree"),
        ("mask-outside", "it masks bits past the end"),
    ]);
}

#[test]
fn a_wrong_checksum_only_loses_its_packet() {
    Scene::new(Icrc).expect_no_crash(&[("wrong-checksum", true)]);
}
