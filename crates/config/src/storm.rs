//! `config`: the user's own settings, Storm's keys among them, and the `conf` that Storm's clients expect.

use std::collections::BTreeMap;
use std::time::Duration;

use polybolt_core::plan::{Codec, MAX_TASKS};
use serde_json::{Map, Value as Json};

use crate::checker::{Checker, MILLISECOND, Setting};
use crate::diagnostic::quote;
use crate::limits::{MAX_COUNT, MAX_DURATION};
use crate::report::nearest;

pub(super) const TICK: &str = "topology.tick.tuple.freq.secs";
pub(super) const MAX_PENDING: &str = "topology.max.spout.pending";
const MESSAGE_TIMEOUT: &str = "topology.message.timeout.secs";
const MESSAGE_TIMEOUTS_ON: &str = "topology.enable.message.timeouts";
const SUBPROCESS_TIMEOUT: &str = "topology.subprocess.timeout.secs";
const WORKER_TIMEOUT: &str = "supervisor.worker.timeout.secs";
const TASKS: &str = "topology.tasks";
const MAX_PARALLELISM: &str = "topology.max.task.parallelism";
const ENVIRONMENT: &str = "topology.environment";
const SERIALIZER: &str = "topology.multilang.serializer";
const NAME: &str = "topology.name";
const DEBUG: &str = "topology.debug";
const ID: &str = "storm.id";

const SUPPORTED_KEYS: &[&str] = &[
    TICK,
    MAX_PENDING,
    MESSAGE_TIMEOUT,
    MESSAGE_TIMEOUTS_ON,
    SUBPROCESS_TIMEOUT,
    WORKER_TIMEOUT,
    TASKS,
    MAX_PARALLELISM,
    ENVIRONMENT,
    SERIALIZER,
    NAME,
    DEBUG,
    ID,
];
const STORM_PREFIXES: &[&str] = &["topology.", "storm.", "supervisor.", "nimbus."];

/// Why some of the most used keys have no equivalent here.
const REASONS: &[(&str, &str)] = &[
    ("topology.workers", "one host runs every task"),
    ("topology.acker.executors", "the host always tracks acks itself"),
    ("topology.shellbolt.max.pending", "the host sizes each task's queue by its speed"),
    ("topology.worker.childopts", "there is no JVM"),
];

/// Whether a key of `config` is one of Storm's that has no effect on the host.
fn is_ignored_storm_key(key: &str) -> bool {
    STORM_PREFIXES.iter().any(|prefix| key.starts_with(prefix)) && !SUPPORTED_KEYS.contains(&key)
}

/// A `config` with what it inherits, and the host's settings that its Storm keys stand for.
#[derive(Clone, Default)]
pub(super) struct StormConfig {
    values: Map<String, Json>,
    pub tick: Option<Duration>,
    pub max_pending: Option<usize>,
    pub timeout: Option<Duration>,
    pub hold_timeout: Option<Duration>,
    pub tasks: Option<usize>,
    pub max_tasks: Option<usize>,
    pub env: BTreeMap<String, String>,
    pub serializer: Option<Codec>,
}

impl StormConfig {
    /// The handshake's `conf`. Storm's timeouts in it are the ones in force, however they were set.
    pub fn conf(&self, topology: &str, timeout: Duration, hold: Duration) -> Map<String, Json> {
        let mut conf = self.values.clone();
        conf.entry(NAME).or_insert_with(|| topology.into());
        conf.entry(ID).or_insert_with(|| format!("{topology}-1-0").into());
        conf.entry(DEBUG).or_insert(false.into());
        conf.entry(TICK).or_insert(Json::Null);
        conf.entry(MAX_PENDING).or_insert(self.max_pending.into());
        conf.insert(MESSAGE_TIMEOUT.into(), seconds(hold));
        conf.insert(SUBPROCESS_TIMEOUT.into(), seconds(timeout));
        conf
    }
}

/// Whole seconds are an integer, as Storm has them.
pub(super) fn seconds(span: Duration) -> Json {
    if span.subsec_nanos() == 0 { span.as_secs().into() } else { span.as_secs_f64().into() }
}

impl Checker<'_> {
    pub fn config(&mut self, setting: Option<Setting<'_>>, inherited: &StormConfig) -> StormConfig {
        let mut config = inherited.clone();
        let mut entries = self.entries(setting);
        // A later key wins. The worker timeout is only a fallback, so it goes first. Turning message timeouts off
        // overrides their length, so it goes last.
        entries
            .sort_by_key(|entry| (entry.key != WORKER_TIMEOUT, entry.key == MESSAGE_TIMEOUTS_ON));
        for entry in entries {
            match entry.node.to_json() {
                Ok(value) => {
                    config.values.insert(entry.key.to_owned(), value);
                }
                Err(diagnostic) => self.report.add(diagnostic),
            }
            self.apply_storm_key(entry, &mut config);
        }
        config
    }

    fn apply_storm_key(&mut self, entry: Setting<'_>, config: &mut StormConfig) {
        let given = Some(entry).filter(|entry| !entry.node.is_null());
        // To Storm, 0 means no ticks and no limit.
        let nonzero = given.filter(|entry| entry.node.text() != Some("0"));
        match entry.key {
            TICK => config.tick = nonzero.and_then(|period| self.seconds(period)),
            MAX_PENDING => config.max_pending = nonzero.and_then(|n| self.count(n, 1..=MAX_COUNT)),
            MESSAGE_TIMEOUT => config.hold_timeout = given.and_then(|span| self.seconds(span)),
            MESSAGE_TIMEOUTS_ON => {
                let off = given.and_then(|flag| self.flag(flag)) == Some(false);
                if off {
                    config.hold_timeout = Some(MAX_DURATION);
                }
            }
            SUBPROCESS_TIMEOUT | WORKER_TIMEOUT => {
                config.timeout = given.and_then(|span| self.seconds(span)).or(config.timeout);
            }
            TASKS => config.tasks = given.and_then(|n| self.count(n, 1..=MAX_TASKS)),
            MAX_PARALLELISM => config.max_tasks = given.and_then(|n| self.count(n, 1..=MAX_COUNT)),
            ENVIRONMENT => config.env.append(&mut self.environment(given)),
            SERIALIZER => config.serializer = given.and_then(|class| self.serializer(class)),
            DEBUG => {
                // The text "false", as a variable gives it, would be true to Python.
                let debug = given.and_then(|flag| self.flag(flag)).unwrap_or_default();
                config.values.insert(DEBUG.into(), debug.into());
            }
            key if is_ignored_storm_key(key) => self.warn_of_ignored_key(entry),
            _ => {}
        }
    }

    fn warn_of_ignored_key(&mut self, entry: Setting<'_>) {
        let reason = REASONS.iter().find(|(key, _)| *key == entry.key);
        let typo = nearest(entry.key, SUPPORTED_KEYS)
            .filter(|near| strsim::osa_distance(near, entry.key) <= 3);
        let suggestion = match (reason, typo) {
            (Some((_, reason)), _) => format!("{reason}; remove it unless a component reads it"),
            (None, Some(near)) => format!("did you mean `{near}`?"),
            (None, None) => "remove it unless a component reads it".to_owned(),
        };
        let message = format!("{} has no meaning here", quote(entry.key));
        self.report.warn(entry.node.key_at, message, suggestion);
    }

    fn seconds(&mut self, setting: Setting<'_>) -> Option<Duration> {
        let number = setting.node.text().and_then(|text| text.trim().parse().ok());
        let span = number.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        self.or_report(span.filter(|span| (MILLISECOND..=MAX_DURATION).contains(span)), || {
            setting
                .must_be(&format!("a number of seconds from 0.001 to {}", MAX_DURATION.as_secs()))
        })
    }

    /// The codec that a serializer class stands for. Storm's JSON class is its default, so it rules out no codec.
    fn serializer(&mut self, class: Setting<'_>) -> Option<Codec> {
        let name = self.text(class)?.to_ascii_lowercase();
        if name.contains("messagepack") || name.contains("msgpack") {
            return Some(Codec::Msgpack);
        }
        if !name.ends_with("jsonserializer") {
            let message = format!("the serializer {} has no twin here", class.node.shown());
            self.report.warn(class.node.at, message, "set `serializer` to `json` or `msgpack`");
        }
        None
    }
}
