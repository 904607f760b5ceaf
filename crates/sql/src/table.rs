//! A table, as its database describes it.

use std::ops::RangeInclusive;

use polybolt_config::TableName;

use crate::error::SqlError;

#[derive(Debug, Clone, PartialEq)]
pub struct SqlTable {
    /// As the database spells it.
    pub name: TableName,
    pub columns: Vec<Column>,
    /// The columns of each unique index, with the primary key first. An expression, or the condition of a partial index,
    /// is an empty name.
    pub unique_keys: Vec<Vec<String>>,
    pub checks: Vec<Constraint>,
    /// Whether a row may change on its way in, as in a view or through a trigger.
    pub rewrites_rows: bool,
    /// Whether it is a view, whose unique keys are not known.
    pub is_view: bool,
    /// Whether PostgreSQL's `COPY` does the same as `INSERT`.
    pub takes_copy: bool,
}

/// A `CHECK` constraint, or in SQLite a table's definition that may have some.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Constraint {
    pub name: String,
    pub sql: String,
    pub columns: Vec<String>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Column {
    pub name: String,
    /// Its type, as a message names it.
    pub declared: String,
    pub kind: ColumnType,
    /// The SQL that turns a bound value into the type, with `?` for the value.
    pub conversion: String,
    pub not_null: bool,
    pub has_default: bool,
    /// Whether it is computed from others.
    pub generated: bool,
    /// Whether the server may refuse a value that passes the cast.
    pub needs_validation: bool,
}

/// What a column can hold without loss.
#[derive(Debug, Clone, PartialEq)]
pub enum ColumnType {
    Bool,
    /// `or_bool` is for databases whose bools are integers.
    Int {
        range: RangeInclusive<i128>,
        or_bool: bool,
    },
    /// MySQL's `YEAR`.
    Year,
    /// MySQL's `BIT`.
    BitField {
        length: u32,
    },
    /// `digits` is the precision and the scale, if they are limited.
    Decimal {
        digits: Option<(i64, i64)>,
        infinite: bool,
        nan: bool,
    },
    /// MySQL's `FLOAT(M,D)` or `DOUBLE(M,D)`.
    ScaledFloat {
        single: bool,
        digits: (i64, i64),
    },
    Float {
        single: bool,
        infinite: bool,
        nan: bool,
    },
    Text {
        chars: usize,
        bytes: usize,
        nul: bool,
    },
    Bytes {
        length: RangeInclusive<usize>,
    },
    /// Text of `0`s and `1`s.
    Bits {
        length: RangeInclusive<usize>,
    },
    /// One of these texts.
    Choice(Vec<String>),
    /// Any number of these texts.
    Set(Vec<String>),
    Json,
    /// MySQL's own JSON, whose numbers are 64-bit integers and doubles.
    JsonOfDoubles,
    /// SQLite's JSON, which stores a bare number as a number.
    JsonOrNumber,
    /// A `wide` one also holds the infinities, and years outside 1 to 9999.
    Date {
        wide: bool,
    },
    /// With this many digits of a second. `zoned` is whether it is written with an offset.
    Timestamp {
        digits: u32,
        zoned: bool,
        wide: bool,
    },
    /// A time of day. `zoned` is whether it keeps an offset.
    Clock {
        digits: u32,
        zoned: bool,
    },
    /// MySQL's `TIME`, which may be negative or longer than a day.
    Duration {
        digits: u32,
    },
    /// PostgreSQL's `interval`, with the smallest unit that it keeps.
    Interval(IntervalUnit),
    Array(Box<ColumnType>),
    /// PostgreSQL's range, or with `many` its multirange.
    Range {
        bound: Box<ColumnType>,
        many: bool,
    },
    /// PostgreSQL's composite type, with its fields.
    Record(Vec<Column>),
    /// PostgreSQL's `hstore`.
    Pairs,
    /// SQLite's `NUMERIC`: an integer or a float.
    Number,
    /// A SQLite column that keeps any value, unless it `converts` text that looks like a number.
    Any {
        converts: bool,
    },
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum IntervalUnit {
    Year,
    Month,
    Day,
    Hour,
    Minute,
    Second { digits: u32 },
}

impl ColumnType {
    /// A decimal that is always finite.
    pub const fn decimal(digits: Option<(i64, i64)>) -> Self {
        Self::Decimal { digits, infinite: false, nan: false }
    }

    /// Text of any length, or a type whose text the server parses.
    pub const fn text(nul: bool) -> Self {
        Self::Text { chars: usize::MAX, bytes: usize::MAX, nul }
    }

    pub fn signed(bits: u32, or_bool: bool) -> Self {
        Self::Int { range: -(1 << (bits - 1))..=(1 << (bits - 1)) - 1, or_bool }
    }

    pub fn can_be_summed(&self) -> bool {
        use ColumnType::*;
        matches!(self, Int { .. } | Decimal { .. } | Float { .. } | Number | Any { .. })
            || matches!(self, ScaledFloat { .. } | BitField { .. })
    }

    pub fn holds_nan(&self) -> bool {
        matches!(self, Self::Float { nan: true, .. } | Self::Decimal { nan: true, .. })
    }

    pub fn holds_times(&self) -> bool {
        match self {
            Self::Array(item) => item.holds_times(),
            Self::Date { .. } | Self::Timestamp { .. } | Self::Text { .. } | Self::Any { .. } => {
                true
            }
            Self::Clock { .. } | Self::Duration { .. } | Self::Interval(_) => true,
            _ => false,
        }
    }
}

impl SqlTable {
    /// The columns that an insert must give a value.
    pub fn needed_columns(&self) -> impl Iterator<Item = &Column> {
        let is_needed = |it: &&Column| it.not_null && !it.has_default && !it.generated;
        self.columns.iter().filter(is_needed).filter(|_| !self.rewrites_rows)
    }

    /// Its primary key, or else its first unique index of plain columns.
    pub fn primary_key(&self) -> Option<&[String]> {
        self.unique_keys.iter().map(Vec::as_slice).find(|key| !key.iter().any(String::is_empty))
    }

    /// The error for a field that has no column.
    pub fn lacks(&self, field: &str) -> SqlError {
        let columns = self.columns.iter().map(|column| column.name.clone()).collect();
        SqlError::NoColumn { table: self.name.clone(), field: field.to_owned(), columns }
    }

    /// The column of this name, or else the only one that differs from it by case alone.
    pub fn column(&self, name: &str) -> Option<&Column> {
        self.columns.iter().find(|column| column.name == name).or_else(|| {
            let name = name.to_lowercase();
            let mut alike = self.columns.iter().filter(|column| column.name.to_lowercase() == name);
            alike.next().filter(|_| alike.next().is_none())
        })
    }
}

/// Joins the rows `[index, column]` of a catalogue, sorted by index, into [`SqlTable::unique_keys`].
pub fn unique_keys(rows: &[[String; 2]]) -> Vec<Vec<String>> {
    let indexes = rows.chunk_by(|[one, _], [other, _]| one == other);
    indexes.map(|index| index.iter().map(|[_, column]| column.clone()).collect()).collect()
}
