//! wasmnic
fn main() {}
