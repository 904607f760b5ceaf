//! Emitted tuples, between being read and being held to their stream, whose name may come after them.

use std::mem;

use polybolt_core::plan::Stream;
use polybolt_core::value::{self, Tuples, ValueError};
use polybolt_core::{Anchors, ChildMessage, Emit, StreamId, TupleId, counted};

use super::{Fault, Quote};

/// A bad tuple of one byte costs the host a whole message, so their number needs a bound.
pub(super) const MAX_RUNS: usize = 1 << 18;
const FEW_TUPLES: usize = 8;
const MOST_RESERVED_BYTES: usize = 512 << 10;

/// Why one tuple cannot go to any stream.
#[derive(Debug)]
pub(super) enum Flaw {
    NotList,
    Value { field: usize, cause: ValueError },
}

/// Tuples as a reader found them, bad ones included.
#[derive(Debug, Default)]
pub(super) struct Run {
    /// The msgpack of the tuples, end to end.
    pub bytes: Vec<u8>,
    ends: Vec<usize>,
    /// The length of the last tuple.
    arity: usize,
    uneven: bool,
    flaws: Vec<(usize, Flaw)>,
    /// Where nils stood among the tuples: the number of tuples before them, and how many they were.
    steps: Vec<(usize, u64)>,
}

/// Where a run goes, and how it is tracked.
pub(super) struct Route<'a> {
    pub stream: &'a str,
    pub anchors: Anchors,
    pub direct: Option<u64>,
    pub wants_task_ids: bool,
}

impl Run {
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
        self.flaws.clear();
        self.uneven = false;
    }

    /// Notes a tuple that ends at this offset of `bytes`.
    #[inline(always)]
    pub fn end_tuple(&mut self, end: usize, arity: usize) {
        self.uneven |= arity != self.arity && !self.ends.is_empty();
        self.arity = arity;
        self.ends.push(end);
    }

    /// Notes a nil, after which tuples are anchored to the next input.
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
    pub fn end_flawed(&mut self, end: usize, flaw: Flaw) -> Result<(), Fault> {
        self.flaws.push((self.ends.len(), flaw));
        self.ends.push(end);
        if self.flaws.len() > MAX_RUNS { Err(Fault::TooManyRuns) } else { Ok(()) }
    }

    /// Whether every tuple can go to `stream`.
    pub fn suits(&self, stream: &Stream) -> bool {
        self.flaws.is_empty() && !self.uneven && self.arity == stream.fields.len()
    }

    /// Moves the tuples into `messages`, each bad one as a `BadEmit` between the runs around it.
    /// The route has as many anchors as there are tuples.
    pub fn deliver(
        &mut self,
        route: Route<'_>,
        outputs: &[Stream],
        messages: &mut Vec<ChildMessage>,
    ) -> Result<(), Fault> {
        let Route { stream: name, anchors, direct, wants_task_ids } = route;
        let index = outputs.iter().position(|stream| stream.name == name);
        let suits = index.is_some_and(|index| self.suits(&outputs[index]));
        let Self { mut bytes, ends, flaws, .. } = mem::take(self);
        // Queues count only what is used.
        bytes.shrink_to(2 * bytes.len());
        let tuples = Tuples::from_parts(bytes, ends);
        let stream = StreamId(index.unwrap_or_default());
        let emit = |tuples, anchors| Emit { stream, tuples, anchors, direct, wants_task_ids };
        if suits && !tuples.is_empty() {
            messages.push(ChildMessage::Emit(emit(tuples, anchors)));
            return Ok(());
        }

        let deliver_good = |from: usize, to: usize, messages: &mut Vec<ChildMessage>| {
            if from < to {
                let good = (from..to).map(|index| tuples.get(index)).collect();
                messages.push(ChildMessage::Emit(emit(good, part(&anchors, from, to))));
            }
        };
        let (mut flaws, mut good_from, before) = (flaws.into_iter().peekable(), 0, messages.len());
        for (at, tuple) in tuples.iter().enumerate() {
            let flaw = flaws.next_if(|&(flawed, _)| flawed == at).map(|(_, flaw)| flaw);
            let error = match index {
                Some(index) => objection(tuple, flaw, &outputs[index]),
                None => Some(undeclared(name, outputs)),
            };
            let Some(error) = error else { continue };
            deliver_good(good_from, at, messages);
            good_from = at + 1;
            messages.push(ChildMessage::BadEmit {
                anchors: owners(&anchors, at),
                error,
                wants_task_ids,
            });
            if messages.len() - before > MAX_RUNS {
                return Err(Fault::TooManyRuns);
            }
        }
        deliver_good(good_from, tuples.len(), messages);
        Ok(())
    }
}

fn objection(tuple: &[u8], flaw: Option<Flaw>, stream: &Stream) -> Option<String> {
    let Stream { name, fields } = stream;
    let arity = value::fields(tuple).len();
    Some(match flaw {
        None if arity == fields.len() => return None,
        None => format!(
            "emitted {} on the stream `{name}`, whose fields are [{}]",
            counted(arity, "value"),
            fields.join(", ")
        ),
        Some(Flaw::NotList) => format!("emitted a tuple that is not a list on the stream `{name}`"),
        Some(Flaw::Value { field, cause }) => {
            let field =
                fields.get(field).map_or((field + 1).to_string(), |name| format!("`{name}`"));
            format!("emitted a bad value in the field {field} of the stream `{name}`: {cause}")
        }
    })
}

fn undeclared(name: &str, outputs: &[Stream]) -> String {
    let names: Vec<_> = outputs.iter().map(|stream| stream.name.as_str()).collect();
    format!(
        "emitted on the stream {}, which is not among its declared `outputs` [{}]",
        Quote::of(name.as_bytes()),
        names.join(", ")
    )
}

fn part(anchors: &Anchors, from: usize, to: usize) -> Anchors {
    match anchors {
        Anchors::None => Anchors::None,
        Anchors::Single(ids) => Anchors::Single(ids[from..to].to_vec()),
        Anchors::Several(lists) => Anchors::Several(lists[from..to].to_vec()),
        Anchors::Roots(first) => Anchors::Roots(first + from as TupleId),
    }
}

/// The ids that fail with one tuple.
fn owners(anchors: &Anchors, at: usize) -> Vec<TupleId> {
    match anchors {
        Anchors::None => Vec::new(),
        Anchors::Single(ids) => vec![ids[at]],
        Anchors::Several(lists) => lists[at].clone(),
        Anchors::Roots(first) => vec![first + at as TupleId],
    }
}
