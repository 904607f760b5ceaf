//! The keys of a component that is a child process.

use std::collections::BTreeMap;
use std::time::Duration;

use polybolt_core::plan::{Codec, MAX_TASKS, ProcessSpec};

use crate::checker::{CheckedMap, Checker, MILLISECOND, Setting, collect_all};
use crate::diagnostic::{Diagnostic, quote};
use crate::keys;
use crate::limits::{MAX_CONCURRENCY, MAX_COUNT, MAX_MEMORY_BYTES};
use crate::storm::StormConfig;
use crate::yaml::Scalar;

const CODECS: &[(&str, Codec)] = &[("json", Codec::Json), ("msgpack", Codec::Msgpack)];
const SHELL_OPERATORS: &[&str] = &["|", "||", "&&", ";", "&", "<", ">", ">>", "2>", "2>&1"];

impl Checker<'_> {
    pub fn process(
        &mut self,
        map: &CheckedMap<'_>,
        config: &StormConfig,
        topology: &str,
    ) -> ProcessSpec {
        let command = map.get("command").and_then(|command| self.command(command));
        let mut env = config.env.clone();
        env.append(&mut self.environment(map.get("env")));
        let cwd = map.get("cwd").and_then(|cwd| self.path(cwd));
        let serializer = map.get("serializer").and_then(|name| self.choice(name, CODECS));
        let concurrency = map.fixed("concurrency").and_then(|n| self.count(n, 1..=MAX_CONCURRENCY));
        let default = ProcessSpec::default();
        let mut duration = |key| map.get(key).and_then(|span| self.duration(span, MILLISECOND));
        let timeout = duration("timeout").or(config.timeout).unwrap_or(default.timeout);
        let hold_timeout =
            duration("hold_timeout").or(config.hold_timeout).unwrap_or(default.hold_timeout);
        let startup_timeout = duration("startup_timeout").unwrap_or(default.startup_timeout);
        let (batch_size, batch_age) =
            map.get("batch").map(|batch| self.batch(batch, hold_timeout)).unwrap_or_default();
        let max_memory = map.get("max_memory").and_then(|size| self.size(size, MAX_MEMORY_BYTES));
        ProcessSpec {
            command: command.unwrap_or_default(),
            env,
            cwd: cwd.unwrap_or_else(|| self.folder.to_owned()),
            conf: config.conf(topology, timeout, hold_timeout),
            serializer: serializer.or(config.serializer),
            concurrency: concurrency.unwrap_or(default.concurrency),
            batch_size,
            batch_age,
            timeout,
            hold_timeout,
            startup_timeout,
            max_memory: max_memory.map(|bytes| bytes as u64),
            debugged: false,
        }
    }

    pub fn parallelism(&mut self, map: &CheckedMap<'_>, config: &StormConfig) -> usize {
        let own = map.fixed("parallelism").and_then(|count| self.count(count, 1..=MAX_TASKS));
        own.or(config.tasks).unwrap_or(1).min(config.max_tasks.unwrap_or(MAX_TASKS))
    }

    pub fn environment(&mut self, setting: Option<Setting<'_>>) -> BTreeMap<String, String> {
        let variables = self.entries(setting).into_iter().filter_map(|variable| {
            if variable.key.is_empty() || variable.key.contains(['=', '\0']) {
                let message = format!("{} cannot be the name of a variable", quote(variable.key));
                self.report.error(variable.node.key_at, message, "write `NAME: value`");
                return None;
            }
            Some((variable.key.to_owned(), self.any_text(variable)?.to_owned()))
        });
        variables.collect()
    }

    fn batch(&mut self, batch: Setting<'_>, hold: Duration) -> (Option<usize>, Option<Duration>) {
        let map = self.nested_map(batch, &keys::BATCH);
        let size = map.get("size").and_then(|size| self.count(size, 1..=MAX_COUNT));
        let age = map.get("age").and_then(|setting| {
            let age = self.duration(setting, MILLISECOND)?;
            if age >= hold {
                let hold = humantime::format_duration(hold);
                let message = format!(
                    "a partial batch fails by `hold_timeout` ({hold}) before it is this old"
                );
                self.report.warn(setting.node.at, message, "lower `age`, or raise `hold_timeout`");
            }
            Some(age)
        });
        (size, age)
    }

    pub fn command(&mut self, setting: Setting<'_>) -> Option<Vec<String>> {
        let words = match setting.node.scalar() {
            Some(scalar) => self.command_line(setting, scalar)?,
            None => collect_all(setting.each().map(|word| match word.node.scalar() {
                // An argument `null` or `~` is text like any other.
                Some(scalar) if word.node.is_null() => Some(scalar.text.clone()),
                _ => self.any_text(word).map(str::to_owned),
            }))?,
        };
        let has_program = words.first().is_some_and(|program| !program.is_empty());
        self.or_report(has_program.then_some(words), || {
            Diagnostic::error(setting.node.at, "`command` names no program")
                .suggest("write it like `[python3, bolt.py]`")
        })
    }

    fn command_line(&mut self, setting: Setting<'_>, scalar: &Scalar) -> Option<Vec<String>> {
        let (line, at) = (self.any_text(setting)?, setting.node.at);
        let words = self.or_report(split(scalar), || {
            Diagnostic::error(at, "`command` ends inside quotes, or with a backslash")
                .suggest("close the quotes, or write the command as a list")
        })?;
        if words.first().is_some_and(|first| first.contains('=') && !first.contains('/')) {
            let message = "no shell runs `command`, so it cannot start by setting a variable";
            self.report.error(at, message, "move the variable to `env`");
        }
        let bare = |word: &str| words.iter().any(|split| split == word);
        let operator =
            line.split_whitespace().find(|word| SHELL_OPERATORS.contains(word) && bare(word));
        if let Some(operator) = operator {
            let message = format!("no shell runs `command`, so `{operator}` is only an argument");
            self.report.warn(at, message, "for a shell, write `[sh, -c, \"…\"]`");
        }
        Some(words)
    }
}

/// Splits as a shell would, but a substituted value stays in its word whatever spaces or quotes it holds.
/// Only a value that is the whole command is itself split.
fn split(scalar: &Scalar) -> Option<Vec<String>> {
    let text = scalar.text.as_str();
    let inserted = scalar.template.as_ref().map_or(&[][..], |template| &template.inserted);
    if matches!(inserted, [only] if only.len() == text.trim().len()) {
        return shlex::split(text);
    }
    // Each substituted value is replaced by its number between two NULs, which the text itself cannot hold.
    let mut line = String::new();
    let mut end = 0;
    for (number, part) in inserted.iter().enumerate() {
        line.push_str(&text[end..part.start]);
        if !part.is_empty() {
            line.push_str(&format!("\0{number}\0"));
        }
        end = part.end;
    }
    line.push_str(&text[end..]);
    let restore = |word: &String| {
        let pieces = word.split('\0').enumerate().map(|(index, piece)| match index % 2 {
            0 => Some(piece),
            _ => text.get(inserted.get(piece.parse::<usize>().ok()?)?.clone()),
        });
        pieces.collect::<Option<String>>()
    };
    shlex::split(&line)?.iter().map(restore).collect()
}
