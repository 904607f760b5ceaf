//! The built-in test cases. `protocol/cases/README.md` describes their format.

use std::fmt;

use include_dir::{Dir, include_dir};
use polybolt_config::yaml;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::data::expand;
use super::error::KitError;
use super::expect::Expectation;
use super::subject::Subject;
use super::turns::Stored;

static FILES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/../../protocol/cases");

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum CaseDialect {
    Framed,
    Classic,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum CaseCodec {
    Json,
    Msgpack,
}

impl CaseCodec {
    pub fn name(self) -> &'static str {
        if self == Self::Json { "json" } else { "msgpack" }
    }
}

/// The dialect and codec in which a case is run.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub struct WireMode {
    pub dialect: CaseDialect,
    pub codec: CaseCodec,
}

impl WireMode {
    pub fn all() -> impl Iterator<Item = Self> {
        let codecs =
            |dialect| [CaseCodec::Json, CaseCodec::Msgpack].map(|codec| Self { dialect, codec });
        [CaseDialect::Framed, CaseDialect::Classic].into_iter().flat_map(codecs)
    }
}

impl fmt::Display for WireMode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let dialect = if self.dialect == CaseDialect::Framed { "framed" } else { "classic" };
        write!(f, "{dialect} {}", self.codec.name())
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Case {
    pub name: String,
    pub rule: String,
    #[serde(default)]
    pub subject: Subject,
    pub dialect: Option<CaseDialect>,
    pub codec: Option<CaseCodec>,
    pub needs: Option<String>,
    #[serde(default)]
    pub conf: Map<String, Value>,
    #[serde(default)]
    pub offer: Map<String, Value>,
    #[serde(default)]
    pub byte_by_byte: bool,
    pub steps: Vec<CaseStep>,
}

impl Case {
    pub fn applies_to(&self, mode: WireMode) -> bool {
        self.dialect.is_none_or(|only| only == mode.dialect)
            && self.codec.is_none_or(|only| only == mode.codec)
    }

    /// Whether the handshake makes an offer that the subject must decline, falling back to classic.
    pub fn tests_fallback(&self) -> bool {
        self.dialect == Some(CaseDialect::Classic) && !self.offer.is_empty()
    }
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum CaseStep {
    Send(Vec<Value>),
    /// `Send`, with keys added to the frame or to each message.
    SendWith {
        tuples: Vec<Value>,
        with: Map<String, Value>,
    },
    Echo(Vec<Value>),
    Frame(Value),
    /// Begins an exactly-once batch. These keys override the default ones.
    Begin(Map<String, Value>),
    Complete,
    Turns(Vec<Value>),
    /// What the key of each later turn begins with.
    Stored(Stored),
    Tick,
    Heartbeat,
    Activate,
    Deactivate,
    Next(usize),
    /// Sends `next` until the spout has no tuples left.
    Exhaust,
    Ack(Vec<u64>),
    Fail(Vec<u64>),
    Close,
    /// Closes the subject's input in the middle of a message.
    #[serde(rename = "cut")]
    Truncate,
    Expect(Box<Expectation>),
}

/// Every built-in case, named `FILE/NAME`.
pub fn load() -> Result<Vec<Case>, KitError> {
    let mut files: Vec<_> = FILES.files().collect();
    files.sort_by_key(|file| file.path());
    let mut cases = Vec::new();
    for file in files {
        let path = file.path().to_string_lossy();
        let Some(group) = path.strip_suffix(".yaml") else { continue };
        let parsed = parse(file.contents_utf8().unwrap_or_default());
        let parsed = parsed.map_err(|error| KitError::Cases(path.to_string(), error))?;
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
