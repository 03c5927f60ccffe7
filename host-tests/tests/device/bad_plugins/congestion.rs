//! Senseless answers of a congestion plugin.

use wasmnic::PluginKind::Congestion;

use super::scene::Scene;

#[test]
fn a_senseless_answer_at_most_stops_its_own_queue_pair() {
    Scene::new(Congestion).expect_no_crash(&[
        ("no-rate", false),
        ("no-window", true),
        ("boundless", true),
        ("allow-unknown-qp", true),
        ("notify-unknown-qp", true),
        ("notify-unasked", true),
        ("deadline-past", true),
        ("deadline-never", true),
    ]);
}
