//! The turns of keyed and window bolts. The kit applies their effects and answers their fetches as the host would,
//! so a case compares what a key ends up with, however the subject spelled or grouped the effects.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::{Value, json};

use super::data::{abbreviate, same};

/// Few enough that a short list needs several pages.
const PAGE_ENTRIES: usize = 2;

/// What the host keeps for a key, besides its value.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Stored {
    /// The time and the clock of each.
    timers: BTreeMap<String, (i64, String)>,
    lists: BTreeMap<String, Vec<Value>>,
    maps: BTreeMap<String, Vec<(Value, Value)>>,
}

/// A turn that was sent, and what has come of it so far.
#[derive(Debug)]
pub struct Turn {
    calls: usize,
    /// It ends with a window's `result`, so its value does not count.
    is_last: bool,
    before: Stored,
    stored: Stored,
    /// The call, the stream and the value of each.
    emits: Vec<Value>,
    value: Value,
    done: usize,
    fetches: usize,
}

/// What a case expects of a turn. Timers, lists and maps that it leaves out must be as they were.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TurnResult {
    pub id: u64,
    #[serde(default)]
    value: Value,
    done: Option<usize>,
    #[serde(default)]
    emits: Vec<Value>,
    timers: Option<Value>,
    lists: Option<Value>,
    maps: Option<Value>,
    /// It may fetch.
    #[serde(default)]
    reads: bool,
}

impl Turn {
    pub fn new(turn: &Value, stored: &Stored) -> Self {
        let calls = turn[2].as_array().map_or(&[][..], Vec::as_slice);
        Self {
            calls: calls.len(),
            is_last: calls.last().is_some_and(|call| call[0] == "result" && !call[2].is_null()),
            before: stored.clone(),
            stored: stored.clone(),
            emits: Vec::new(),
            value: Value::Null,
            done: 0,
            fetches: 0,
        }
    }

    /// Takes a result, less its id.
    pub fn finish(&mut self, result: &[Value]) -> Result<(), String> {
        let (value, done) = match result {
            [value] => (value, Some(self.calls as u64)),
            [value, done, effects] => self.apply_all(effects).map(|()| (value, done.as_u64()))?,
            _ => return Err("a result must be [id, value] or [id, value, done, effects]".into()),
        };
        let done = done.filter(|done| (1..=self.calls as u64).contains(done));
        self.done = done.ok_or(format!("its `done` must be from 1 to {}", self.calls))? as usize;
        if !self.is_last {
            self.value = value.clone();
        }
        Ok(())
    }

    /// Takes a fetch, less its id, and returns the answer.
    pub fn fetch(&mut self, fetch: &[Value]) -> Result<Value, String> {
        let [effects, Value::String(name), request, argument] = fetch else {
            return Err("a fetch must be [id, effects, name, request, argument]".into());
        };
        self.fetches += 1;
        self.apply_all(effects)?;
        let entries = match self.stored.lists.get(name) {
            Some(list) => (0..).map(|index| json!(index)).zip(list.iter().cloned()).collect(),
            None => self.stored.maps.get(name).cloned().unwrap_or_default(),
        };
        let size = entries.len();
        match request.as_str() {
            Some("size") if argument.is_null() => Ok(json!([size, [], null])),
            Some("get") => {
                let found = entries.iter().filter(|(key, _)| same_key(key, argument));
                Ok(json!([size, Vec::from_iter(found), null]))
            }
            Some("page") => {
                let mut starts = (0..size.max(1)).step_by(PAGE_ENTRIES);
                let start = starts.find(|&start| cursor(start) == *argument);
                let start = start.ok_or("a `page` takes null, or the last answer's cursor")?;
                let end = size.min(start + PAGE_ENTRIES);
                Ok(json!([size, entries[start..end], cursor(if end < size { end } else { 0 })]))
            }
            _ => Err(format!("{request} with {} is no request", abbreviate(argument))),
        }
    }

    fn apply_all(&mut self, effects: &Value) -> Result<(), String> {
        for effect in effects.as_array().ok_or("its effects must be a list")? {
            self.apply(effect).ok_or_else(|| format!("{} is no effect", abbreviate(effect)))?;
        }
        Ok(())
    }

    fn apply(&mut self, effect: &Value) -> Option<()> {
        let Stored { timers, lists, maps } = &mut self.stored;
        let (kind, rest) = effect.as_array()?.split_first()?;
        match (kind.as_str()?, rest) {
            ("emit", [call, stream, Value::Array(values)]) if values.len() == 1 => {
                self.emits.push(json!([call.as_u64()?, stream.as_str()?, values[0]]));
            }
            ("timer", [Value::String(name), time, Value::String(clock)]) => {
                timers.insert(name.clone(), (time.as_i64()?, clock.clone()));
            }
            ("cancel", [Value::String(name)]) => drop(timers.remove(name)),
            ("append", [Value::String(name), value]) => {
                lists.entry(name.clone()).or_default().push(value.clone());
            }
            ("put", [Value::String(name), key, value]) => {
                let entries = maps.entry(name.clone()).or_default();
                match entries.iter_mut().find(|entry| same_key(&entry.0, key)) {
                    Some(entry) => entry.1 = value.clone(),
                    None => entries.push((key.clone(), value.clone())),
                }
            }
            ("remove", [Value::String(name), key]) => {
                maps.entry(name.clone()).or_default().retain(|entry| !same_key(&entry.0, key));
                maps.retain(|_, entries| !entries.is_empty());
            }
            ("drop", [Value::String(name)]) => drop((lists.remove(name), maps.remove(name))),
            ("clear", []) => self.stored = Stored::default(),
            _ => return None,
        }
        Some(())
    }
}

/// The cursor of the page that starts at this entry. It is bytes, which JSON must tag.
fn cursor(start: usize) -> Value {
    match start {
        0 => Value::Null,
        _ => json!({"$bytes": BASE64_STANDARD.encode(start.to_be_bytes())}),
    }
}

/// The cases' keys are small, so floats compare their numbers exactly.
fn same_key(one: &Value, other: &Value) -> bool {
    same(one, other) || one.as_f64().is_some_and(|number| other.as_f64() == Some(number))
}

impl TurnResult {
    pub fn check(&self, turn: &Turn) -> Result<(), String> {
        let Turn { before, stored, .. } = turn;
        let or_unchanged = |given: &Option<Value>, before| given.clone().unwrap_or(before);
        let parts = [
            ("`done`", json!(self.done.unwrap_or(turn.calls)), json!(turn.done)),
            ("emits", json!(self.emits), json!(turn.emits)),
            ("value", self.value.clone(), turn.value.clone()),
            ("timers", or_unchanged(&self.timers, json!(before.timers)), json!(stored.timers)),
            ("lists", or_unchanged(&self.lists, json!(before.lists)), json!(stored.lists)),
            ("maps", or_unchanged(&self.maps, json!(before.maps)), json!(stored.maps)),
        ];
        if let Some((part, expected, seen)) = parts.iter().find(|part| !same(&part.1, &part.2)) {
            let (id, expected, seen) = (self.id, abbreviate(expected), abbreviate(seen));
            return Err(format!(
                "the {part} of turn {id} should be {expected}\nbut the subject gave {seen}"
            ));
        }
        if turn.fetches > 0 && !self.reads {
            return Err(format!("the subject fetched in turn {}, which only writes", self.id));
        }
        Ok(())
    }
}
