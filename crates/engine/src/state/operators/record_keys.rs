//! Which rows of a table a record replaces or deletes.
//!
//! A tombstone has only its record key. So where the join's key comes from the value, a row for each record key says
//! which join key that has written. A bolt may make several rows of one record. The further keys are then listed.

use polybolt_core::Txid;
use polybolt_core::plan::{Component, Kind, Pick, Plan};
use polybolt_core::value;

use super::has_nil;
use crate::dataflow::Place;
use crate::state::arrivals::{Arrival, Arrivals};
use crate::state::encoding::{NIL, Reader};
use crate::state::rows::{RECORD, Rows};

/// It follows the first key if there are more, and the record key in their names.
const MORE: u8 = b'+';

#[derive(Debug, Clone, Copy)]
pub struct RecordKeys {
    pub input: usize,
    is_join_key: bool,
    /// The record of the last tuple.
    last: Option<(Txid, Place)>,
}

impl RecordKeys {
    pub fn new(plan: &Plan, bolt: &Component, input: usize) -> Self {
        let table = &bolt.inputs[input];
        let is_join_key = match &plan.component(table.from).kind {
            Kind::Source(spout) => {
                let mut picks = table.grouping.key().iter().map(|&field| spout.picks.get(field));
                picks.all(|pick| matches!(pick, Some(Pick::Key | Pick::DecodedKey(_))))
            }
            _ => false,
        };
        Self { input, is_join_key, last: None }
    }

    /// Adds a table's tuple under its key, and a deletion under any other key that its record key had. A tombstone
    /// that has bypassed the bolts is an empty tuple.
    pub fn add(
        &mut self,
        rows: &mut Rows<'_>,
        key: &[u8],
        tuple: Arrival<'_>,
        arrivals: &mut Arrivals,
    ) {
        let (record, place) = (tuple.stamp.record_key(), Some((tuple.txid, tuple.order.place())));
        let written = if tuple.stamp.is_tombstone() || has_nil(key) { &[] } else { key };
        if !self.is_join_key && record != 0 {
            let mut rows = rows.of_kind(RECORD);
            if std::mem::replace(&mut self.last, place) == place {
                note_further(&mut rows, record, written);
            } else {
                let deletion = Arrival { stamp: tuple.stamp.as_tombstone(), ..tuple };
                let others = replace(&mut rows, record, written).into_iter();
                others.filter(|old| old != key).for_each(|old| arrivals.add(&old, deletion));
            }
        }
        if !has_nil(key) && !tuple.tuple.is_empty() {
            arrivals.add(key, tuple);
        }
    }

    /// Notes the record key of a row that is loaded, and not read from a record.
    pub fn restore(self, rows: &mut Rows<'_>, body: &[u8]) {
        let (key, mut parts) = (rows.key, Reader::new(body));
        let (row, record) = (parts.raw(), parts.uint());
        if !self.is_join_key && row != NIL && record != 0 {
            note_further(&mut rows.of_kind(RECORD), record, key);
        }
    }
}

/// Makes this the only key of a record key, or with an empty one leaves it none. Returns those that it had.
fn replace(rows: &mut Rows<'_>, record: u64, key: &[u8]) -> Vec<Vec<u8>> {
    let (name, mut row) = (record.to_be_bytes(), Vec::new());
    rows.read(&name, &mut row);
    if row != key {
        rows.write(&name, key, row.len());
    }
    let (first, has_more) = parts(&row);
    let mut keys = Vec::from_iter((!first.is_empty()).then(|| first.to_vec()));
    if has_more {
        let start = further_name(record, &[]);
        keys.extend(rows.remove_all(&start).into_iter().map(|row| row.0[start.len()..].to_vec()));
    }
    keys
}

fn note_further(rows: &mut Rows<'_>, record: u64, key: &[u8]) {
    let (name, mut row) = (record.to_be_bytes(), Vec::new());
    rows.read(&name, &mut row);
    match parts(&row) {
        (first, _) if key.is_empty() || first == key => {}
        ([], _) => rows.write(&name, key, 0),
        (first, _) => {
            rows.write(&name, &[first, &[MORE]].concat(), row.len());
            let further = further_name(record, key);
            let old_bytes = rows.read_listed(&further).len();
            rows.write_listed(&further, NIL, old_bytes);
        }
    }
}

/// A record key's first key, and whether it has more.
fn parts(row: &[u8]) -> (&[u8], bool) {
    let after = value::skip(row).map_or(0, <[u8]>::len);
    (&row[..row.len() - after], after > 0)
}

fn further_name(record: u64, key: &[u8]) -> Vec<u8> {
    [&record.to_be_bytes()[..], &[MORE], key].concat()
}
