//! Why bytes or a value do not fit a schema, and why a schema cannot be used.

use std::fmt;

use polybolt_core::value::{Value, ValueError, excerpt};

/// Of a longer path, an error shows the start.
const SHOWN_STEPS: usize = 8;

/// How a value differs from its schema, and the path to that place in the value.
#[derive(Debug)]
pub struct SchemaMismatch(Box<(MismatchKind, Vec<String>)>);

#[derive(Debug, thiserror::Error)]
pub(super) enum MismatchKind {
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
    WrongType { found: String, wanted: String },
    #[error(
        "it fits both `{a}` and `{b}`. Name its branch, as in {{\"{b}\": …}}; the sink's `type` can name that of a whole value",
        a = .0[0], b = .0[1]
    )]
    TwoBranches([String; 2]),
    #[error(
        "it fits both `{a}` and `{b}`. Name its message, in `message` or in the field that is the sink's `type`",
        a = .0[0], b = .0[1]
    )]
    TwoMessages([String; 2]),
    #[error("its type is {name:?}, and the schema has only {known}")]
    UnknownType { name: String, known: String },
    #[error("only one field of the oneof `{0}` may be set")]
    Oneof(String),
    #[error(transparent)]
    Value(#[from] ValueError),
    #[error(transparent)]
    Protobuf(#[from] prost_reflect::prost::DecodeError),
}

impl SchemaMismatch {
    #[cold]
    pub(super) fn new(kind: impl Into<MismatchKind>) -> Self {
        Self(Box::new((kind.into(), Vec::new())))
    }

    /// The error for a value that is not what a schema wants.
    #[cold]
    pub(super) fn wrong_type(value: &Value<'_>, wanted: impl fmt::Display) -> Self {
        let found = match value {
            Value::Int(number) => format!("the integer {number}"),
            Value::Decimal(text) => format!("the decimal {text:.60}"),
            Value::Float(number) => format!("the float {number:?}"),
            Value::Text(text) => format!("the text {:?}", excerpt(text.as_bytes())),
            Value::Bytes(bytes) => format!("a string of {} bytes", bytes.len()),
            Value::Nil => "nil".to_owned(),
            other => format!("a {}", other.kind()),
        };
        Self::new(MismatchKind::WrongType { found, wanted: wanted.to_string() })
    }

    /// The error for the name of a branch or a message that is not among `known`.
    #[cold]
    pub(super) fn unknown_type(name: &str, known: String) -> Self {
        Self::new(MismatchKind::UnknownType { name: excerpt(name.as_bytes()), known })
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

    /// Whether the value fits more than one branch of a union.
    pub(super) fn is_ambiguity(&self) -> bool {
        matches!(self.0.0, MismatchKind::TwoBranches(_))
    }

    /// The length of the path to the mismatch.
    pub(super) fn depth(&self) -> usize {
        self.0.1.len()
    }
}

impl fmt::Display for SchemaMismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (kind, steps) = &*self.0;
        if !steps.is_empty() {
            let path: String = steps.iter().rev().take(SHOWN_STEPS).map(String::as_str).collect();
            let more = if steps.len() > SHOWN_STEPS { "…" } else { "" };
            write!(f, "at `{}{more}`: ", path.trim_start_matches('.'))?;
        }
        kind.fmt(f)
    }
}

impl std::error::Error for SchemaMismatch {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.0.0.source()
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
    #[error("its types nest more than {0} levels deep")]
    TooDeep(usize),
    #[error("{0} uses Protobuf editions, and only the syntaxes proto2 and proto3 can be read")]
    Edition(String),
    #[error("{file}: {flaw}")]
    Unsound { file: String, flaw: String },
    #[error("the default of the field `{field}` is wrong: {source}")]
    Default { field: String, source: SchemaMismatch },
    #[error(
        "a decimal is a `type` of `bytes` or `fixed` with an integer `precision`, and a `scale` no larger, unlike {0}"
    )]
    Decimal(String),
    // Only this form names the file, line and column.
    #[error("{0:?}")]
    Protobuf(#[from] protox::Error),
}
