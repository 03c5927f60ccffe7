//! The `wasmnic` binary as its users meet it: through arguments, files, sockets and signals.

mod capture;
mod config;
mod function;
mod pci;
mod ports;
mod qemu_args;
mod serving;
mod support;
mod wire;
