//! Traces a good run of a workload, and then runs it again with a fault at each step of that.
//!
//! The `plan` turns the trace into cases. The `rig` tries each in guests that it keeps until one
//! has a `finding`. The `results` are written as they come, so that a sweep can go on later.
//!
//! May import: `lab`, `cache`, `kernel`, `config`, `usage`.

mod campaign;
mod finding;
mod lines;
mod plan;
mod reproducer;
mod results;
mod rig;
mod workload;

pub use campaign::run;
pub use workload::Choice;
