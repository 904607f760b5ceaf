//! Applies changes, whatever the order of the partitions that they came from.
//!
//! After a crash each key's changes come again from some point on, in order. None is taken for a duplicate: applying
//! them again ends at the same row. A redriven change comes without the later ones, so it gives way to them.

use std::collections::HashSet;

use super::change::{Action, Change};
use super::error::ReplicaError;
use super::position::Position;
use super::row::{Row, Stored, first_gap, overlay};
use super::state::{KeyState, OldRow, Standing, State, key_id, move_id};
use super::truncate::truncate;
use super::writes::{self, Writes};
use crate::error::Result;
use crate::mapping::RowMapping;
use crate::rows::SqlRow;
use crate::session::SqlSession;
use crate::table::SqlTable;

/// Applies changes within a transaction. With none, it only checks that the statements are allowed.
pub fn write(
    session: &mut dyn SqlSession,
    table: &SqlTable,
    mapping: &RowMapping,
    rows: &[SqlRow<'_>],
) -> Result<()> {
    if rows.is_empty() {
        session.write(table, mapping, &[])?;
        return writes::delete(session, table, mapping, []);
    }
    let changes: Vec<&Change> = rows.iter().filter_map(|row| row.change).collect();
    let state = State::lock(session, table)?;
    let mut applier = Applier { session, table, state, writes: Writes::new(table, mapping) };
    let is_redrive = mapping.replica.as_ref().is_some_and(|replica| replica.is_redrive);
    let mut overtaken = 0;
    for run in changes.split_inclusive(|change| change.action == Action::Truncate) {
        let needs_entry = |change: &&&Change| {
            is_redrive || change.action != Action::Write || first_gap(&change.row).is_some()
        };
        let ids = run.iter().filter(needs_entry).map(|change| key_id(&change.key));
        applier.state.fetch(applier.session, ids)?;
        for change in run {
            if is_redrive && applier.is_overtaken(change)? {
                overtaken += 1;
            } else {
                applier.apply(change, mapping)?;
            }
        }
    }
    applier.flush()?;
    if overtaken > 0 {
        tracing::info!(
            "passed over {overtaken} of the changes, since {} has later ones",
            table.name
        );
    }
    applier.state.prune(applier.session)
}

struct Applier<'a> {
    session: &'a mut dyn SqlSession,
    table: &'a SqlTable,
    state: State,
    writes: Writes<'a>,
}

impl Applier<'_> {
    fn apply(&mut self, change: &Change, mapping: &RowMapping) -> Result<()> {
        let Change { action, key, row, at } = change;
        let truncated = self.state.truncated();
        if truncated.is_some_and(|truncated| at.precedes(&truncated)) {
            return Ok(());
        }
        let id = key_id(key);
        match action {
            Action::Truncate if at.offset.is_some() && truncated == Some(*at) => {}
            Action::Truncate => {
                self.flush()?;
                truncate(self.session, self.table, mapping, &mut self.state, at)?;
            }
            Action::Write if first_gap(row).is_some() => self.update(&id, change)?,
            Action::Write => self.put(&id, key, *at, row.clone()),
            Action::Delete => self.remove(&id, key, *at, Standing::Deleted),
            Action::Tombstone => {
                let at = self.state.key(self.session, &id)?.map(|last| last.at);
                self.remove(&id, key, at.unwrap_or_default(), Standing::Deleted);
            }
            Action::MoveOut => self.move_out(&id, change)?,
            Action::MoveIn => self.move_in(&id, key, *at, row.clone(), move_id(at))?,
        }
        Ok(())
    }

    /// Whether its key has had a later change. A tombstone has no position, so it leaves a known key to its delete.
    fn is_overtaken(&mut self, Change { action, key, at, .. }: &Change) -> Result<bool> {
        let last = self.state.key(self.session, &key_id(key))?;
        Ok(last.is_some_and(|last| *action == Action::Tombstone || at.precedes(&last.at)))
    }

    fn put(&mut self, id: &str, key: &Row, at: Position, row: Row) {
        self.writes.put(id, key, row);
        self.state.set_key(id, KeyState { key: key.clone(), at, standing: Standing::Stored });
    }

    fn remove(&mut self, id: &str, key: &Row, at: Position, standing: Standing) {
        self.writes.delete(id, key);
        self.state.set_key(id, KeyState { key: key.clone(), at, standing });
    }

    /// An update that leaves values out.
    fn update(&mut self, id: &str, Change { key, row, at, .. }: &Change) -> Result<()> {
        match self.state.key(self.session, id)? {
            Some(KeyState { standing: Standing::Waiting { row: mut waiting, on }, .. }) => {
                overlay(&mut waiting, row.clone());
                self.move_in(id, key, *at, waiting, on)?;
            }
            // It is a replay, and the row's delete will come again too.
            Some(KeyState { standing: Standing::Deleted, at: last, .. }) if !last.precedes(at) => {}
            _ => self.put(id, key, *at, row.clone()),
        }
        Ok(())
    }

    /// Deletes a row whose key has changed, and keeps its values for the new key.
    fn move_out(&mut self, id: &str, Change { key, at, .. }: &Change) -> Result<()> {
        let move_id = move_id(at);
        let mut moved = self.state.moved(self.session, &move_id, at)?;
        // In a replay the key may have another row by now, or none.
        if moved.old.is_none() {
            moved.old = Some(match self.state.key(self.session, id)?.map(|last| last.standing) {
                Some(Standing::Waiting { row, on }) => OldRow { row: Some(row), on: Some(on) },
                _ => OldRow { row: self.writes.large_values(self.session, id, key)?, on: None },
            });
        }
        let waiting = std::mem::take(&mut moved.waiting);
        self.state.set_move(&move_id, moved);
        self.remove(id, key, *at, Standing::Deleted);
        for id in waiting {
            if let Some(KeyState { key, at, standing: Standing::Waiting { row, on } }) =
                self.state.key(self.session, &id)?
            {
                self.move_in(&id, &key, at, row, on)?;
            }
        }
        Ok(())
    }

    /// Writes a row with the values of its old key. If the move `on` has yet to bring those, the row waits.
    fn move_in(
        &mut self,
        id: &str,
        key: &Row,
        at: Position,
        mut row: Row,
        mut on: String,
    ) -> Result<()> {
        let no_row = || ReplicaError::NoRow(self.table.name.clone());
        let mut followed = HashSet::new();
        while first_gap(&row).is_some() {
            let mut moved = self.state.moved(self.session, &on, &at)?;
            let Some(old) = moved.old else {
                moved.waiting.insert(id.to_owned());
                self.state.set_move(&on, moved);
                self.remove(id, key, at, Standing::Waiting { row, on });
                return Ok(());
            };
            let mut values = old.row.filter(|_| followed.insert(on.clone())).ok_or_else(no_row)?;
            // A column that the table did not have then gets its default.
            row.retain(|name, cell| {
                *cell != Stored::Unavailable || values.remove(name).map(|old| *cell = old).is_some()
            });
            on = old.on.unwrap_or(on);
        }
        self.put(id, key, at, row);
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        self.writes.flush(self.session)?;
        self.state.save(self.session)
    }
}
