//! Applies Debezium's change events to a table. `docs/debezium.md` has the behaviour.
//!
//! Each tuple is read as a [`change`], whose [`values`] are cast to the table's columns. Only one key's changes come in
//! order. A [`truncate`] or a change of key concerns several partitions, so [`apply`] keeps what orders those in the
//! table of [`state`], in the same transaction as the [`writes`].

mod apply;
mod change;
mod error;
mod position;
mod row;
mod state;
#[cfg(test)]
mod tests;
mod truncate;
mod values;
mod writes;

use std::collections::{BTreeSet, HashMap};
use std::sync::{Mutex, PoisonError};

pub use apply::write;
pub use change::Change;
pub use error::ReplicaError;
use polybolt_config::{DecimalText, SqlConfig, TableName};
use polybolt_formats::debezium::{CHANGE_FIELD, KEY_FIELD, TimeUnit};
pub use row::Stored;
pub use state::create_table;
pub use writes::validate;

use crate::dialect::SqlDialect;
use crate::error::{Result, SqlError};
use crate::mapping::{Binding, ColumnRole, RowMapping};
use crate::table::{Column, SqlTable};

/// Past this many, a column that is left out is no longer logged.
const MOST_WARNINGS: usize = 2000;

/// How a stream of change events maps to a table. Its [`RowMapping`] binds every column that can be written.
pub struct Replica {
    table: TableName,
    dialect: SqlDialect,
    decimals: Option<DecimalText>,
    is_redrive: bool,
    /// The tuple's fields.
    fields: Vec<String>,
    /// By a column's name, its binding. A generated column has none.
    bindings: HashMap<String, Option<usize>>,
    /// The columns that a new row must have a value for.
    needed: Vec<String>,
    /// By a column's name, the unit that `cast` gives its timestamps.
    units: HashMap<String, TimeUnit>,
    last_origin: Mutex<values::Origin>,
    left_out: Mutex<BTreeSet<String>>,
}

impl Replica {
    pub fn mapping(
        sink: &SqlConfig,
        table: &SqlTable,
        fields: &[String],
        is_redrive: bool,
    ) -> Result<RowMapping> {
        let column = |name: &String| table.column(name).ok_or_else(|| table.lacks(name));
        let others = fields.iter().filter(|name| ![KEY_FIELD, CHANGE_FIELD].contains(&&***name));
        let casts = sink.casts.iter().map(|(name, _)| name);
        for name in others.chain(casts).chain(&sink.round).chain(&sink.key) {
            column(name)?;
        }
        let key = match &sink.key[..] {
            [] => table.primary_key().ok_or_else(|| ReplicaError::NoKey(table.name.clone()))?,
            key => key,
        };
        let bind = |column: &Column| {
            let names_it = |name: &String| table.column(name) == Some(column);
            let is_key = key.iter().any(names_it);
            Binding {
                field: 0,
                column: column.clone(),
                role: if is_key { ColumnRole::Key } else { ColumnRole::Replace },
                epoch: sink.casts.iter().find(|(name, _)| names_it(name)).map(|&(_, epoch)| epoch),
                round: sink.round.iter().any(names_it),
                nullable: !is_key && (!column.not_null || table.rewrites_rows),
            }
        };
        let mut bindings: Vec<_> =
            table.columns.iter().filter(|it| !it.generated).map(bind).collect();
        // The ordinary cast does not know Debezium's counts for infinity.
        let take_unit = |binding: &mut Binding| {
            let unit = values::timestamp_unit(&binding.column.kind, binding.epoch?)?;
            binding.epoch = None;
            Some((binding.column.name.clone(), unit))
        };
        let units = bindings.iter_mut().filter_map(take_unit).collect();
        let binding_of = |name: &str| bindings.iter().position(|it| it.column.name == name);
        let replica = Self {
            table: table.name.clone(),
            dialect: SqlDialect::of(&sink.database),
            decimals: sink.decimals,
            is_redrive,
            fields: fields.to_vec(),
            bindings: table
                .columns
                .iter()
                .map(|it| (it.name.clone(), binding_of(&it.name)))
                .collect(),
            needed: table.needed_columns().map(|it| it.name.clone()).collect(),
            units,
            last_origin: Mutex::new(values::Origin::UNKNOWN),
            left_out: Mutex::default(),
        };
        let mapping = RowMapping { bindings, delete_when: None, replica: Some(replica) };
        if table.is_view || table.unique_keys.iter().any(|key| mapping.is_key(key)) {
            Ok(mapping)
        } else {
            Err(SqlError::NoUniqueKey { table: table.name.clone(), key: key.to_vec() })
        }
    }

    /// The binding for a column of the source, unless the table lacks that column or computes it.
    fn binding_of(&self, table: &SqlTable, name: &str) -> Option<usize> {
        let known =
            self.bindings.get(name).or_else(|| self.bindings.get(&table.column(name)?.name));
        if known.is_none() {
            let mut left_out = self.left_out.lock().unwrap_or_else(PoisonError::into_inner);
            if left_out.len() < MOST_WARNINGS && left_out.insert(name.to_owned()) {
                tracing::warn!("{} has no column `{name:.200}`, so it is left out", self.table);
            }
        }
        *known?
    }
}
