//! What a run of changes does to the table. Each key's changes are merged, and rows of one shape share a statement.

use std::collections::{BTreeMap, HashMap};

use super::change::{Action, Change};
use super::error::ReplicaError;
use super::row::{Row, Stored, first_gap, overlay};
use crate::condition::DeleteCondition;
use crate::dialect::SqlDialect;
use crate::error::Result;
use crate::mapping::{Binding, ColumnRole, RowMapping};
use crate::rows::{Rows, SqlRow};
use crate::session::SqlSession;
use crate::table::{ColumnType, SqlTable};

pub struct Writes<'a> {
    table: &'a SqlTable,
    mapping: &'a RowMapping,
    /// In the order in which their keys first came.
    pending: Vec<PendingWrite>,
    /// By the id of a key's entry.
    places: HashMap<String, usize>,
}

struct PendingWrite {
    key: Row,
    /// Whether the stored row is deleted first.
    deletes: bool,
    row: Option<Row>,
}

impl<'a> Writes<'a> {
    pub fn new(table: &'a SqlTable, mapping: &'a RowMapping) -> Self {
        Self { table, mapping, pending: Vec::new(), places: HashMap::new() }
    }

    fn of(&mut self, id: &str, key: &Row) -> &mut PendingWrite {
        let place = *self.places.entry(id.to_owned()).or_insert_with(|| {
            self.pending.push(PendingWrite { key: key.clone(), deletes: false, row: None });
            self.pending.len() - 1
        });
        &mut self.pending[place]
    }

    pub fn delete(&mut self, id: &str, key: &Row) {
        let write = self.of(id, key);
        (write.deletes, write.row) = (true, None);
    }

    pub fn put(&mut self, id: &str, key: &Row, row: Row) {
        match &mut self.of(id, key).row {
            Some(earlier) => overlay(earlier, row),
            none => *none = Some(row),
        }
    }

    /// The columns that may be large, as they are after the changes so far. It is `None` if the key has no row.
    pub fn large_values(
        &mut self,
        session: &mut dyn SqlSession,
        id: &str,
        key: &Row,
    ) -> Result<Option<Row>> {
        let (table, mapping) = (self.table, self.mapping);
        let mapping = mapping.subset(|it| it.role == ColumnRole::Key || may_be_large(it));
        let write = self.of(id, key);
        let stored = match write.deletes {
            true => None,
            false => session.read(table, &mapping, rows(&mapping, false, [key]).all()[0])?,
        };
        let names = mapping.bindings.iter().map(|binding| binding.column.name.clone());
        let mut row: Option<Row> = stored.map(|cells| names.zip(cells).collect());
        if let Some(later) = &write.row {
            overlay(row.get_or_insert_default(), later.clone());
        }
        Ok(row.filter(|row| first_gap(row).is_none()))
    }

    pub fn flush(&mut self, session: &mut dyn SqlSession) -> Result<()> {
        let deleted: Vec<_> =
            self.pending.iter().filter(|it| it.deletes).map(|it| &it.key).collect();
        if !deleted.is_empty() {
            delete(session, self.table, self.mapping, deleted)?;
        }
        for shape in shapes(self.mapping, self.pending.iter().filter_map(|it| it.row.as_ref())) {
            let (mapping, rows) = (&shape.mapping, shape.rows.all());
            if shape.is_whole {
                session.write(self.table, mapping, &rows)?;
            } else if mapping.key().count() < mapping.bindings.len()
                && session.update(self.table, mapping, &rows)? < rows.len()
            {
                return Err(ReplicaError::NoRow(self.table.name.clone()).into());
            }
        }
        self.pending.clear();
        self.places.clear();
        Ok(())
    }
}

pub fn delete<'r>(
    session: &mut dyn SqlSession,
    table: &SqlTable,
    mapping: &RowMapping,
    keys: impl IntoIterator<Item = &'r Row>,
) -> Result<()> {
    let by_key = mapping.subset(|binding| binding.role == ColumnRole::Key);
    let mapping = RowMapping { delete_when: Some(DeleteCondition::ALWAYS), ..by_key };
    session.write(table, &mapping, &rows(&mapping, true, keys).all())
}

/// Has the database check each change's row, and stores none.
pub fn validate(
    session: &mut dyn SqlSession,
    table: &SqlTable,
    mapping: &RowMapping,
    rows: &[SqlRow<'_>],
) -> Result<()> {
    let changes = rows.iter().filter_map(|row| row.change);
    let keyed = changes.filter(|it| it.action != Action::Truncate);
    let (writing, deleting): (Vec<&Change>, Vec<&Change>) =
        keyed.partition(|it| matches!(it.action, Action::Write | Action::MoveIn));
    // PostgreSQL also refuses to look for a key that its type cannot hold.
    if session.dialect() == SqlDialect::Postgres && !deleting.is_empty() {
        let by_key = mapping.subset(|binding| binding.role == ColumnRole::Key);
        let keys = self::rows(&by_key, true, deleting.iter().map(|change| &change.key));
        session.validate(table, &by_key, &keys.all())?;
    }
    for shape in shapes(mapping, writing.iter().map(|change| &change.row)) {
        // The others check a row by inserting it, which a part of one may not survive.
        if shape.is_whole || session.dialect() == SqlDialect::Postgres {
            session.validate(table, &shape.mapping, &shape.rows.all())?;
        }
    }
    Ok(())
}

/// Rows that have values for the same columns.
struct Shape {
    mapping: RowMapping,
    rows: Rows,
    /// Whether none of their values is unavailable.
    is_whole: bool,
}

fn shapes<'r>(mapping: &RowMapping, all: impl Iterator<Item = &'r Row>) -> Vec<Shape> {
    let mut alike: BTreeMap<(bool, Vec<&str>), Vec<&Row>> = BTreeMap::new();
    for row in all {
        let known = row.iter().filter(|(_, cell)| **cell != Stored::Unavailable);
        let names: Vec<_> = known.map(|(name, _)| name.as_str()).collect();
        alike.entry((names.len() == row.len(), names)).or_default().push(row);
    }
    let shape = |((is_whole, names), alike): ((bool, Vec<&str>), Vec<&Row>)| {
        let mapping = mapping.subset(|binding| names.contains(&binding.column.name.as_str()));
        Shape { rows: rows(&mapping, false, alike), mapping, is_whole }
    };
    alike.into_iter().map(shape).collect()
}

pub fn rows<'r>(
    mapping: &RowMapping,
    deletes: bool,
    all: impl IntoIterator<Item = &'r Row>,
) -> Rows {
    let mut rows = Rows::default();
    for row in all {
        let cell =
            |binding: &Binding| row.get(&binding.column.name).unwrap_or(&Stored::Null).datum();
        rows.push_cast(deletes, mapping.bindings.iter().map(cell));
    }
    rows
}

fn may_be_large(binding: &Binding) -> bool {
    use ColumnType::*;
    !matches!(
        binding.column.kind,
        Bool | Int { .. } | Float { .. } | Date { .. } | Timestamp { .. } | Clock { .. }
    )
}
