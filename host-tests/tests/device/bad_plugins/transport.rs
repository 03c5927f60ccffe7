//! Senseless answers of a transport plugin.

use wasmnic::PluginKind::Transport;

use super::scene::Scene;

#[test]
fn an_opcode_whose_fields_do_not_fit_is_refused() {
    Scene::new(Transport).expect_refusals(&[
        ("long-extension", "cannot have 255 bytes of extension headers"),
        ("queue-outside", "cannot have 0 bytes of extension headers"),
        ("initiator-outside", "has no such `initiator` field"),
    ]);
}

#[test]
fn an_answer_that_cannot_be_carried_out_is_a_crash() {
    Scene::new(Transport).expect_crashes(&[
        ("no-headers", "a burst's headers are missing"),
        ("short-header", "a burst's headers have the lengths [1,"),
        ("no-last-header", "a burst's headers have the lengths"),
        ("many-bursts", "it queued more than 4096 bursts"),
        ("response-with-payload", "a plain response has payload"),
        ("response-to-nothing", "a read response answers no packet"),
        ("complete-too-many", "it completed requests that"),
        ("fail-with-success", "it failed a request with `success`"),
        ("place-unknown-packets", "this step has no packets"),
        ("hold-unknown-packets", "this step has no packets"),
    ]);
}

#[test]
fn other_senseless_answers_at_most_lose_their_request() {
    Scene::new(Transport).expect_no_crash(&[
        ("junk-headers", true),
        ("deadline-past", true),
        ("long-burst", false),
        ("send-on-unknown-qp", false),
        ("send-unknown-request", false),
        ("send-past-request", false),
        ("complete-unsent", false),
        ("complete-on-unknown-qp", true),
        ("fail-unknown-qp", true),
        ("rewind-unknown-qp", true),
        ("count-unknown-qp", true),
        ("release-unheld", true),
        ("hold-twice", true),
        ("place-nowhere", true),
    ]);
}
