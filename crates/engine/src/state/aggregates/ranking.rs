//! The best few values by some order: `min`, `max`, `first`, `last`, `top` and `collect`.

use std::cmp::Ordering;

use polybolt_core::plan::Aggregate;
use polybolt_core::value::{Value, write};

use super::sum;
use crate::state::arrivals::{Arrival, Rank};
use crate::state::encoding::Reader;

/// What an entry takes in its row besides its values.
const ENTRY_BYTES: usize = size_of::<Rank>() + 8;

#[derive(Debug, Clone)]
struct Entry {
    /// Of the column's field.
    value: Vec<u8>,
    rank: Rank,
    /// The tuple as a map, for `top`.
    whole: Vec<u8>,
}

impl Entry {
    fn bytes(&self) -> usize {
        self.value.len() + self.whole.len() + ENTRY_BYTES
    }
}

#[derive(Debug, Clone, Default)]
pub struct Ranking {
    /// The best first.
    entries: Vec<Entry>,
    bytes: usize,
}

impl Ranking {
    pub fn read(parts: Reader<'_>) -> Self {
        let entry = |encoded| {
            let mut parts = Reader::new(encoded);
            let (value, rank) = (parts.raw().to_vec(), parts.bytes().try_into().unwrap_or([0; _]));
            Entry { value, rank, whole: parts.next().unwrap_or_default().to_vec() }
        };
        let entries: Vec<_> = parts.map(entry).collect();
        Self { bytes: entries.iter().map(Entry::bytes).sum(), entries }
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        write::list(out, self.entries.len());
        for Entry { value, rank, whole } in &self.entries {
            write::list(out, 2 + usize::from(!whole.is_empty()));
            out.extend_from_slice(value);
            write::bytes(out, rank);
            out.extend_from_slice(whole);
        }
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// What it would take with one more entry of this size, at most.
    pub fn bytes_with(&self, aggregate: &Aggregate, more: usize) -> usize {
        let dropped = self.entries.get(limit(aggregate) - 1).map_or(0, Entry::bytes);
        self.bytes + (more + ENTRY_BYTES).saturating_sub(dropped)
    }

    /// Says what it needs, if the value cannot be compared with those that it has.
    #[inline]
    pub fn check(&self, aggregate: &Aggregate, value: &[u8]) -> Result<(), &'static str> {
        if !matches!(aggregate, Aggregate::Min(_) | Aggregate::Max(_) | Aggregate::Top(..)) {
            return Ok(());
        }
        let has_texts =
            self.entries.first().map(|it| matches!(Value::of(&it.value), Value::Text(_)));
        match (Value::of(value), has_texts) {
            (Value::Text(_), None | Some(true)) => Ok(()),
            (_, Some(true)) => Err("a text, as its other values are"),
            (Value::Int(_) | Value::Decimal(_), _) => Ok(()),
            (Value::Float(float), _) if !float.is_nan() => Ok(()),
            (_, Some(false)) => Err("a number, as its other values are"),
            (_, None) => Err("a number or a text"),
        }
    }

    #[inline]
    pub fn add(
        &mut self,
        aggregate: &Aggregate,
        value: &[u8],
        tuple: Arrival<'_>,
        write_whole: impl FnOnce(&mut Vec<u8>),
    ) {
        let (rank, limit) = (tuple.rank(), limit(aggregate));
        let at = self.entries.partition_point(|it| {
            compare(aggregate, (&it.value, &it.rank), (value, &rank)).is_le()
        });
        if at >= limit {
            return;
        }
        let dropped = if self.entries.len() >= limit { self.entries.pop() } else { None };
        self.bytes -= dropped.as_ref().map_or(0, Entry::bytes);
        let mut entry = dropped.unwrap_or(Entry { value: Vec::new(), rank, whole: Vec::new() });
        entry.rank = rank;
        value.clone_into(&mut entry.value);
        entry.whole.clear();
        if let Aggregate::Top(..) = aggregate {
            write_whole(&mut entry.whole);
        }
        self.bytes += entry.bytes();
        self.entries.insert(at, entry);
    }

    pub fn write_result(aggregate: &Aggregate, rankings: &[&Self], out: &mut Vec<u8>) {
        let mut best: Vec<&Entry> = rankings.iter().flat_map(|it| &it.entries).collect();
        best.sort_by(|a, b| compare(aggregate, (&a.value, &a.rank), (&b.value, &b.rank)));
        best.truncate(limit(aggregate));
        match aggregate {
            Aggregate::Top(..) | Aggregate::Collect(..) => write::list(out, best.len()),
            _ if best.is_empty() => write::nil(out),
            _ => {}
        }
        for Entry { value, whole, .. } in best {
            out.extend_from_slice(if whole.is_empty() { value } else { whole });
        }
    }
}

fn limit(aggregate: &Aggregate) -> usize {
    if let Aggregate::Top(limit, _) | Aggregate::Collect(limit, _) = aggregate {
        (*limit).max(1)
    } else {
        1
    }
}

/// Which is the better. Equal values go by their tuples' ranks.
#[inline]
fn compare(aggregate: &Aggregate, a: (&[u8], &Rank), b: (&[u8], &Rank)) -> Ordering {
    let by_value = || match (Value::of(a.0), Value::of(b.0)) {
        (Value::Text(a), Value::Text(b)) => a.cmp(b),
        (Value::Text(_), _) => Ordering::Greater,
        (_, Value::Text(_)) => Ordering::Less,
        (a, b) => sum::compare(&a, &b),
    };
    match aggregate {
        Aggregate::Min(_) => by_value().then(a.1.cmp(b.1)),
        Aggregate::Max(_) | Aggregate::Top(..) => by_value().reverse().then(a.1.cmp(b.1)),
        Aggregate::Last(_) => b.1.cmp(a.1),
        _ => a.1.cmp(b.1),
    }
}
