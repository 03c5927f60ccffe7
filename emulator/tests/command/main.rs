//! The `wasmnic` binary as its users meet it: through arguments, files, sockets and signals.

mod capture;
mod config;
mod control;
mod decode;
mod fabrics;
mod function;
mod infiniband;
mod isolation;
mod journal;
mod limits;
mod outputs;
mod pci;
mod plugins;
mod ports;
mod qemu_args;
mod released;
mod serving;
mod simulate;
mod support;
mod wire;
