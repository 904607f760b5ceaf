//! The tuple of a dead letter: its values from JSON, and its way back to its receiver.

use jiter::{Jiter, Peek};
use polybolt_core::plan::{Input, Plan};
use polybolt_core::value::json::{self, Mode};
use polybolt_core::value::write::Open;
use polybolt_core::value::{self, Value, ValueError};
use polybolt_core::{HopRecord, Origin, ReturnedTuple};

use super::LetterError;

/// A tuple that was read from a dead letter.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct StoredTuple<'a> {
    /// The component that emitted it.
    pub sender: &'a str,
    /// Its stream.
    pub stream: &'a str,
    /// The component that it was for.
    pub receiver: &'a str,
    /// The encoded list of its values.
    pub values: Vec<u8>,
    /// The encoded map of what its spout carries.
    pub carried: Option<Vec<u8>>,
}

impl StoredTuple<'_> {
    /// The tuple for the engine, if the topology still has a place for it.
    pub(super) fn returned(
        &self,
        plan: &Plan,
        origin: Origin,
    ) -> Result<ReturnedTuple, LetterError> {
        self.check(plan)?;
        let (component, stream, tuple) = (self.sender, self.stream, &self.values[..]);
        let mut record = Vec::new();
        HopRecord { component, stream, tuple, origin: self.carried.as_deref() }.encode(&mut record);
        Ok(ReturnedTuple { origin, receiver: self.receiver.to_owned(), record })
    }

    fn check(&self, plan: &Plan) -> Result<(), LetterError> {
        let found = plan.iter().find(|&(id, it)| it.name == self.receiver && !plan.is_internal(id));
        let (_, to) = found.ok_or_else(|| LetterError::NoReceiver(self.receiver.to_owned()))?;
        let field_count = |input: &Input| {
            let from = plan.component(input.from);
            let stream = &from.outputs[input.stream.0];
            (from.name == self.sender && stream.name == self.stream).then_some(stream.fields.len())
        };
        let values = value::fields(&self.values).len();
        let [sender, stream, receiver] = [self.sender, self.stream, self.receiver].map(Into::into);
        match to.inputs.iter().find_map(field_count) {
            Some(fields) if fields == values => Ok(()),
            Some(fields) => Err(LetterError::Fields { sender, stream, values, fields }),
            None => Err(LetterError::NoInput { sender, stream, receiver }),
        }
    }
}

/// Appends the next JSON value as msgpack. If it is a list, each item may nest as deep as a tuple's values may.
pub(super) fn read_json(json: &mut Jiter<'_>, out: &mut Vec<u8>) -> Result<(), ValueError> {
    if json.peek()? != Peek::Array {
        return json::read(json, Mode::Tagged, out);
    }
    let (list, mut count) = (Open::new(out), 0);
    let mut next = json.known_array()?;
    while next.is_some() {
        json::read(json, Mode::Tagged, out)?;
        count += 1;
        next = json.array_step()?;
    }
    list.close_list(out, count);
    Ok(())
}

/// The value, if it can be a tuple's values.
pub(super) fn values(encoded: &[u8]) -> Option<Vec<u8>> {
    matches!(Value::of(encoded), Value::List(_)).then(|| encoded.to_vec())
}

/// The value, if it can be what a tuple carries. Nil is nothing.
pub(super) fn carried(encoded: &[u8]) -> Option<Option<Vec<u8>>> {
    match Value::of(encoded) {
        Value::Nil => Some(None),
        Value::Map(_) => Some(Some(encoded.to_vec())),
        _ => None,
    }
}
