//! One change event, with its values cast to the table's columns.

use polybolt_core::value::{Value, fields};
use polybolt_formats::debezium::{CHANGE_FIELD, KEY_CHANGED, KEY_FIELD, part};

use super::Replica;
use super::error::ChangeError;
use super::position::Position;
use super::row::{Row, Stored, first_gap};
use super::values::Caster;
use crate::mapping::RowMapping;
use crate::rows::Datum;
use crate::table::SqlTable;

pub struct Change {
    pub action: Action,
    /// Empty for a truncate.
    pub key: Row,
    /// The row after the change, with its key. Empty unless it writes one.
    pub row: Row,
    pub at: Position,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Action {
    /// A snapshot's read, an insert or an update.
    Write,
    Delete,
    /// The first half of a change of key whose second half may leave values out. Both have one position.
    MoveOut,
    /// The second half, if it does leave some out.
    MoveIn,
    Tombstone,
    Truncate,
}

impl Change {
    /// Its approximate size in memory.
    pub fn size(&self) -> usize {
        let size = |(name, cell): (&String, &Stored)| match cell.datum() {
            Datum::Text(content) | Datum::Bytes(content) => name.len() + content.len(),
            _ => name.len(),
        };
        self.key.iter().chain(&self.row).map(|cell| size(cell) + size_of::<Stored>()).sum()
    }

    pub fn read(
        tuple: &[u8],
        table: &SqlTable,
        mapping: &RowMapping,
        replica: &Replica,
    ) -> Result<Self, ChangeError> {
        let named = || replica.fields.iter().map(String::as_str).zip(fields(tuple));
        let field = |wanted| named().find(|(name, _)| *name == wanted).unwrap_or_default().1;
        let event = field(CHANGE_FIELD);
        let is_tombstone = Value::of(event) == Value::Nil;
        let map = |name| match Value::of(part(event, name).unwrap_or_default()) {
            Value::Map(entries) => Ok(entries),
            _ => Err(ChangeError::Lacks(name)),
        };
        let source = part(event, "source").unwrap_or_default();
        // Only PostgreSQL gives each change a position of its own, by which the halves of a move find each other.
        let moves = part(event, KEY_CHANGED).map(Value::of) == Some(Value::Bool(true))
            && part(source, "lsn").is_some();
        let op = part(event, "op").map(Value::of);
        let action = match op {
            _ if is_tombstone => Action::Tombstone,
            Some(Value::Text("r" | "c" | "u")) => Action::Write,
            Some(Value::Text("d")) if moves => Action::MoveOut,
            Some(Value::Text("d")) => Action::Delete,
            Some(Value::Text("t")) => Action::Truncate,
            _ => return Err(ChangeError::NoOp),
        };
        if !is_tombstone {
            map("source")?;
        }
        let mut change =
            Self { action, key: Row::new(), row: Row::new(), at: Position::of(source) };
        if action == Action::Truncate {
            return Ok(change);
        }

        let mut caster = Caster::new(replica, event);
        let mut add = |row: &mut Row, name: &str, value: &[u8]| {
            if let Some(binding) = replica.binding_of(table, name).map(|at| &mapping.bindings[at]) {
                row.insert(binding.column.name.clone(), caster.cast(binding, value)?);
            }
            Ok::<_, ChangeError>(())
        };
        let Value::Map(key) = Value::of(field(KEY_FIELD)) else { return Err(ChangeError::NoKey) };
        key.clone().try_for_each(|(name, value)| add(&mut change.key, name, value))?;
        let wanted = || mapping.key().map(|(_, binding)| &binding.column.name);
        if key.len() != wanted().count() || !wanted().all(|name| change.key.contains_key(name)) {
            let found = key.map(|(name, _)| name.to_owned()).collect();
            return Err(ChangeError::OtherKey { found, wanted: wanted().cloned().collect() });
        }
        if action == Action::Write {
            let others = named().filter(|(name, _)| ![KEY_FIELD, CHANGE_FIELD].contains(name));
            for (name, value) in map("after")?.chain(others) {
                add(&mut change.row, name, value)?;
            }
            change.row.extend(change.key.clone());
        }
        let (gap, is_update) = (first_gap(&change.row), op == Some(Value::Text("u")));
        // An update with a gap inserts nothing.
        if action == Action::Write
            && !(is_update && gap.is_some())
            && let Some(column) = replica.needed.iter().find(|it| !change.row.contains_key(*it))
        {
            return Err(ChangeError::NoValue(column.clone()));
        }
        match gap.filter(|_| !is_update) {
            None => Ok(change),
            Some(_) if moves => Ok(Self { action: Action::MoveIn, ..change }),
            Some(column) => Err(ChangeError::NoOldKey(column.clone())),
        }
    }
}
