//! A schema as a table of types, in which a recursive type is just an index.

use std::fmt;

use polybolt_core::value::Value;

use crate::debezium::ConnectType;
use crate::mismatch::SchemaMismatch;
use crate::{PartType, PartTypes};

/// A parsed Avro schema, with the types that it refers to.
#[derive(Debug)]
pub struct Schema {
    pub(super) types: Vec<Type>,
    pub(super) root: TypeId,
    /// The types that Kafka Connect has noted in it.
    pub(crate) connect: ConnectType,
}

pub(super) type TypeId = usize;

#[derive(Debug)]
pub(super) enum Type {
    Null,
    Bool,
    /// With the unit of its logical type.
    Int(Option<&'static str>),
    Long(Option<&'static str>),
    Float,
    Double,
    Text,
    Bytes(LogicalType),
    Fixed(Name, usize, LogicalType),
    /// With its symbols, and the default for a symbol that it lacks.
    Enum(Name, Vec<String>, Option<String>),
    Array(TypeId),
    Map(TypeId),
    Union(Vec<TypeId>),
    Record(Name, Vec<Field>),
}

impl Type {
    fn part_type(&self) -> Option<PartType> {
        Some(match self {
            Self::Null => return None,
            Self::Bool => PartType::Bool,
            Self::Int(_) | Self::Long(_) => PartType::Integer,
            Self::Float | Self::Double => PartType::Float,
            Self::Text => PartType::Text,
            Self::Bytes(logical_type) | Self::Fixed(_, _, logical_type) => match logical_type {
                LogicalType::Plain | LogicalType::Uuid => PartType::Text,
                LogicalType::Decimal { .. } | LogicalType::BigDecimal => PartType::Decimal,
                LogicalType::Duration => PartType::Container,
            },
            Self::Enum(_, symbols, _) => PartType::Symbols(symbols.clone()),
            Self::Array(_) | Self::Map(_) | Self::Union(_) | Self::Record(..) => {
                PartType::Container
            }
        })
    }
}

/// The logical type of `bytes` or `fixed`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum LogicalType {
    Plain,
    Decimal { precision: usize, scale: usize },
    BigDecimal,
    Uuid,
    Duration,
}

/// The parts of a duration, in their order.
pub(super) const DURATION_KEYS: [&str; 3] = ["months", "days", "millis"];

#[derive(Debug)]
pub(super) struct Name {
    pub full: String,
    /// Its name and its aliases, without namespaces.
    pub short: Vec<String>,
}

impl Name {
    /// Whether this name, or one of its aliases, is `other`'s name. Namespaces are ignored.
    pub fn matches(&self, other: &Self) -> bool {
        other.short.first().is_some_and(|name| self.short.contains(name))
    }
}

#[derive(Debug)]
pub(super) struct Field {
    pub name: String,
    pub aliases: Vec<String>,
    pub kind: TypeId,
    /// As msgpack. Bytes are still text, as in the schema's JSON.
    pub default: Option<Vec<u8>>,
}

impl Schema {
    /// Whether it is just `bytes`, of any logical type. Confluent's serializers write those with no length.
    pub fn is_bytes(&self) -> bool {
        matches!(self.types[self.root], Type::Bytes(_))
    }

    /// Whether it is just `bytes`, with no logical type.
    pub fn is_plain_bytes(&self) -> bool {
        matches!(self.types[self.root], Type::Bytes(LogicalType::Plain))
    }

    /// What a part of its values can be. A step of `None` is an index into a list.
    pub fn types_at(&self, path: &[Option<&str>]) -> PartTypes {
        let mut reached = vec![self.root];
        for (index, key) in path.iter().enumerate() {
            let (mut next, mut known) = (Vec::new(), Vec::new());
            for branch in reached.iter().flat_map(|kind| self.branches(kind)) {
                match (&self.types[*branch], key) {
                    (Type::Array(inner), None) | (Type::Map(inner), Some(_)) => next.push(*inner),
                    (Type::Fixed(.., LogicalType::Duration), Some(_)) => {
                        return Ok(vec![PartType::Any]);
                    }
                    (Type::Record(_, fields), Some(key)) => {
                        known.extend(fields.iter().map(|field| field.name.clone()));
                        next.extend(fields.iter().find(|f| f.name == *key).map(|f| f.kind));
                    }
                    _ => {}
                }
            }
            if next.is_empty() {
                return Err((index, known));
            }
            next.sort_unstable();
            next.dedup();
            reached = next;
        }
        let branches = reached.iter().flat_map(|kind| self.branches(kind));
        Ok(branches.filter_map(|branch| self.types[*branch].part_type()).collect())
    }

    /// Its name, or those of its branches.
    pub fn type_names(&self) -> Vec<&str> {
        self.branches(&self.root).iter().map(|branch| self.types[*branch].label()).collect()
    }

    /// A union's types, or any other type alone.
    pub(super) fn branches<'a>(&'a self, kind: &'a TypeId) -> &'a [TypeId] {
        match &self.types[*kind] {
            Type::Union(branches) => branches,
            _ => std::slice::from_ref(kind),
        }
    }

    /// Names a type in an error.
    pub(super) fn describe(&self, kind: TypeId) -> String {
        let branches = self.branches(&kind).iter().map(|branch| self.types[*branch].to_string());
        branches.collect::<Vec<_>>().join(" or ")
    }

    pub(super) fn wrong_type(&self, value: &Value<'_>, kind: TypeId) -> SchemaMismatch {
        SchemaMismatch::wrong_type(value, self.describe(kind))
    }
}

impl Type {
    /// What Avro's JSON encoding calls it as a branch of a union.
    pub fn label(&self) -> &str {
        match self {
            Self::Null => "null",
            Self::Bool => "boolean",
            Self::Int(_) => "int",
            Self::Long(_) => "long",
            Self::Float => "float",
            Self::Double => "double",
            Self::Text => "string",
            Self::Bytes(_) => "bytes",
            Self::Array(_) => "array",
            Self::Map(_) => "map",
            Self::Union(_) => "union",
            Self::Fixed(name, ..) | Self::Enum(name, ..) | Self::Record(name, _) => &name.full,
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}`", self.label())?;
        match self {
            Self::Int(Some(unit)) | Self::Long(Some(unit)) => write!(f, " (in {unit})"),
            Self::Bytes(logical_type) | Self::Fixed(_, _, logical_type) => {
                match (logical_type, self) {
                    (LogicalType::Plain, Self::Fixed(_, size, _)) => write!(f, " ({size} bytes)"),
                    (LogicalType::Plain, _) => Ok(()),
                    (LogicalType::Decimal { precision, scale }, _) => {
                        write!(f, " (a decimal of {precision} digits, {scale} after the point)")
                    }
                    (LogicalType::BigDecimal, _) => f.write_str(" (a decimal)"),
                    (LogicalType::Uuid, _) => f.write_str(" (a UUID)"),
                    (LogicalType::Duration, _) => f.write_str(" (months, days and millis)"),
                }
            }
            _ => Ok(()),
        }
    }
}
