//! polybolt reads Kafka, runs bolts written in any language as child processes, and tracks their acks.
//!
//! This crate joins the others to the machine. `docs/architecture.md` has the map.

mod cli;
mod observe;
mod process;
mod runtime;
mod scaffold;

// It replaces malloc for librdkafka too, which allocates each record on one thread and frees it on another.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    cli::main()
}
