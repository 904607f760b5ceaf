//! The `polybolt` binary.

// It replaces malloc for librdkafka too, which allocates each record on one thread and frees it on another.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    polybolt::cli::main()
}
