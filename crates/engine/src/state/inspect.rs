//! Reading and writing a bolt's state from outside a run, as one line of JSON for each key.
//!
//! A line has `key` and `value`. A keyed bolt's may have `timers`, `lists` and `maps`, and all of those may be written by
//! hand. `stored` holds what else is needed to load the key again, and only a dump can make it.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use polybolt_core::ComponentId;
use polybolt_core::plan::{Operator, Plan};
use polybolt_core::state::{Changes, Restored, StoreError};
use polybolt_core::value::json::{self, Mode};
use polybolt_core::value::{self, Value, ValueError, write};

use super::agenda::{Agenda, Queue};
use super::encoding::{NIL, Reader, after, write_time};
use super::head::{Due, HeadRow};
use super::hosted::Worker;
use super::operators::RecordKeys;
use super::rejection::{MAX_KEY_BYTES, Rejection};
use super::rows::{self, BoltRows, ENTRY, OVERFLOW, PANE, Rows};
use super::table::Table;
use super::turns::{Collections, KeyedState, Timer};

const PARTS: [&str; 6] = ["key", "value", "timers", "lists", "maps", "stored"];

/// Why a key cannot be read or loaded.
#[derive(Debug, thiserror::Error)]
pub enum InspectError {
    /// The bolt has no state.
    #[error("the host keeps no state for `{0}`")]
    NoState(String),
    /// The local copy has failed.
    #[error("the local copy cannot be read: {0}")]
    Store(#[source] StoreError),
    /// A line is no JSON.
    #[error("it is not JSON: {0}")]
    Json(#[from] ValueError),
    /// A line or a key has the wrong shape.
    #[error("{0}")]
    Shape(String),
    /// A line holds what no state can.
    #[error(transparent)]
    Rejected(#[from] Rejection),
}

/// One bolt's state, over a local copy that it never changes.
#[derive(Debug)]
pub struct BoltState {
    restored: Restored,
    id: u16,
    table: Table,
    rows: BoltRows,
    worker: Worker,
    key_fields: usize,
    ttl: Option<i64>,
    is_keyed: bool,
    record_keys: Option<RecordKeys>,
}

impl BoltState {
    /// Opens the state that `restored` has for this bolt.
    pub fn open(plan: &Plan, bolt: ComponentId, restored: Restored) -> Result<Self, InspectError> {
        let component = plan.component(bolt);
        let found = component.state.as_ref().zip(restored.ids.get(&component.name).copied());
        let (spec, id) = found.ok_or_else(|| InspectError::NoState(component.name.clone()))?;
        let (mut table, worker) =
            (Table::new(restored.clone(), 0, 0), Worker::new(plan, bolt, spec));
        Ok(Self {
            rows: BoltRows::open(&mut table, id),
            key_fields: component.inputs.first().map_or(0, |input| input.grouping.key().len()),
            ttl: if let Worker::Process(program) = &worker { program.ttl } else { None },
            is_keyed: matches!(spec.operator, Operator::Keyed { .. }),
            record_keys: spec
                .operator
                .table()
                .map(|(input, _)| RecordKeys::new(plan, component, input)),
            restored,
            id,
            table,
            worker,
        })
    }

    /// The line of one key, which is given as a JSON list of its fields. It has no `stored`.
    pub fn get(&self, key: &str) -> Result<Option<Vec<u8>>, InspectError> {
        self.describe(&self.exact_key(&parse(key.as_bytes())?)?, None)
    }

    /// Shows the line of each key, for as long as `each` returns true.
    pub fn dump(&self, mut each: impl FnMut(&[u8]) -> bool) -> Result<(), InspectError> {
        let prefix = rows::prefix(self.id, rows::KEY);
        let (mut key, mut others, mut outcome) = (Vec::new(), Vec::new(), Ok(true));
        let mut flush = |key: &[u8], others: &mut Vec<(Vec<u8>, Vec<u8>)>| {
            let line = if key.is_empty() {
                None
            } else {
                self.describe(key, Some(&std::mem::take(others)))?
            };
            Ok(line.is_none_or(|line| each(&line)))
        };
        let scanned = self.restored.store.scan(&prefix[..]..&after(&prefix), &mut |name, value| {
            let name = &name[prefix.len()..];
            match value::skip(name).unwrap_or_default() {
                [] => outcome = flush(&std::mem::replace(&mut key, name.to_vec()), &mut others),
                [OVERFLOW | ENTRY, ..] => {}
                rest => others.push((rest.to_vec(), value.to_vec())),
            }
            if matches!(outcome, Ok(true)) {
                ControlFlow::Continue(())
            } else {
                ControlFlow::Break(())
            }
        });
        scanned.map_err(InspectError::Store)?;
        if outcome? { flush(&key, &mut others).map(drop) } else { Ok(()) }
    }

    /// Takes a line, in place of what its key had. After an error, what was loaded since the last
    /// [`take_changes`](Self::take_changes) must not be stored.
    pub fn load(&mut self, line: &[u8]) -> Result<(), InspectError> {
        let line = parse(line)?;
        let Value::Map(entries) = Value::of(&line) else {
            return Err(shape("a line must be a JSON object"));
        };
        let parts: BTreeMap<_, _> = entries.collect();
        if let Some(name) = parts.keys().find(|name| !PARTS.contains(name)) {
            return Err(shape(format!("it has `{name}`; a line may have {}", PARTS.join(", "))));
        }
        let part = |name| parts.get(name).copied().unwrap_or(NIL);
        let key = self.exact_key(parts.get("key").ok_or_else(|| shape("it has no `key`"))?)?;
        if !self.is_keyed && part("stored") == NIL {
            return Err(shape(
                "it has no `stored`; only a keyed bolt's state can be written by hand",
            ));
        }
        let (mut rows, mut head) =
            (Rows::of_key(&mut self.table, &mut self.rows, &key), HeadRow::default());
        head.load(&mut rows);
        if !head.body().is_empty() && !self.is_keyed {
            return Err(shape("its key has state already; drop the bolt's state before you load"));
        }
        let mut stored = Reader::new(part("stored"));
        let (mut body, times, open) = (stored.bytes().to_vec(), stored.list(), stored.uint());
        let mut due = Due { open, ..Due::default() };
        times
            .zip(&mut due.times)
            .for_each(|(time, due)| *due = Reader::new(&[&[0x91], time].concat()).int());
        if self.is_keyed {
            KeyedState::read(head.body()).forget(&mut rows);
            rows.remove_all(&[rows::WAITING]);
            let mut state = read_keyed(&mut rows, &std::mem::take(&mut body), part)?;
            // A key that is written by hand lives for `ttl` from the present watermark.
            let watermark =
                Some(rows.summary().watermark).filter(|&it| it > i64::MIN && self.ttl.is_some());
            state.latest = state.latest.or(watermark);
            due = state.write(self.ttl, &mut body);
        }
        for mut row in stored.list().map(Reader::new) {
            let (name, value) = (row.bytes(), row.bytes());
            Rejection::check_size("a row", name.len() + value.len(), rows.room())?;
            Rejection::check_size("a row's name", name.len(), 2 * MAX_KEY_BYTES - 64)?;
            match name {
                [] => return Err(shape("its `stored` is not as a dump wrote it")),
                [PANE, ..] => rows.write(name, value, 0),
                _ => rows.write_listed(name, value, 0),
            }
        }
        self.record_keys.iter().for_each(|record_keys| record_keys.restore(&mut rows, &body));
        head.save(
            &mut rows,
            &mut Agenda::default(),
            (&body, due),
            Default::default(),
            &mut Vec::new(),
        );
        self.table.take_failure().map_or(Ok(()), |error| Err(InspectError::Store(error)))
    }

    /// The rows that the lines so far have changed. They stay in memory, so open it anew once they are stored.
    pub fn take_changes(&mut self) -> Changes {
        self.rows.end(&mut self.table)
    }

    fn exact_key(&self, key: &[u8]) -> Result<Vec<u8>, InspectError> {
        let mut exact = Vec::new();
        match Value::of(key) {
            Value::List(fields) if fields.len() == self.key_fields => value::exact(key, &mut exact),
            _ => {
                return Err(shape(format!(
                    "a key must be a list of {}",
                    polybolt_core::counted(self.key_fields, "value")
                )));
            }
        }
        Rejection::check_size("its key", exact.len(), MAX_KEY_BYTES)?;
        Ok(exact)
    }

    /// `others` are the key's rows that the rest of the line does not show, if it is to be loaded again.
    fn describe(
        &self,
        key: &[u8],
        others: Option<&[(Vec<u8>, Vec<u8>)]>,
    ) -> Result<Option<Vec<u8>>, InspectError> {
        // Showing windows closes them, so each key has a table of its own.
        let mut table = Table::new(self.restored.clone(), 0, 0);
        let mut bolt = BoltRows::unsummed(self.id);
        let (mut rows, mut head) = (Rows::of_key(&mut table, &mut bolt, key), HeadRow::default());
        head.load(&mut rows);
        let mut line = Line::default();
        line.part("key").extend_from_slice(key);
        let mut needs_stored = true;
        match &self.worker {
            Worker::BuiltIn(operator) => {
                operator.describe(&mut rows, head.body(), line.part("value"))
            }
            Worker::Process(program) if self.is_keyed => {
                let state = KeyedState::read(head.body());
                needs_stored = program.ttl.is_some() || state.waiting.len() > 0;
                write_keyed(&mut rows, &state, &mut line);
            }
            Worker::Process(_) => write::uint(line.part("value"), head.due().open),
        }
        if let Some(others) = others.filter(|_| needs_stored) {
            write_stored(&head, others, line.part("stored"));
        }
        match table.take_failure() {
            Some(error) => Err(InspectError::Store(error)),
            None => Ok((!head.body().is_empty()).then(|| line.into_json())),
        }
    }
}

#[derive(Default)]
struct Line {
    parts: Vec<u8>,
    count: usize,
}

impl Line {
    /// Begins a part, whose value is to be appended.
    fn part(&mut self, name: &str) -> &mut Vec<u8> {
        self.count += 1;
        write::text(&mut self.parts, name);
        &mut self.parts
    }

    fn into_json(self) -> Vec<u8> {
        let (mut map, mut text) = (Vec::new(), Vec::new());
        write::map(&mut map, self.count);
        map.extend_from_slice(&self.parts);
        json::write(&map, &mut text);
        text
    }
}

fn write_stored(head: &HeadRow, others: &[(Vec<u8>, Vec<u8>)], out: &mut Vec<u8>) {
    write::list(out, 4);
    write::bytes(out, head.body());
    write::list(out, head.due().times.len());
    head.due().times.into_iter().for_each(|time| write_time(out, time));
    write::uint(out, head.due().open);
    write::list(out, others.len());
    for (name, value) in others {
        write::list(out, 2);
        write::bytes(out, name);
        write::bytes(out, value);
    }
}

/// Timers are `[name, time, clock]`, and a map's entries `[key, value]`.
fn write_keyed(rows: &mut Rows<'_>, state: &KeyedState, line: &mut Line) {
    line.part("value").extend_from_slice(state.value());
    if !state.timers.is_empty() {
        let out = line.part("timers");
        write::list(out, state.timers.len());
        for timer in &state.timers {
            write::list(out, 3);
            write::text(out, &timer.name);
            write::int(out, timer.time);
            write::text(out, if timer.queue == Queue::Batch { "batch" } else { "event" });
        }
    }
    for (part, is_list) in [("lists", true), ("maps", false)] {
        let names = Vec::from_iter(
            state.collections.iter().filter(|it| it.is_list == is_list).map(|it| &it.name),
        );
        if names.is_empty() {
            continue;
        }
        let out = line.part(part);
        write::map(out, names.len());
        for name in names {
            write::text(out, name);
            let (entries, mut count) = (write::Open::new(out), 0);
            Collections::each(rows, name, |key, value| {
                count += 1;
                if !is_list {
                    write::list(out, 2);
                    out.extend_from_slice(key);
                }
                out.extend_from_slice(value);
            });
            entries.close_list(out, count);
        }
    }
}

/// A keyed bolt's state, from its stored body and the parts of its line.
fn read_keyed<'a>(
    rows: &mut Rows<'_>,
    body: &[u8],
    part: impl Fn(&'static str) -> &'a [u8],
) -> Result<KeyedState, InspectError> {
    let (stored, mut state, mut undo) = (KeyedState::read(body), KeyedState::default(), Vec::new());
    (state.latest, state.waiting) = (stored.latest, stored.waiting);
    Rejection::check_size("its value", part("value").len(), rows.room())?;
    state.set_value(part("value"));
    for mut timer in items(part("timers"), "`timers`")?.map(Reader::new) {
        let timer = match (timer.text(), timer.int(), timer.text()) {
            (Some(name), Some(time), None | Some("event")) => Timer::new(name, time, Queue::Event),
            (Some(name), Some(time), Some("batch")) => Timer::new(name, time, Queue::Batch),
            _ => return Err(shape("a timer must be [name, time] or [name, time, clock]")),
        };
        state.cancel(&timer.name);
        state.timers.push(timer);
    }
    for kind in ["lists", "maps"] {
        let collections = match Value::of(part(kind)) {
            Value::Nil => continue,
            Value::Map(collections) => collections,
            _ => return Err(shape(format!("`{kind}` must be an object"))),
        };
        for (name, entries) in collections {
            Rejection::check_size("a name", name.len(), MAX_KEY_BYTES)?;
            for entry in items(entries, "a list or a map")? {
                match (kind, Reader::new(entry)) {
                    ("lists", _) => state.collections.append(rows, &mut undo, name, entry)?,
                    (_, mut pair) if pair.len() == 2 => {
                        state.collections.put(rows, &mut undo, name, pair.raw(), pair.raw())?
                    }
                    _ => return Err(shape("an entry of a map must be [key, value]")),
                }
            }
        }
    }
    Ok(state)
}

fn items<'a>(list: &'a [u8], what: &str) -> Result<Reader<'a>, InspectError> {
    match Value::of(list) {
        Value::Nil | Value::List(_) => Ok(Reader::new(list)),
        _ => Err(shape(format!("{what} must be written as a JSON list"))),
    }
}

fn parse(text: &[u8]) -> Result<Vec<u8>, InspectError> {
    let mut value = Vec::new();
    json::parse(text, Mode::Tagged, &mut value)?;
    Ok(value)
}

fn shape(why: impl Into<String>) -> InspectError {
    InspectError::Shape(why.into())
}
