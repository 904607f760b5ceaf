//! The cases as data. `protocol/cases/README.md` explains the words.

use std::fmt;

use include_dir::{Dir, include_dir};
use polybolt_config::yaml;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::Error;
use super::data::expand;
use super::expect::Expectation;

static FILES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/../../protocol/cases");

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Dialect {
    Framed,
    Classic,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Codec {
    Json,
    Msgpack,
}

impl Codec {
    pub fn name(self) -> &'static str {
        if self == Self::Json { "json" } else { "msgpack" }
    }
}

/// How one run of a case is spoken.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub struct Mode {
    pub dialect: Dialect,
    pub codec: Codec,
}

impl Mode {
    pub fn all() -> impl Iterator<Item = Self> {
        let codecs = |dialect| [Codec::Json, Codec::Msgpack].map(|codec| Self { dialect, codec });
        [Dialect::Framed, Dialect::Classic].into_iter().flat_map(codecs)
    }
}

impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let dialect = if self.dialect == Dialect::Framed { "framed" } else { "classic" };
        write!(f, "{dialect} {}", self.codec.name())
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Subject {
    #[default]
    Bolt,
    Manual,
    Concurrent,
    Batching,
    Spout,
    Aggregator,
    State,
}

impl Subject {
    /// Its name in `POLYBOLT_SUBJECT`, and the ability that it takes.
    pub fn name_and_ability(self) -> (&'static str, Option<&'static str>) {
        match self {
            Self::Bolt => ("bolt", None),
            Self::Manual => ("manual", None),
            Self::Concurrent => ("concurrent", Some("concurrency")),
            Self::Batching => ("batching", Some("batching")),
            Self::Spout => ("spout", Some("spout")),
            Self::Aggregator => ("aggregator", Some("aggregator")),
            Self::State => ("state", Some("state")),
        }
    }

    /// The `kind` that it must report with `ready`.
    pub fn kind(self) -> Option<&'static str> {
        matches!(self, Self::Aggregator | Self::State).then(|| self.name_and_ability().0)
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Case {
    pub name: String,
    pub rule: String,
    #[serde(default)]
    pub subject: Subject,
    pub dialect: Option<Dialect>,
    pub codec: Option<Codec>,
    pub needs: Option<String>,
    #[serde(default)]
    pub conf: Map<String, Value>,
    #[serde(default)]
    pub offer: Map<String, Value>,
    #[serde(default)]
    pub byte_by_byte: bool,
    pub steps: Vec<Step>,
}

impl Case {
    pub fn applies_to(&self, mode: Mode) -> bool {
        self.dialect.is_none_or(|only| only == mode.dialect)
            && self.codec.is_none_or(|only| only == mode.codec)
    }

    /// Whether it makes an offer that the subject cannot take.
    pub fn tests_fallback(&self) -> bool {
        self.dialect == Some(Dialect::Classic) && !self.offer.is_empty()
    }
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Step {
    Send(Vec<Value>),
    /// `Send`, with keys added to the frame or to each message.
    SendWith {
        tuples: Vec<Value>,
        with: Map<String, Value>,
    },
    Echo(Vec<Value>),
    Frame(Value),
    /// Opens a share, with these keys over those of a default batch.
    Begin(Map<String, Value>),
    Complete,
    Tick,
    Heartbeat,
    Activate,
    Deactivate,
    Next(usize),
    Exhaust,
    Ack(Vec<u64>),
    Fail(Vec<u64>),
    Close,
    Cut,
    Expect(Box<Expectation>),
}

/// Every built-in case, named `FILE/NAME`.
pub fn load() -> Result<Vec<Case>, Error> {
    let mut files: Vec<_> = FILES.files().collect();
    files.sort_by_key(|file| file.path());
    let mut cases = Vec::new();
    for file in files {
        let path = file.path().to_string_lossy();
        let Some(group) = path.strip_suffix(".yaml") else { continue };
        let parsed = parse(file.contents_utf8().unwrap_or_default());
        let parsed = parsed.map_err(|error| Error::Cases(path.to_string(), error))?;
        cases.extend(
            parsed.into_iter().map(|case| Case { name: format!("{group}/{}", case.name), ..case }),
        );
    }
    Ok(cases)
}

fn parse(text: &str) -> Result<Vec<Case>, String> {
    let root = yaml::load(text)
        .map_err(|errors| errors.iter().map(ToString::to_string).collect::<String>())?;
    let data = root.to_json().map_err(|error| error.to_string())?;
    serde_json::from_value(expand(data)).map_err(|error| error.to_string())
}
