//! The tests of a spout's `where`.

use jiter::{Jiter, Peek};
use polybolt_core::value::decimal::{self, Digits};
use polybolt_core::value::{Head, ValueError};
use regex::bytes::Regex;

use crate::{Literal, Predicate};

/// The first byte of msgpack's 32-bit float.
const SINGLE_MARKER: u8 = 0xca;

/// A value, reduced to what a [`Check`] can look at.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Operand<'a> {
    /// Nil, or a part that is absent.
    Nil,
    /// True or false.
    Bool(bool),
    /// An integer.
    Int(i128),
    /// A 64-bit float. It stands for its shortest text.
    Float(f64),
    /// A 32-bit float. It stands for every number that rounds to it.
    Single(f32),
    /// The text of a JSON number.
    Decimal(&'a [u8]),
    /// Text from a schema, which is how its decimals come too.
    TextOrDecimal(&'a [u8]),
    /// Text or bytes.
    Text(&'a [u8]),
    /// A list or a map, whose content no test looks at.
    Container,
}

impl<'a> Operand<'a> {
    /// The operand for a value in valid msgpack.
    pub fn of(packed: &'a [u8]) -> Self {
        match Head::read(&mut &*packed) {
            Ok(Head::Bool(flag)) => Self::Bool(flag),
            Ok(Head::Uint(number)) => Self::Int(number.into()),
            Ok(Head::Negative(number)) => Self::Int(number.into()),
            Ok(Head::Float(number)) if packed[0] == SINGLE_MARKER => Self::Single(number as f32),
            Ok(Head::Float(number)) => Self::Float(number),
            Ok(Head::Decimal(text)) => Self::Decimal(text),
            Ok(Head::Text(text) | Head::Bytes(text)) => Self::Text(text),
            Ok(Head::List(_) | Head::Map(_)) => Self::Container,
            Ok(Head::Nil | Head::Ext) | Err(_) => Self::Nil,
        }
    }

    /// The same for a value that a schema has decoded.
    pub fn of_schema(packed: &'a [u8]) -> Self {
        match Self::of(packed) {
            Self::Text(text) => Self::TextOrDecimal(text),
            other => other,
        }
    }

    fn text(self) -> Option<&'a [u8]> {
        if let Self::Text(text) | Self::TextOrDecimal(text) = self { Some(text) } else { None }
    }
}

/// A number in a test, in each form that it may meet.
pub struct Number {
    text: String,
    integer: Option<i128>,
    float: Option<f64>,
    single: Option<f32>,
}

impl Number {
    fn new(text: &str) -> Self {
        let integer = decimal::to_integer(text);
        let exact =
            integer.filter(|&whole| whole as f64 as i128 == whole).map(|whole| whole as f64);
        let float = exact.or_else(|| decimal::to_equal_float(text));
        Self { text: text.to_owned(), integer, float, single: text.parse().ok() }
    }

    fn equals(&self, operand: Operand<'_>) -> bool {
        let has_value_of = |text| {
            str::from_utf8(text).is_ok_and(|it| Digits::parse(it) == Digits::parse(&self.text))
        };
        match operand {
            Operand::Int(number) => self.integer == Some(number),
            Operand::Float(number) => self.float == Some(number),
            Operand::Single(number) => self.single == Some(number),
            Operand::Decimal(text) => has_value_of(text),
            Operand::TextOrDecimal(text) => decimal::is_valid(text) && has_value_of(text),
            _ => false,
        }
    }
}

/// A [`Predicate`], made ready to run.
pub enum Check {
    /// The value equals one of these scalars.
    OneOf {
        /// The texts, sorted.
        texts: Vec<Vec<u8>>,
        /// The numbers.
        numbers: Vec<Number>,
        /// Nil and the bools.
        others: Vec<Operand<'static>>,
    },
    /// The value is present and not nil, or the opposite.
    Exists(bool),
    /// The value is text in which the pattern is found.
    Matches(Regex),
    /// The value fails this check.
    Not(Box<Check>),
}

impl Check {
    /// Compiles a predicate.
    pub fn new(test: &Predicate) -> Self {
        match test {
            Predicate::OneOf(scalars) => Self::one_of(scalars),
            Predicate::Exists(wanted) => Self::Exists(*wanted),
            Predicate::Matches(pattern) => Self::Matches(pattern.clone()),
            Predicate::Not(test) => Self::Not(Box::new(Self::new(test))),
        }
    }

    fn one_of(literals: &[Literal]) -> Self {
        let (mut texts, mut numbers, mut others) = (Vec::new(), Vec::new(), Vec::new());
        for literal in literals {
            match literal {
                Literal::Text(text) => texts.push(text.clone().into_bytes()),
                Literal::Number(text) => numbers.push(Number::new(text)),
                Literal::Bool(value) => others.push(Operand::Bool(*value)),
                Literal::Nil => others.push(Operand::Nil),
            }
        }
        texts.sort_unstable();
        Self::OneOf { texts, numbers, others }
    }

    /// Whether the value satisfies the predicate.
    pub fn passes(&self, operand: Operand<'_>) -> bool {
        match self {
            Self::OneOf { texts, numbers, others } => {
                let is_known = |text| texts.binary_search_by(|known| known[..].cmp(text)).is_ok();
                operand.text().is_some_and(is_known)
                    || numbers.iter().any(|number| number.equals(operand))
                    || others.contains(&operand)
            }
            Self::Exists(wanted) => (operand != Operand::Nil) == *wanted,
            Self::Matches(pattern) => operand.text().is_some_and(|text| pattern.is_match(text)),
            Self::Not(check) => !check.passes(operand),
        }
    }

    /// Tests a part of a valid JSON text, or its absence.
    pub fn passes_json(&self, part: Option<&[u8]>) -> Result<bool, ValueError> {
        let Some(part) = part else { return Ok(self.passes(Operand::Nil)) };
        let mut json = Jiter::new(part).with_allow_inf_nan();
        Ok(self.passes(match json.peek()? {
            Peek::String => Operand::Text(json.known_str()?.as_bytes()),
            Peek::Null => Operand::Nil,
            Peek::True => Operand::Bool(true),
            Peek::False => Operand::Bool(false),
            Peek::Array | Peek::Object => Operand::Container,
            _ => match str::from_utf8(part).unwrap_or_default().parse() {
                Ok(integer) => Operand::Int(integer),
                Err(_) => Operand::Decimal(part),
            },
        }))
    }
}
