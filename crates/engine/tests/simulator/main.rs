//! The engine on a simulated clock, among simulated bolts, topics, sinks, stores and other hosts.
//!
//! A [`scenario`] says what is run and what goes wrong, the [`world`] runs it, and the [`rules`]
//! compare what happens with a plain sequential run.
//!
//! Run it with `cargo test -p polybolt-engine --test simulator`, and steer it with these:
//!
//! | Variable | Does |
//! |---|---|
//! | `SEEDS=10000` | Tries more seeds |
//! | `SEED=N` | Replays one, and prints its scenario and its log |
//! | `TRACE=1` | Prints every event and action too, also of a named test |
#![cfg(test)]

mod cases;
mod rules;
mod scenario;
mod seeds;
mod tuple;
mod world;

use std::time::Duration;

fn setting(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|number| number.parse().expect("a number"))
}

const fn ms(milliseconds: u64) -> Duration {
    Duration::from_millis(milliseconds)
}
