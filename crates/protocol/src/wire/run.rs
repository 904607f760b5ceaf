//! A run of emitted tuples. It is buffered before it is checked against its stream,
//! because the stream's name may come after the tuples.

use std::mem;

use polybolt_core::plan::Stream;
use polybolt_core::value::{self, Tuples, ValueError};
use polybolt_core::{Anchors, ChildMessage, Emit, StreamId, TupleId, counted};

use super::error::MAX_RUNS;
use super::{MessageError, Quote};

const FEW_TUPLES: usize = 8;
const MOST_RESERVED_BYTES: usize = 512 << 10;

/// Why one tuple cannot go to any stream.
#[derive(Debug)]
pub(super) enum BadTuple {
    NotList,
    Value { field: usize, cause: ValueError },
}

/// Tuples as a reader found them, bad ones included.
#[derive(Debug, Default)]
pub(super) struct TupleRun {
    /// The msgpack of the tuples, end to end.
    pub bytes: Vec<u8>,
    ends: Vec<usize>,
    /// The number of values in the last tuple.
    arity: usize,
    /// Not all tuples have the same number of values.
    mixed_arity: bool,
    bad_tuples: Vec<(usize, BadTuple)>,
    /// Each group of nils among the tuples: how many tuples come before it, and how many nils it has.
    steps: Vec<(usize, u64)>,
}

/// Where a run goes, and how it is tracked.
pub(super) struct RunRoute<'a> {
    pub stream: &'a str,
    pub anchors: Anchors,
    pub direct: Option<u64>,
    pub wants_task_ids: bool,
}

impl TupleRun {
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    /// Makes room for a list that claims `count` items, with `bytes` left of its message.
    pub fn reserve(&mut self, count: usize, bytes: usize) {
        self.ends.reserve(count.min(bytes));
        if count > FEW_TUPLES {
            self.bytes.reserve(bytes.min(MOST_RESERVED_BYTES));
        }
    }

    pub fn clear(&mut self) {
        self.bytes.clear();
        self.ends.clear();
        self.bad_tuples.clear();
        self.mixed_arity = false;
    }

    /// Records a tuple that ends at this offset of `bytes`.
    #[inline(always)]
    pub fn end_tuple(&mut self, end: usize, arity: usize) {
        self.mixed_arity |= arity != self.arity && !self.ends.is_empty();
        self.arity = arity;
        self.ends.push(end);
    }

    /// Records a nil, after which tuples are anchored to the next input.
    #[inline(always)]
    pub fn step(&mut self) {
        match self.steps.last_mut() {
            Some((at, count)) if *at == self.ends.len() => *count += 1,
            _ => self.steps.push((self.ends.len(), 1)),
        }
    }

    pub fn has_steps(&self) -> bool {
        !self.steps.is_empty()
    }

    /// The anchor of each tuple, if the steps begin at the input `from`.
    pub fn anchors_from(&self, mut from: TupleId) -> Vec<TupleId> {
        let mut anchors = Vec::with_capacity(self.len());
        for &(at, count) in &self.steps {
            anchors.resize(at, from);
            from += count;
        }
        anchors.resize(self.len(), from);
        anchors
    }

    #[cold]
    pub fn end_bad_tuple(&mut self, end: usize, problem: BadTuple) -> Result<(), MessageError> {
        self.bad_tuples.push((self.ends.len(), problem));
        self.ends.push(end);
        if self.bad_tuples.len() > MAX_RUNS { Err(MessageError::TooManyRuns) } else { Ok(()) }
    }

    /// Takes the last tuple back if one of its values is bad, and returns that value's index and fault.
    #[inline]
    pub fn pop_bad_value(&mut self) -> Option<(usize, ValueError)> {
        let popped = self.bad_tuples.pop_if(|(_, bad)| matches!(bad, BadTuple::Value { .. }));
        let (_, BadTuple::Value { field, cause }) = popped? else { return None };
        self.ends.pop();
        self.bytes.truncate(self.ends.last().copied().unwrap_or(0));
        Some((field, cause))
    }

    /// The lists under `key`, which are no tuples of a stream.
    pub fn into_valid(self, key: &'static str) -> Result<Tuples, MessageError> {
        if !self.bad_tuples.is_empty() {
            return Err(MessageError::Shape { key, expected: "given in lists of valid values" });
        }
        Ok(Tuples::from_parts(self.bytes, self.ends))
    }

    /// Whether every tuple can go to `stream`.
    pub fn fits(&self, stream: &Stream) -> bool {
        self.bad_tuples.is_empty() && !self.mixed_arity && self.arity == stream.fields.len()
    }

    /// Moves the tuples into `messages`, each bad one as a `BadEmit` between the runs around it.
    /// The route has as many anchors as there are tuples.
    pub fn deliver(
        &mut self,
        route: RunRoute<'_>,
        outputs: &[Stream],
        messages: &mut Vec<ChildMessage>,
    ) -> Result<(), MessageError> {
        let RunRoute { stream: name, anchors, direct, wants_task_ids } = route;
        let index = outputs.iter().position(|stream| stream.name == name);
        let fits = index.is_some_and(|index| self.fits(&outputs[index]));
        let Self { mut bytes, ends, bad_tuples, .. } = mem::take(self);
        // Queues count only the bytes in use, so do not keep much spare capacity.
        bytes.shrink_to(2 * bytes.len());
        let tuples = Tuples::from_parts(bytes, ends);
        let stream = StreamId(index.unwrap_or_default());
        let emit = |tuples, anchors| Emit { stream, tuples, anchors, direct, wants_task_ids };
        if fits && !tuples.is_empty() {
            messages.push(ChildMessage::Emit(emit(tuples, anchors)));
            return Ok(());
        }

        let deliver_good = |from: usize, to: usize, messages: &mut Vec<ChildMessage>| {
            if from < to {
                let good = (from..to).map(|index| tuples.get(index)).collect();
                messages.push(ChildMessage::Emit(emit(good, anchors.slice(from..to))));
            }
        };
        let mut bad_tuples = bad_tuples.into_iter().peekable();
        let mut good_from = 0;
        let before = messages.len();
        for (at, tuple) in tuples.iter().enumerate() {
            let problem =
                bad_tuples.next_if(|&(bad_at, _)| bad_at == at).map(|(_, problem)| problem);
            let error = match index {
                Some(index) => describe_error(tuple, problem, &outputs[index]),
                None => Some(describe_undeclared(name, outputs)),
            };
            let Some(error) = error else { continue };
            deliver_good(good_from, at, messages);
            good_from = at + 1;
            messages.push(ChildMessage::BadEmit {
                anchors: anchors_at(&anchors, at),
                error,
                wants_task_ids,
            });
            if messages.len() - before > MAX_RUNS {
                return Err(MessageError::TooManyRuns);
            }
        }
        deliver_good(good_from, tuples.len(), messages);
        Ok(())
    }
}

/// Why this tuple cannot go to `stream`, if it cannot.
fn describe_error(tuple: &[u8], problem: Option<BadTuple>, stream: &Stream) -> Option<String> {
    let Stream { name, fields } = stream;
    let arity = value::fields(tuple).len();
    Some(match problem {
        None if arity == fields.len() => return None,
        None => format!(
            "emitted {} on the stream `{name}`, whose fields are [{}]",
            counted(arity, "value"),
            fields.join(", ")
        ),
        Some(BadTuple::NotList) => {
            format!("emitted a tuple that is not a list on the stream `{name}`")
        }
        Some(BadTuple::Value { field, cause }) => {
            let field =
                fields.get(field).map_or((field + 1).to_string(), |name| format!("`{name}`"));
            format!("emitted a bad value in the field {field} of the stream `{name}`: {cause}")
        }
    })
}

fn describe_undeclared(name: &str, outputs: &[Stream]) -> String {
    let names: Vec<_> = outputs.iter().map(|stream| stream.name.as_str()).collect();
    format!(
        "emitted on the stream {}, which is not among its declared `outputs` [{}]",
        Quote::of(name.as_bytes()),
        names.join(", ")
    )
}

/// The ids to fail if the tuple at this index is bad.
fn anchors_at(anchors: &Anchors, at: usize) -> Vec<TupleId> {
    match anchors {
        Anchors::Roots(first) => vec![first + at as TupleId],
        _ => anchors.of(at).to_vec(),
    }
}
