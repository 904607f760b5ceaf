//! `polybolt state`: reading and moving the state that the host keeps.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};

use clap::{Args, Subcommand};
use polybolt_config::Topology;
use polybolt_core::counted;
use polybolt_core::state::Restored;
use polybolt_engine::state::inspect::{BoltState, InspectError};
use polybolt_kafka::{KafkaError, StoredState};
use serde::de::IgnoredAny;

use super::commands::print;
use crate::runtime::{self, LoadError};

/// A line holds all of one key's lists and maps, and is loaded in one transaction.
const MAX_LINE_BYTES: usize = 256 << 20;
/// A transaction of a load ends with the line that passes this.
const BYTES_PER_TRANSACTION: usize = 2 << 20;

#[derive(Subcommand)]
pub(super) enum StateSubcommand {
    /// Print one key's state as JSON. The topology may be running
    Get {
        #[command(flatten)]
        of: BoltArgs,
        /// Each field of the key, as JSON or as plain text; or all of them as a JSON list
        #[arg(allow_negative_numbers = true)]
        key: Vec<String>,
    },
    /// Print every key's state, a JSON line each. The topology may be running
    Dump(BoltArgs),
    /// Give a stopped topology's bolt, which has no state, the keys in such lines
    Load {
        #[command(flatten)]
        of: BoltArgs,
        /// The file of lines, or - for standard input
        #[arg(default_value = "-")]
        lines: PathBuf,
    },
    /// Pass a bolt's state on to its new name, while the topology is stopped
    Rename {
        #[command(flatten)]
        of: BoltArgs,
        /// The name that the bolt has in the topology now
        new_name: String,
    },
    /// Delete a bolt's state, while the topology is stopped
    Drop(BoltArgs),
}

#[derive(Args)]
pub(super) struct BoltArgs {
    /// The topology: YAML, or a Python, Ruby or C# program
    file: PathBuf,
    /// The name under which the state is kept
    bolt: String,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum StateCommandError {
    #[error(transparent)]
    Load(#[from] LoadError),
    #[error(transparent)]
    Kafka(#[from] KafkaError),
    #[error(transparent)]
    Inspect(#[from] InspectError),
    #[error("{bolt} has no state for the key {key}")]
    NoSuchKey { bolt: String, key: String },
    #[error("cannot read {0}: {1}")]
    Unreadable(String, #[source] io::Error),
    #[error("cannot write the dump: {0}")]
    Unwritable(#[source] io::Error),
    #[error("{0} line {1}: {2}. Nothing was loaded")]
    BadLine(String, usize, #[source] InspectError),
    #[error("{0} line {1} is longer than {limit} MiB. Nothing was loaded", limit = MAX_LINE_BYTES >> 20)]
    LongLine(String, usize),
}

impl StateCommandError {
    pub fn is_usage(&self) -> bool {
        match self {
            Self::Load(_) | Self::Inspect(InspectError::Shape(_) | InspectError::Json(_)) => true,
            Self::Kafka(error) => error.is_usage(),
            _ => false,
        }
    }
}

type Result<T> = std::result::Result<T, StateCommandError>;

pub(super) fn run(command: StateSubcommand) -> Result<()> {
    use StateSubcommand::{Drop, Dump, Get, Load, Rename};
    let (Get { of, .. } | Dump(of) | Load { of, .. } | Rename { of, .. } | Drop(of)) = &command;
    let (topology, bolt) = (runtime::load(&of.file, None)?.in_stages(), of.bolt.as_str());
    let mut stored = StoredState::find(&topology)?;
    match &command {
        Get { key, .. } => {
            let (state, key) = (open(&topology, bolt, stored.read(bolt)?)?, key_of(key));
            let missing =
                || StateCommandError::NoSuchKey { bolt: bolt.to_owned(), key: key.clone() };
            print(String::from_utf8_lossy(&state.get(&key)?.ok_or_else(missing)?));
        }
        Dump(_) => dump(&open(&topology, bolt, stored.read(bolt)?)?)?,
        Load { lines, .. } => {
            let count = load(&topology, stored, bolt, lines)?;
            print(format!("{bolt}: loaded {}", counted(count, "line")));
        }
        Rename { new_name, .. } => {
            stored.rename(bolt, new_name)?;
            print(format!("{bolt}: its state is now that of {new_name}"));
        }
        Drop(_) => {
            stored.drop_bolt(bolt)?;
            print(format!("{bolt}: its state is deleted"));
        }
    }
    Ok(())
}

fn open(topology: &Topology, bolt: &str, restored: Restored) -> Result<BoltState> {
    let found = topology.plan.iter().find(|(_, component)| component.name == bolt);
    let (id, _) = found.ok_or_else(|| InspectError::NoState(bolt.to_owned()))?;
    Ok(BoltState::open(&topology.plan, id, restored)?)
}

/// The key as a JSON list.
fn key_of(words: &[String]) -> String {
    let is_json = |word: &str| serde_json::from_str::<IgnoredAny>(word).is_ok();
    let field = |word: &String| match is_json(word) {
        true => word.clone(),
        false => serde_json::Value::from(word.as_str()).to_string(),
    };
    match words {
        [list] if list.starts_with('[') && is_json(list) => list.clone(),
        fields => format!("[{}]", Vec::from_iter(fields.iter().map(field)).join(",")),
    }
}

fn dump(state: &BoltState) -> Result<()> {
    let (mut out, mut written) = (BufWriter::new(io::stdout().lock()), Ok(()));
    state.dump(|line| {
        written = out.write_all(line).and_then(|()| out.write_all(b"\n"));
        written.is_ok()
    })?;
    match written.and_then(|()| out.flush()) {
        // A reader such as `head` has all that it wants.
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written.map_err(StateCommandError::Unwritable),
    }
}

/// Returns how many lines were loaded.
fn load(topology: &Topology, stored: StoredState, bolt: &str, path: &Path) -> Result<usize> {
    let is_stdin = path == Path::new("-");
    let name = if is_stdin { "stdin".to_owned() } else { path.display().to_string() };
    let unreadable = |error| StateCommandError::Unreadable(name.clone(), error);
    let mut input: Box<dyn BufRead> = match is_stdin {
        true => Box::new(io::stdin().lock()),
        false => Box::new(BufReader::new(File::open(path).map_err(unreadable)?)),
    };
    stored.load(bolt, |restored, commit| {
        let mut state = open(topology, bolt, restored.clone())?;
        let (mut line, mut count, mut bytes) = (Vec::new(), 0, 0);
        for number in 1.. {
            line.clear();
            let mut limited = input.by_ref().take(MAX_LINE_BYTES as u64 + 1);
            if limited.read_until(b'\n', &mut line).map_err(unreadable)? == 0 {
                break;
            } else if line.len() > MAX_LINE_BYTES {
                return Err(StateCommandError::LongLine(name.clone(), number));
            } else if line.trim_ascii().is_empty() {
                continue;
            }
            let bad = |error| StateCommandError::BadLine(name.clone(), number, error);
            state.load(line.trim_ascii()).map_err(bad)?;
            (count, bytes) = (count + 1, bytes + line.len());
            if bytes >= BYTES_PER_TRANSACTION {
                commit(state.take_changes())?;
                (state, bytes) = (open(topology, bolt, restored.clone())?, 0);
            }
        }
        commit(state.take_changes())?;
        Ok(count)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_its_fields_or_one_list() {
        let key = |words: &[&str]| key_of(&Vec::from_iter(words.iter().map(|&word| word.into())));
        assert_eq!(key(&["ann", "-7", "\"7\"", "007"]), r#"["ann",-7,"7","007"]"#);
        assert_eq!(
            [key(&[r#"["a", 1]"#]), key(&["[a]"]), key(&[])],
            [r#"["a", 1]"#, r#"["[a]"]"#, "[]"]
        );
    }
}
