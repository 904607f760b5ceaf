//! Why bytes or a value do not fit a schema, and the bound on what one record may cost.

use std::fmt;

use polybolt_core::value::excerpt;
use polybolt_core::value::{MAX_DEPTH, Value, ValueError};

const BASE_ALLOWANCE: usize = 256 << 10;
const ALLOWANCE_PER_BYTE: usize = 256;
const LARGEST_ALLOWANCE: usize = 64 << 20;
/// Of a longer path, an error shows the start.
const SHOWN_STEPS: usize = 8;

/// A fault, and the place in the value that has it.
#[derive(Debug)]
pub struct Misfit(Box<(Fault, Vec<String>)>);

#[derive(Debug, thiserror::Error)]
pub(super) enum Fault {
    #[error("it ends too soon")]
    Truncated,
    #[error("{0} bytes are left over at its end")]
    LeftOver(usize),
    #[error("it has {0} that is out of range")]
    OutOfRange(&'static str),
    #[error("it expands past the limit of {0} bytes for a record of its size")]
    TooLarge(usize),
    #[error("it is written as {writer}, which cannot be read as {reader}")]
    Unresolved { writer: String, reader: String },
    #[error("the reader's enum has neither the symbol {0} nor a default")]
    UnknownSymbol(String),
    #[error("it is missing, and has no default")]
    Missing,
    #[error("the schema has no such field")]
    UnknownField,
    #[error("{found} does not fit {wanted}")]
    Unfit { found: String, wanted: String },
    #[error("only one field of the oneof `{0}` may be set")]
    Oneof(String),
    #[error(transparent)]
    Value(#[from] ValueError),
    #[error(transparent)]
    Protobuf(#[from] prost_reflect::prost::DecodeError),
}

impl Misfit {
    #[cold]
    pub(super) fn new(fault: impl Into<Fault>) -> Self {
        Self(Box::new((fault.into(), Vec::new())))
    }

    /// The error for a value that is not what a schema wants.
    #[cold]
    pub(super) fn unfit(value: &Value<'_>, wanted: impl fmt::Display) -> Self {
        let found = match value {
            Value::Int(number) => format!("the integer {number}"),
            Value::Float(number) => format!("the float {number:?}"),
            Value::Text(text) => format!("the text {:?}", excerpt(text.as_bytes())),
            Value::Bytes(bytes) => format!("a string of {} bytes", bytes.len()),
            Value::Nil => "nil".to_owned(),
            other => format!("a {}", other.kind()),
        };
        Self::new(Fault::Unfit { found, wanted: wanted.to_string() })
    }

    #[cold]
    pub(super) fn under(mut self, key: &str) -> Self {
        self.0.1.push(format!(".{}", excerpt(key.as_bytes())));
        self
    }

    #[cold]
    pub(super) fn at(mut self, index: usize) -> Self {
        self.0.1.push(format!("[{index}]"));
        self
    }

    /// How far into the value the fault lies.
    pub(super) fn depth(&self) -> usize {
        self.0.1.len()
    }
}

impl fmt::Display for Misfit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (fault, steps) = &*self.0;
        if !steps.is_empty() {
            let path: String = steps.iter().rev().take(SHOWN_STEPS).map(String::as_str).collect();
            let more = if steps.len() > SHOWN_STEPS { "…" } else { "" };
            write!(f, "at `{}{more}`: ", path.trim_start_matches('.'))?;
        }
        fault.fmt(f)
    }
}

impl std::error::Error for Misfit {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.0.0.source()
    }
}

/// What one record may cost. A schema can make a few bytes stand for any amount of work and output.
pub(super) struct Allowance {
    limit: usize,
    steps: usize,
    output_end: usize,
}

impl Allowance {
    pub fn new(input: &[u8], out: &[u8]) -> Self {
        let limit = LARGEST_ALLOWANCE.min(BASE_ALLOWANCE + ALLOWANCE_PER_BYTE * input.len());
        Self { limit, steps: limit, output_end: out.len() + limit }
    }

    /// Counts steps of work, and looks at what has been written so far.
    #[inline]
    pub fn spend(&mut self, steps: usize, out: &[u8]) -> Result<(), Misfit> {
        self.steps = self.steps.saturating_sub(steps);
        if self.steps == 0 || out.len() > self.output_end {
            return Err(Misfit::new(Fault::TooLarge(self.limit)));
        }
        Ok(())
    }
}

/// How many more lists and maps may open.
#[derive(Clone, Copy)]
pub(super) struct Levels(usize);

impl Levels {
    pub const ALL: Self = Self(MAX_DEPTH);

    #[inline]
    pub fn deeper(self) -> Result<Self, Misfit> {
        self.0.checked_sub(1).map(Self).ok_or_else(|| Misfit::new(ValueError::TooDeep))
    }
}

/// Why a text is not a usable schema.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum SchemaError {
    #[error("it is not JSON: {0}")]
    Json(#[from] serde_json::Error),
    #[error(transparent)]
    Avro(Box<apache_avro::Error>),
    #[error("the type `{0}` is not defined")]
    Undefined(String),
    #[error("the default of the field `{field}` is wrong: {source}")]
    Default { field: String, source: Misfit },
    #[error(
        "a decimal is a `type` of `bytes` or `fixed` with an integer `precision`, and a `scale` no larger, unlike {0}"
    )]
    Decimal(String),
    // Only this form names the file, line and column.
    #[error("{0:?}")]
    Protobuf(#[from] protox::Error),
}
