//! Maps the fields of a sink's inputs to the columns of its table.

use polybolt_config::{Epoch, SqlConfig};
use polybolt_core::plan::Plan;
use polybolt_core::{ComponentId, Sender, StreamId};

use crate::condition::DeleteCondition;
use crate::dialect::{SqlDialect, list};
use crate::error::{Result, SqlError};
use crate::replica::{self, Replica};
use crate::rows::SqlRow;
use crate::session::SqlSession;
use crate::table::{Column, SqlTable};

/// The streams that a sink reads. Those with the same fields share a layout, so that their rows go in one statement.
pub struct Inputs {
    /// The name of a component that emits these fields, and the fields.
    layouts: Vec<(String, Vec<String>)>,
    streams: Vec<((ComponentId, StreamId), usize)>,
    pub is_redrive: bool,
}

impl Inputs {
    pub fn new(plan: &Plan, sink: ComponentId) -> Self {
        let mut inputs = Self { layouts: Vec::new(), streams: Vec::new(), is_redrive: false };
        for input in &plan.component(sink).inputs {
            let from = plan.component(input.from);
            let fields = &from.outputs[input.stream.0].fields;
            let layout = match inputs.layouts.iter().position(|(_, known)| known == fields) {
                Some(layout) => layout,
                None => {
                    inputs.layouts.push((from.name.clone(), fields.clone()));
                    inputs.layouts.len() - 1
                }
            };
            inputs.streams.push(((input.from, input.stream), layout));
        }
        inputs
    }

    /// The index of a sender's mapping. The engine sends a sink only what it subscribes to.
    pub fn mapping_of(&self, sender: Sender) -> usize {
        let stream = (sender.component, sender.stream);
        self.streams.iter().find(|(known, _)| *known == stream).map_or(0, |&(_, layout)| layout)
    }

    pub fn mappings(&self, sink: &SqlConfig, table: &SqlTable) -> Result<Vec<RowMapping>> {
        self.layouts
            .iter()
            .map(|(from, fields)| match sink.is_replica {
                true => Replica::mapping(sink, table, fields, self.is_redrive),
                false => RowMapping::new(sink, table, from, fields),
            })
            .collect()
    }
}

/// A table, and how each of the sink's inputs maps to it.
pub struct TableMapping {
    pub table: SqlTable,
    /// Indexed by [`Inputs::mapping_of`].
    pub mappings: Vec<RowMapping>,
}

/// A tuple's field, and the column that it is written to.
#[derive(Clone)]
pub struct Binding {
    /// The field's index in the tuple.
    pub field: usize,
    pub column: Column,
    pub role: ColumnRole,
    pub epoch: Option<Epoch>,
    pub round: bool,
    pub nullable: bool,
}

/// What an upsert does with a column: match on it, add to it or overwrite it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ColumnRole {
    Key,
    Add,
    Replace,
}

/// How tuples with one list of fields become rows.
pub struct RowMapping {
    /// In the order of the fields.
    pub bindings: Vec<Binding>,
    pub delete_when: Option<DeleteCondition>,
    /// Set if the tuples are change events.
    pub replica: Option<Replica>,
}

impl RowMapping {
    fn new(sink: &SqlConfig, table: &SqlTable, from: &str, fields: &[String]) -> Result<Self> {
        let mut bindings: Vec<Binding> = Vec::new();
        for (field, name) in fields.iter().enumerate() {
            let role = match (sink.key.contains(name), sink.add.contains(name)) {
                (true, _) => ColumnRole::Key,
                (_, true) => ColumnRole::Add,
                _ => ColumnRole::Replace,
            };
            let only_tested = role == ColumnRole::Replace
                && sink.delete_when.iter().any(|tested| tested.field == *name);
            let column = match table.column(name) {
                Some(column) => column.clone(),
                None if only_tested => continue,
                None => return Err(table.lacks(name)),
            };
            let binding = Binding {
                field,
                role,
                epoch: sink.casts.iter().find(|(cast, _)| cast == name).map(|&(_, epoch)| epoch),
                round: sink.round.contains(name),
                nullable: role != ColumnRole::Key && (!column.not_null || table.rewrites_rows),
                column,
            };
            if let Some(fault) = binding.fault(&bindings) {
                return Err(column_fault(table, &binding.column, fault));
            }
            bindings.push(binding);
        }
        if bindings.is_empty() {
            return Err(SqlError::NoFields(from.to_owned()));
        }
        let mapping = Self {
            bindings,
            delete_when: DeleteCondition::new(&sink.delete_when, fields),
            replica: None,
        };
        mapping.verify(table, from)?;
        Ok(mapping)
    }

    fn verify(&self, table: &SqlTable, from: &str) -> Result<()> {
        if self.has_key() && !table.is_view && !table.unique_keys.iter().any(|key| self.is_key(key))
        {
            let key = self.key().map(|(_, binding)| binding.column.name.clone()).collect();
            return Err(SqlError::NoUniqueKey { table: table.name.clone(), key });
        }
        let may_only_delete = self.delete_when.is_some()
            && self.bindings.iter().all(|binding| binding.role == ColumnRole::Key);
        match table.needed_columns().find(|column| !self.has(&column.name)) {
            Some(column) if !may_only_delete => {
                let fault = format!("is NOT NULL with no default, and `{from}` has no such field");
                Err(column_fault(table, column, fault))
            }
            _ => Ok(()),
        }
    }

    /// A mapping that writes only some of the columns, and deletes nothing.
    pub fn subset(&self, keeps: impl Fn(&Binding) -> bool) -> Self {
        let bindings = self.bindings.iter().filter(|binding| keeps(binding)).cloned().collect();
        Self { bindings, delete_when: None, replica: None }
    }

    /// [`SqlSession::write`], for rows or change events.
    pub fn write(
        &self,
        session: &mut dyn SqlSession,
        table: &SqlTable,
        rows: &[SqlRow<'_>],
    ) -> Result<()> {
        match self.replica {
            Some(_) => replica::write(session, table, self, rows),
            None => session.write(table, self, rows),
        }
    }

    /// [`SqlSession::validate`], for rows or change events.
    pub fn validate(
        &self,
        session: &mut dyn SqlSession,
        table: &SqlTable,
        rows: &[SqlRow<'_>],
    ) -> Result<()> {
        match self.replica {
            Some(_) => replica::validate(session, table, self, rows),
            None => session.validate(table, self, rows),
        }
    }

    pub fn has(&self, column: &str) -> bool {
        self.bindings.iter().any(|binding| binding.column.name == column)
    }

    /// The bindings of the key, each with its index in a row.
    pub fn key(&self) -> impl Iterator<Item = (usize, &Binding)> {
        self.bindings.iter().enumerate().filter(|(_, binding)| binding.role == ColumnRole::Key)
    }

    pub fn has_key(&self) -> bool {
        self.key().next().is_some()
    }

    pub fn is_key(&self, columns: &[String]) -> bool {
        columns.len() == self.key().count()
            && self.key().all(|(_, binding)| columns.contains(&binding.column.name))
    }

    /// Whether the database may refuse a row that has passed its casts, regardless of the table's other rows.
    pub fn needs_validation(&self, table: &SqlTable) -> bool {
        let checked = !table.checks.is_empty() && !table.rewrites_rows;
        checked || self.bindings.iter().any(|binding| binding.column.needs_validation)
    }

    pub fn column_list(&self, dialect: SqlDialect) -> String {
        list(self.bindings.iter().map(|binding| dialect.quote(&binding.column.name)), ", ")
    }

    pub fn key_list(&self, dialect: SqlDialect) -> String {
        list(self.key().map(|(_, binding)| dialect.quote(&binding.column.name)), ", ")
    }

    /// The condition that finds a row by its key, in MySQL and SQLite.
    pub fn key_condition(&self, dialect: SqlDialect) -> String {
        let equal =
            |column: &Column| format!("{} = {}", dialect.quote(&column.name), column.conversion);
        list(self.key().map(|(_, binding)| equal(&binding.column)), " AND ")
    }

    /// A statement that updates one row, in MySQL and SQLite, and the binding of each of its parameters.
    pub fn update(&self, dialect: SqlDialect, table: &SqlTable) -> (String, Vec<usize>) {
        let set = self.assignments(dialect, |binding, _| binding.column.conversion.clone());
        let mut parameters = Vec::from_iter(0..self.bindings.len());
        parameters.sort_by_key(|&at| self.bindings[at].role == ColumnRole::Key);
        let (table, key) = (dialect.table(&table.name), self.key_condition(dialect));
        (format!("UPDATE {table} SET {} WHERE {key}", set.join(", ")), parameters)
    }

    /// A query for one row, in MySQL and SQLite. Its parameters are the key.
    pub fn select(&self, dialect: SqlDialect, table: &SqlTable) -> String {
        let (table, key) = (dialect.table(&table.name), self.key_condition(dialect));
        format!("SELECT {} FROM {table} WHERE {key}", self.column_list(dialect))
    }

    /// `column = value` for each column outside the key. `value` is given the binding and the quoted name.
    pub fn assignments(
        &self,
        dialect: SqlDialect,
        value: impl Fn(&Binding, &str) -> String,
    ) -> Vec<String> {
        let assign = |binding: &Binding| {
            let name = dialect.quote(&binding.column.name);
            format!("{name} = {}", value(binding, &name))
        };
        self.bindings.iter().filter(|binding| binding.role != ColumnRole::Key).map(assign).collect()
    }

    /// The clause that makes an insert an upsert, in PostgreSQL and SQLite.
    pub fn on_conflict(&self, dialect: SqlDialect, assignments: &[String]) -> String {
        match (self.key_list(dialect), assignments.join(", ")) {
            (key, _) if key.is_empty() => String::new(),
            (key, set) if set.is_empty() => format!("ON CONFLICT ({key}) DO NOTHING"),
            (key, set) => format!("ON CONFLICT ({key}) DO UPDATE SET {set}"),
        }
    }
}

impl Binding {
    fn fault(&self, earlier: &[Self]) -> Option<String> {
        let Column { name, declared, kind, generated, .. } = &self.column;
        if *generated {
            Some("is generated, so no field may have its name".into())
        } else if earlier.iter().any(|binding| binding.column.name == *name) {
            Some("would be given two fields whose names differ only by case".into())
        } else if self.role == ColumnRole::Add && !kind.can_be_summed() {
            Some(format!("is {declared}, which `add` cannot sum"))
        } else if self.epoch.is_some() && !kind.holds_times() {
            Some(format!("is {declared}, which cannot hold the time that `cast` makes"))
        } else {
            None
        }
    }
}

fn column_fault(table: &SqlTable, column: &Column, fault: String) -> SqlError {
    SqlError::Column { table: table.name.clone(), column: column.name.clone(), fault }
}
