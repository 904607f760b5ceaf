//! librdkafka alone, in the host's own build and with its allocator. `python -m benches` runs it:
//! as the floor under every consumer, to fill topics, and to check what a contender wrote.

mod consume;
mod load;

use std::error::Error;
use std::path::PathBuf;

use clap::Parser;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

#[derive(clap::Args)]
struct Topic {
    brokers: String,
    name: String,
    partitions: i32,
}

#[derive(Parser)]
enum Command {
    /// Deals a file's lines to the partitions, `cycles` times over.
    Load {
        #[command(flatten)]
        topic: Topic,
        lines: PathBuf,
        cycles: usize,
    },
    /// Reads from an offset until it is killed, and writes marks as the relay's logic does.
    Relay {
        #[command(flatten)]
        topic: Topic,
        start: i64,
        marks: PathBuf,
    },
    /// Reads a topic's `count` records, and prints the sum of their bytes.
    Sum {
        #[command(flatten)]
        topic: Topic,
        count: u64,
    },
}

fn main() -> Outcome {
    match Command::parse() {
        Command::Load { topic, lines, cycles } => load::load(&topic, &lines, cycles),
        Command::Relay { topic, start, marks } => consume::relay(&topic, start, &marks),
        Command::Sum { topic, count } => consume::sum(&topic, count),
    }
}
