//! What a bolt with state has emitted or given up, until its batch stages that.

use polybolt_core::value::Tuples;
use polybolt_core::{StreamId, TupleExclusion};

use super::arrivals::Arrival;
use super::rejection::Rejection;
use crate::dataflow::{Order, Stamp};

/// A tuple, a timer or a window's result that becomes a dead letter.
#[derive(Debug)]
pub struct Letter {
    pub input: usize,
    pub tuple: Vec<u8>,
    pub origin: Vec<u8>,
    pub stamp: Stamp,
    pub order: Order,
    pub error: String,
    /// Set if a process has failed it. A replay might not, so the journal must know.
    pub exclusion: Option<TupleExclusion>,
    /// Whether the log has yet to tell of it.
    pub is_news: bool,
    pub attempts: u32,
}

impl Letter {
    pub fn of(tuple: Arrival<'_>, error: String) -> Self {
        let Arrival { input, stamp, order, .. } = tuple;
        let (tuple, origin) = (tuple.tuple.to_vec(), tuple.origin.to_vec());
        Self {
            input,
            tuple,
            origin,
            stamp,
            order,
            error,
            exclusion: None,
            is_news: true,
            attempts: 1,
        }
    }

    /// As an earlier host has given it up.
    pub fn excluded_by(self, why: TupleExclusion) -> Self {
        Self { error: why.error, attempts: why.attempts, ..self }
    }
}

#[derive(Debug, Default)]
pub struct Output {
    labels: Vec<(StreamId, Order, Stamp)>,
    /// Each tuple, and then its origin.
    parts: Tuples,
    pub letters: Vec<Letter>,
}

impl Output {
    #[inline]
    pub fn emit(
        &mut self,
        stream: StreamId,
        order: Order,
        stamp: Stamp,
        tuple: &[u8],
        origin: &[u8],
    ) {
        self.labels.push((stream, order, stamp));
        self.parts.push(tuple);
        self.parts.push(origin);
    }

    pub fn reject(&mut self, tuple: Arrival<'_>, why: &Rejection) {
        self.letters.push(Letter::of(tuple, why.to_string()));
    }

    pub fn len(&self) -> usize {
        self.labels.len()
    }

    /// Each emit with its tuple and its origin.
    pub fn emits(&self) -> impl Iterator<Item = ((StreamId, Order, Stamp), &[u8], &[u8])> {
        let parts = |(at, &label)| (label, self.parts.get(2 * at), self.parts.get(2 * at + 1));
        self.labels.iter().enumerate().map(parts)
    }
}
