//! What a schema says about one part of its records, for checking picks and tests before a run.

use std::fmt;

use polybolt_core::value::decimal;

use crate::Literal;

/// The types that a part can have besides nil. Or the first step of its path that the schema rules out, with the keys
/// that do exist there.
pub type PartTypes = Result<Vec<PartType>, (usize, Vec<String>)>;

/// A type, as far as a test can tell it from others.
#[derive(Debug, Clone, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum PartType {
    Bool,
    Integer,
    Float,
    /// It is read as text.
    Decimal,
    /// Text or bytes.
    Text,
    /// An enum's symbols.
    Symbols(Vec<String>),
    /// A list or a map.
    Container,
    /// The schema does not say.
    Any,
}

impl PartType {
    /// Whether a value of this type can equal a literal.
    pub fn can_equal(&self, literal: &Literal) -> bool {
        match (self, literal) {
            (Self::Integer, Literal::Number(text)) => decimal::to_integer(text).is_some(),
            (Self::Decimal, Literal::Text(text)) => decimal::is_valid(text.as_bytes()),
            (Self::Symbols(symbols), Literal::Text(text)) => symbols.contains(text),
            (Self::Any, _)
            | (_, Literal::Nil)
            | (Self::Bool, Literal::Bool(_))
            | (Self::Float | Self::Decimal, Literal::Number(_))
            | (Self::Text, Literal::Text(_)) => true,
            _ => false,
        }
    }

    /// Whether a pattern can be found in a value of this type.
    pub fn is_text(&self) -> bool {
        matches!(self, Self::Decimal | Self::Text | Self::Symbols(_) | Self::Any)
    }
}

impl fmt::Display for PartType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Bool => "a bool",
            Self::Integer => "an integer",
            Self::Float => "a float",
            Self::Decimal => "a decimal",
            Self::Text => "text",
            Self::Symbols(symbols) => return write!(f, "one of {:.200}", symbols.join(", ")),
            Self::Container => "a list or a map",
            Self::Any => "anything",
        })
    }
}
