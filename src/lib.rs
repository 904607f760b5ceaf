//! polybolt reads Kafka, runs bolts written in any language as child processes, and keeps the ack books.
//!
//! A module imports only from those listed before it; `tests/layers.rs` holds them to it.

pub mod value;

pub mod model;

pub mod topology;

pub mod engine;

pub mod wire;

pub mod process;

pub mod connectors;

pub mod observe;

pub mod runtime;

pub mod conformance;

pub mod import;

pub mod scaffold;

pub mod cli;
