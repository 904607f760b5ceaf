//! polybolt reads Kafka, runs bolts written in any language as child processes, and tracks their acks.
//!
//! This crate joins the others to the machine. `docs/architecture.md` has the map.

mod cli;
mod observe;
mod process;
mod runtime;
mod scaffold;

use observe::PageToken;

// It replaces malloc for librdkafka too, which allocates each record on one thread and frees it on another.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    let page_token = std::env::var_os(PageToken::VARIABLE).and_then(|value| PageToken::new(&value));
    // Out of the environment, the token reaches no child, however that is started.
    // SAFETY: no other thread has started yet.
    #[allow(unsafe_code)]
    unsafe {
        std::env::remove_var(PageToken::VARIABLE);
    }
    cli::main(page_token)
}
