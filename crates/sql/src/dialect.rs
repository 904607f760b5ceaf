//! The SQL syntax that differs between databases, and helpers that build statements.

use polybolt_config::{Database, TableName};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SqlDialect {
    Sqlite,
    Postgres,
    Mysql,
}

impl SqlDialect {
    pub fn of(database: &Database) -> Self {
        match database {
            Database::Sqlite(_) => Self::Sqlite,
            Database::Postgres(_) => Self::Postgres,
            Database::Mysql(_) => Self::Mysql,
        }
    }

    pub fn quote(self, name: &str) -> String {
        match self {
            Self::Postgres => format!("\"{}\"", name.replace('"', "\"\"")),
            // SQLite reads a name in double quotes as text if no column has it.
            Self::Mysql | Self::Sqlite => format!("`{}`", name.replace('`', "``")),
        }
    }

    pub fn table(self, table: &TableName) -> String {
        list(table.schema.iter().chain([&table.name]).map(|part| self.quote(part)), ".")
    }

    /// The placeholder of a statement's parameter, counted from 1. Each must be used once, in order.
    pub fn parameter(self, number: usize) -> String {
        if self == Self::Postgres { format!("${number}") } else { "?".into() }
    }
}

pub fn list(items: impl Iterator<Item = String>, separator: &str) -> String {
    items.collect::<Vec<_>>().join(separator)
}

/// The expression that `add` stores. As in SQL's `sum`, NULL is ignored.
pub fn sum(old: &str, new: &str) -> String {
    format!("COALESCE({old} + {new}, {old}, {new})")
}
