//! How the fields of a sink's inputs meet the columns of its table.

use polybolt_config::{Epoch, SqlConfig};
use polybolt_core::plan::Plan;
use polybolt_core::{ComponentId, Sender, StreamId};

use crate::condition::Condition;
use crate::error::{Result, SqlError};
use crate::session::{Dialect, list};
use crate::table::{Column, Table};

/// The streams that a sink reads. Those with the same fields share a layout, so that their rows go in one statement.
pub struct Inputs {
    /// The name of a component that emits these fields, and the fields.
    layouts: Vec<(String, Vec<String>)>,
    streams: Vec<((ComponentId, StreamId), usize)>,
}

impl Inputs {
    pub fn new(plan: &Plan, sink: ComponentId) -> Self {
        let mut inputs = Self { layouts: Vec::new(), streams: Vec::new() };
        for input in &plan.component(sink).inputs {
            let from = plan.component(input.from);
            let fields = &from.outputs[input.stream.0].fields;
            let known = inputs.layouts.iter().position(|(_, known)| known == fields);
            let layout = known.unwrap_or_else(|| {
                inputs.layouts.push((from.name.clone(), fields.clone()));
                inputs.layouts.len() - 1
            });
            inputs.streams.push(((input.from, input.stream), layout));
        }
        inputs
    }

    /// The index of a sender's shape. The engine sends a sink only what it subscribes to.
    pub fn shape_of(&self, sender: Sender) -> usize {
        let stream = (sender.component, sender.stream);
        self.streams.iter().find(|(known, _)| *known == stream).map_or(0, |&(_, layout)| layout)
    }

    pub fn shapes(&self, sink: &SqlConfig, table: &Table) -> Result<Vec<Shape>> {
        self.layouts.iter().map(|(from, fields)| Shape::new(sink, table, from, fields)).collect()
    }
}

/// A field that has a column.
pub struct Slot {
    /// Its place in the tuple.
    pub field: usize,
    pub column: Column,
    pub role: Role,
    pub epoch: Option<Epoch>,
    pub round: bool,
    pub nullable: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Key,
    Add,
    Replace,
}

/// The row that one layout of fields makes.
pub struct Shape {
    /// In the order of the fields.
    pub slots: Vec<Slot>,
    pub delete_when: Option<Condition>,
}

impl Shape {
    fn new(sink: &SqlConfig, table: &Table, from: &str, fields: &[String]) -> Result<Self> {
        let mut slots: Vec<Slot> = Vec::new();
        for (field, name) in fields.iter().enumerate() {
            let role = match (sink.key.contains(name), sink.add.contains(name)) {
                (true, _) => Role::Key,
                (_, true) => Role::Add,
                _ => Role::Replace,
            };
            let only_tested = role == Role::Replace
                && sink.delete_when.iter().any(|tested| tested.field == *name);
            let column = match table.column(name) {
                Some(column) => column.clone(),
                None if only_tested => continue,
                None => {
                    let columns = table.columns.iter().map(|column| column.name.clone()).collect();
                    let (table, field) = (table.name.clone(), name.clone());
                    return Err(SqlError::NoColumn { table, field, columns });
                }
            };
            let slot = Slot {
                field,
                role,
                epoch: sink.casts.iter().find(|(cast, _)| cast == name).map(|&(_, epoch)| epoch),
                round: sink.round.contains(name),
                nullable: role != Role::Key && (!column.not_null || table.rewrites_rows),
                column,
            };
            if let Some(fault) = slot.fault(&slots) {
                return Err(column_fault(table, &slot.column, fault));
            }
            slots.push(slot);
        }
        if slots.is_empty() {
            return Err(SqlError::NoFields(from.to_owned()));
        }
        let shape = Self { slots, delete_when: Condition::new(&sink.delete_when, fields) };
        shape.verify(table, from)?;
        Ok(shape)
    }

    fn verify(&self, table: &Table, from: &str) -> Result<()> {
        if self.has_key() && !table.is_view && !table.unique_keys.iter().any(|key| self.is_key(key))
        {
            let key = self.key().map(|(_, slot)| slot.column.name.clone()).collect();
            return Err(SqlError::NoUniqueKey { table: table.name.clone(), key });
        }
        let may_only_delete =
            self.delete_when.is_some() && self.slots.iter().all(|slot| slot.role == Role::Key);
        let mut needed = table.columns.iter().filter(|c| c.not_null && !c.has_default);
        match needed.find(|column| !column.generated && !self.has(&column.name)) {
            Some(column) if !table.rewrites_rows && !may_only_delete => {
                let fault = format!("is NOT NULL with no default, and `{from}` has no such field");
                Err(column_fault(table, column, fault))
            }
            _ => Ok(()),
        }
    }

    pub fn has(&self, column: &str) -> bool {
        self.slots.iter().any(|slot| slot.column.name == column)
    }

    /// The slots of the key, each with its place in a row.
    pub fn key(&self) -> impl Iterator<Item = (usize, &Slot)> {
        self.slots.iter().enumerate().filter(|(_, slot)| slot.role == Role::Key)
    }

    pub fn has_key(&self) -> bool {
        self.key().next().is_some()
    }

    pub fn is_key(&self, columns: &[String]) -> bool {
        columns.len() == self.key().count()
            && self.key().all(|(_, slot)| columns.contains(&slot.column.name))
    }

    /// Whether the database may refuse a row that has passed its casts, whatever else the table holds.
    pub fn needs_trial(&self, table: &Table) -> bool {
        let checked = !table.checks.is_empty() && !table.rewrites_rows;
        checked || self.slots.iter().any(|slot| slot.column.needs_trial)
    }

    pub fn column_list(&self, dialect: Dialect) -> String {
        list(self.slots.iter().map(|slot| dialect.quote(&slot.column.name)), ", ")
    }

    pub fn key_list(&self, dialect: Dialect) -> String {
        list(self.key().map(|(_, slot)| dialect.quote(&slot.column.name)), ", ")
    }

    /// `column = value` for each column outside the key. `value` is given the slot and the quoted name.
    pub fn assignments(
        &self,
        dialect: Dialect,
        value: impl Fn(&Slot, &str) -> String,
    ) -> Vec<String> {
        let assign = |slot: &Slot| {
            let name = dialect.quote(&slot.column.name);
            format!("{name} = {}", value(slot, &name))
        };
        self.slots.iter().filter(|slot| slot.role != Role::Key).map(assign).collect()
    }

    /// The clause that makes an insert an upsert, in PostgreSQL and SQLite.
    pub fn on_conflict(&self, dialect: Dialect, assignments: &[String]) -> String {
        match (self.key_list(dialect), assignments.join(", ")) {
            (key, _) if key.is_empty() => String::new(),
            (key, set) if set.is_empty() => format!("ON CONFLICT ({key}) DO NOTHING"),
            (key, set) => format!("ON CONFLICT ({key}) DO UPDATE SET {set}"),
        }
    }
}

impl Slot {
    fn fault(&self, earlier: &[Self]) -> Option<String> {
        let Column { name, declared, kind, generated, .. } = &self.column;
        if *generated {
            Some("is generated, so no field may have its name".into())
        } else if earlier.iter().any(|slot| slot.column.name == *name) {
            Some("would be given two fields whose names differ only by case".into())
        } else if self.role == Role::Add && !kind.can_be_summed() {
            Some(format!("is {declared}, which `add` cannot sum"))
        } else if self.epoch.is_some() && !kind.holds_times() {
            Some(format!("is {declared}, which cannot hold the time that `cast` makes"))
        } else {
            None
        }
    }
}

fn column_fault(table: &Table, column: &Column, fault: String) -> SqlError {
    SqlError::Column { table: table.name.clone(), column: column.name.clone(), fault }
}
