//! Which of a union's branches a plain value belongs to.

use polybolt_core::value::Value;

use super::schema::{LogicalType, Schema, Type, TypeId};

/// What the values of a type look like, once they are read.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Look {
    Nil,
    Bool,
    Integer,
    Float,
    Text,
    Bytes,
    List,
    Map,
}

impl Type {
    fn logical_type(&self) -> Option<LogicalType> {
        match self {
            Self::Bytes(logical_type) | Self::Fixed(_, _, logical_type) => Some(*logical_type),
            _ => None,
        }
    }

    fn look(&self) -> Look {
        match (self, self.logical_type()) {
            (Self::Null | Self::Union(_), _) => Look::Nil,
            (Self::Bool, _) => Look::Bool,
            (Self::Int(_) | Self::Long(_), _) => Look::Integer,
            (Self::Float | Self::Double, _) => Look::Float,
            (Self::Array(_), _) => Look::List,
            (Self::Map(_) | Self::Record(..), _) | (_, Some(LogicalType::Duration)) => Look::Map,
            (_, Some(LogicalType::Plain)) => Look::Bytes,
            _ => Look::Text,
        }
    }

    /// How well it suits a kind of value, if at all. Lower is better, and 0 is for a type that is read as that kind.
    pub(super) fn rank(&self, value: &Value<'_>) -> Option<u8> {
        let is_decimal = matches!(
            self.logical_type(),
            Some(LogicalType::Decimal { .. } | LogicalType::BigDecimal)
        );
        Some(match (value, self, self.look()) {
            (Value::Nil, _, Look::Nil)
            | (Value::Bool(_), _, Look::Bool)
            | (Value::Int(_), _, Look::Integer)
            | (Value::Float(_), Self::Double, _)
            | (Value::Text(_), _, Look::Text)
            | (Value::Bytes(_), _, Look::Bytes)
            | (Value::List(_), _, Look::List)
            | (Value::Map(_), _, Look::Map) => 0,
            (Value::Decimal(_), ..) if is_decimal => 0,
            (Value::Int(_) | Value::Decimal(_), Self::Double, _)
            | (Value::Float(_), Self::Float, _)
            | (Value::Text(_), _, Look::Bytes) => 1,
            (Value::Int(_) | Value::Float(_), ..) if is_decimal => 2,
            (Value::Int(_) | Value::Decimal(_), Self::Float, _) => 3,
            (Value::Float(_) | Value::Decimal(_), _, Look::Integer) => 4,
            _ => return None,
        })
    }

    /// Whether a value means the same in both, so that either will do.
    pub(super) fn means_the_same_as(&self, other: &Self) -> bool {
        matches!(
            (self, other),
            (Self::Int(one) | Self::Long(one), Self::Int(other) | Self::Long(other)) if one == other
        )
    }
}

/// One more than the worst [`Type::rank`].
pub(super) const RANKS: u8 = 5;

impl Schema {
    /// Whether two of these branches are read as the same kind of value.
    pub(super) fn has_lookalikes(&self, branches: &[TypeId]) -> bool {
        let mut seen = 0u8;
        branches.iter().any(|branch| {
            let look = 1 << self.types[*branch].look() as u8;
            let is_repeated = seen & look != 0;
            seen |= look;
            is_repeated
        })
    }

    /// The index of the branch with this name. A namespace may be left out where no other branch has the same name.
    pub(super) fn branch_named(&self, branches: &[TypeId], name: &str) -> Option<usize> {
        let labels = || branches.iter().map(|branch| self.types[*branch].label());
        labels().position(|label| label == name).or_else(|| {
            let mut short = labels().zip(0..).filter(|(it, _)| it.rsplit('.').next() == Some(name));
            let (_, index) = short.next()?;
            short.next().is_none().then_some(index)
        })
    }

    /// The branch and the value of a map such as `{"string": "x"}`, which is how Avro's own JSON writes a union.
    pub(super) fn labelled<'v>(
        &self,
        branches: &[TypeId],
        value: &Value<'v>,
    ) -> Option<(usize, &'v [u8])> {
        let Value::Map(entries) = value else { return None };
        let (label, inner) = (entries.len() == 1).then(|| entries.clone().next())??;
        Some((self.branch_named(branches, label)?, inner))
    }
}
