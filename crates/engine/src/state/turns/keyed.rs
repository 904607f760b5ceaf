//! One key of a keyed bolt in one batch: which of its tuples and timers comes next, and what each turn does.

use polybolt_core::value::write;

use super::collections::Undo;
use super::effects::Effect;
use super::keyed_state::{KeyedState, Timer};
use super::program::{Program, TURN_BYTES, letter_of_tuple, returned_call, write_call};
use crate::dataflow::{Order, Stamp};
use crate::state::agenda::Queue;
use crate::state::arrivals::{Arrival, Arrivals, Group, Rank};
use crate::state::encoding::{NIL, Reader};
use crate::state::head::Due;
use crate::state::output::Letter;
use crate::state::rejection::Rejection;
use crate::state::rows::Rows;
use crate::state::scope::Scope;
use crate::state::timeline::Waiting;

/// After so many in a row a key's timers wait for the next batch, so that a chain of them cannot hold one up for good.
const MAX_TIMERS_FIRED: u32 = 10_000;

#[derive(Debug)]
enum Call {
    Arrived(u32),
    Waited(Box<Waiting<'static>>),
}

impl Call {
    #[inline]
    fn tuple<'a>(&'a self, arrivals: &'a Arrivals) -> Arrival<'a> {
        match self {
            Self::Arrived(index) => arrivals.get(*index),
            Self::Waited(waiting) => {
                let (tuple, origin, stamp) = (&*waiting.tuple, &*waiting.origin, waiting.stamp());
                let order = Order::at_time(stamp.time);
                Arrival {
                    input: waiting.input(),
                    tuple,
                    origin,
                    stamp,
                    order,
                    partition: 0,
                    txid: 0,
                    index: 0,
                }
            }
        }
    }

    fn rank(&self, arrivals: &Arrivals) -> Rank {
        match self {
            Self::Arrived(index) => arrivals.get(*index).rank(),
            Self::Waited(waiting) => waiting.rank,
        }
    }
}

/// What a turn has done before its result, or in it.
#[derive(Debug)]
struct Tentative {
    before: KeyedState,
    rows: Undo,
    /// The earliest event-time timer that it has set.
    earliest_timer: i64,
    /// The emits that came with fetches.
    emits: Vec<Vec<u8>>,
}

#[derive(Debug)]
pub struct KeyedRun {
    state: KeyedState,
    calls: Vec<Call>,
    /// The first of them that has not been made.
    next: usize,
    /// The timer of the last turn, if that was for one. It is in the state until the turn has an effect or a result.
    timer: Option<Box<Timer>>,
    fired: u32,
    /// How many tuples the timers just before the next call have emitted, which take that call's place.
    placed: u32,
    /// For each call, the least watermark that it or a later one carries. It is filled when a timer needs it.
    watermarks: Vec<i64>,
    /// The time of the last call that was ordered by its time.
    reached: i64,
    tentative: Option<Box<Tentative>>,
}

impl KeyedRun {
    #[inline]
    pub fn open(program: &Program, scope: &mut Scope<'_>, group: Group, body: &[u8]) -> Self {
        let (mut state, arrivals) = (KeyedState::read(body), scope.arrivals);
        let mut calls: Vec<_> = arrivals.of(group).map(Call::Arrived).collect();
        if program.by_time {
            let waited = state.waiting.load(&mut scope.rows, i64::MIN..scope.horizon.event);
            calls.extend(waited.into_iter().map(|waiting| Call::Waited(Box::new(waiting))));
            calls.sort_by_cached_key(|call| call.rank(arrivals));
        }
        let (timer, watermarks, tentative) = Default::default();
        Self {
            state,
            calls,
            next: 0,
            timer,
            fired: 0,
            placed: 0,
            watermarks,
            reached: i64::MIN,
            tentative,
        }
    }

    pub fn is_on_timer(&self) -> bool {
        self.timer.is_some()
    }

    #[inline]
    pub fn write_turn(
        &mut self,
        program: &Program,
        scope: &mut Scope<'_>,
        most: usize,
        out: &mut Vec<u8>,
    ) -> usize {
        let (horizon, arrivals) = (scope.horizon, scope.arrivals);
        let earliest = self.state.earliest(Queue::Event).map(|timer| timer.time);
        // Tuples come before a timer of the same time.
        let until = earliest.map_or(horizon.event, |time| horizon.event.min(time + 1));
        let most = earliest.map_or(most, |time| most.min(self.calls_before(program, scope, time)));
        let timer = self.state.earliest(Queue::Event);
        let mut tuples = (self.calls[self.next..].iter().map(|call| call.tuple(arrivals)))
            .take_while(|tuple| !program.by_time || tuple.stamp.time < until)
            .take(most);
        let Some(first) = tuples.next() else {
            // A timer that a tuple must follow cannot be left to a later batch.
            let is_awaited = !program.by_time && self.next < self.calls.len();
            let timer = timer.filter(|timer| is_awaited || timer.time < horizon.event);
            let timer = timer.or(self
                .state
                .earliest(Queue::Batch)
                .filter(|timer| timer.time <= horizon.batch_ms));
            self.timer = timer.filter(|_| self.fired < MAX_TIMERS_FIRED).cloned().map(Box::new);
            let Some(timer) = &self.timer else { return 0 };
            out.extend_from_slice(self.state.value());
            timer.write_calls(out);
            return 1;
        };
        self.timer = None;
        let mut latest = horizon.reached_by(first.stamp);
        if self.state.expiry(program.ttl).is_some_and(|expiry| latest >= expiry) {
            self.state.forget(&mut scope.rows);
        }
        out.extend_from_slice(self.state.value());
        if let Some((_, calls)) = returned_call(first.origin) {
            out.extend_from_slice(calls);
            return 1;
        }
        let (calls, mut count) = (write::Open::new(out), 1);
        write_call(first, out);
        for tuple in tuples {
            let reached = horizon.reached_by(tuple.stamp);
            let may_expire = program.ttl.is_some_and(|ttl| reached >= latest.saturating_add(ttl));
            if may_expire || out.len() >= TURN_BYTES || returned_call(tuple.origin).is_some() {
                break;
            }
            write_call(tuple, out);
            (latest, count) = (latest.max(reached), count + 1);
        }
        calls.close_list(out, count);
        count
    }

    #[inline]
    pub fn finish(
        &mut self,
        program: &Program,
        scope: &mut Scope<'_>,
        (value, done): (&[u8], usize),
        effects: Reader<'_>,
    ) -> Result<(), Rejection> {
        Rejection::check_size("the value of its key", value.len(), scope.rows.room())?;
        if effects.len() > 0 || self.tentative.is_some() {
            self.finish_effects(program, scope, done, effects)?;
        } else if let Some(timer) = &self.timer {
            self.state.cancel(&timer.name);
        }
        self.state.set_value(value);
        match &self.timer {
            Some(_) => self.fired += 1,
            None => self.pass(program.ttl.is_some(), scope, done),
        }
        Ok(())
    }

    pub fn fetch(&mut self, scope: &mut Scope<'_>, request: &[u8]) -> Result<Vec<u8>, Rejection> {
        let mut parts = Reader::new(request);
        for encoded in Reader::new(parts.nth(1).unwrap_or(NIL)) {
            match Effect::read(encoded)? {
                Effect::Emit(_) => self.begin_effects().0.emits.push(encoded.to_vec()),
                effect => self.apply(scope, effect)?,
            }
        }
        let (name, request) = (parts.text().unwrap_or_default(), parts.text().unwrap_or_default());
        self.state.collections.answer(&mut scope.rows, name, request, parts.raw())
    }

    pub fn undo(&mut self, rows: &mut Rows<'_>) {
        let Some(tentative) = self.tentative.take() else { return };
        self.state.restore(tentative.before);
        for (name, old) in tentative.rows.iter().rev() {
            let present = rows.read_listed(name).len();
            rows.write_listed(name, old, present);
        }
    }

    pub fn first_call(&self, program: &Program, scope: &Scope<'_>) -> (u64, Letter) {
        let (key, arrivals) = (scope.rows.key, scope.arrivals);
        match (&self.timer, self.calls.get(self.next)) {
            (None, Some(call)) => letter_of_tuple(key, call.tuple(arrivals), call.rank(arrivals)),
            (timer, _) => {
                let mut turn = NIL.to_vec();
                timer.iter().for_each(|timer| timer.write_calls(&mut turn));
                program.letter_of_turn(key, &turn, timer.as_ref().map_or(0, |timer| timer.time))
            }
        }
    }

    pub fn skip_first_call(&mut self, scope: &mut Scope<'_>) {
        match &self.timer {
            Some(timer) => self.state.cancel(&timer.name),
            None => self.pass(false, scope, 1),
        }
    }

    #[inline]
    pub fn save(&mut self, program: &Program, scope: &mut Scope<'_>, body: &mut Vec<u8>) -> Due {
        for call in &self.calls[self.next..] {
            match call {
                Call::Arrived(index) => self.state.waiting.keep(
                    &mut scope.rows,
                    &Waiting::new(scope.arrivals.get(*index)),
                    false,
                ),
                Call::Waited(waiting) => self.state.waiting.keep(&mut scope.rows, waiting, false),
            }
        }
        let is_over = |expiry| scope.horizon.expiry >= expiry;
        if self.state.waiting.len() == 0 && self.state.expiry(program.ttl).is_some_and(is_over) {
            self.state.forget(&mut scope.rows);
        }
        self.state.write(program.ttl, body)
    }

    /// How many of the next calls come before an event-time timer, unless they go by their times.
    ///
    /// The others were read after the watermark had passed it. In smaller batches they would follow it, so they do here.
    fn calls_before(&mut self, program: &Program, scope: &Scope<'_>, time: i64) -> usize {
        if program.by_time || time >= scope.horizon.watermark || self.fired >= MAX_TIMERS_FIRED {
            return usize::MAX;
        }
        if self.watermarks.is_empty() {
            let least = |least: &mut i64, call: &Call| {
                *least = scope.horizon.watermark_of(call.tuple(scope.arrivals).stamp).min(*least);
                Some(*least)
            };
            self.watermarks = self.calls.iter().rev().scan(i64::MAX, least).collect();
            self.watermarks.reverse();
        }
        self.watermarks[self.next..].partition_point(|&watermark| watermark <= time)
    }

    /// Goes past so many tuples. With `renews`, the key's `ttl` counts from them.
    #[inline]
    fn pass(&mut self, renews: bool, scope: &mut Scope<'_>, count: usize) {
        for call in &self.calls[self.next..][..count] {
            if renews {
                self.state.latest = self
                    .state
                    .latest
                    .max(Some(scope.horizon.reached_by(call.tuple(scope.arrivals).stamp)));
            }
            if let Call::Waited(waiting) = call {
                self.state.waiting.remove(&mut scope.rows, waiting);
            }
        }
        (self.next, self.fired, self.placed) = (self.next + count, 0, 0);
    }

    /// Applies a result's effects. Nothing is emitted unless all are sound.
    fn finish_effects(
        &mut self,
        program: &Program,
        scope: &mut Scope<'_>,
        done: usize,
        effects: Reader<'_>,
    ) -> Result<(), Rejection> {
        let earlier =
            self.tentative.as_mut().map(|it| std::mem::take(&mut it.emits)).unwrap_or_default();
        let mut emits = Vec::new();
        for encoded in earlier.iter().map(Vec::as_slice).chain(effects) {
            match Effect::read(encoded)? {
                Effect::Emit(emit) => emits.push((emit, emit.check(&program.outputs, done)?)),
                effect => self.apply(scope, effect)?,
            }
        }
        if let Some(time) = self.tentative.as_ref().map(|it| it.earliest_timer) {
            // A bolt stops by its calls' own times, which may be behind the watermark.
            if let calls = self.calls_before(program, scope, time).max(1)
                && calls < done
            {
                return Err(Rejection::Overtaken(calls));
            }
            Rejection::check_size(
                "the timers of its key",
                self.state.listing_bytes(),
                scope.rows.room(),
            )?;
        }
        if let (None, Some(timer)) = (self.tentative.take(), &self.timer) {
            self.state.cancel(&timer.name);
        }
        for of_call in emits.chunk_by(|a, b| a.0.call == b.0.call) {
            let tuple = self
                .timer
                .is_none()
                .then(|| self.calls[self.next + of_call[0].0.call].tuple(scope.arrivals));
            let stamp = tuple.map_or_else(
                || Stamp::at(self.timer.as_ref().map_or(0, |it| it.time)),
                |it| it.stamp.without_key(),
            );
            // A returned timer's origin is none of the next bolt's business.
            let origin = tuple
                .map(|it| it.origin)
                .filter(|it| returned_call(it).is_none())
                .unwrap_or_default();
            for (index, (emit, stream)) in (0..).zip(of_call) {
                let at = self.calls.get(self.next + emit.call).filter(|_| !program.by_time);
                let order = match at.map(|call| call.tuple(scope.arrivals).order) {
                    Some(order) if emit.call > 0 => order.then(index),
                    Some(order) => {
                        self.placed += 1;
                        order.then(self.placed - 1)
                    }
                    None => {
                        self.reached = self.reached.max(stamp.time);
                        scope.firing.next(self.reached)
                    }
                };
                scope.output.emit(*stream, order, stamp, emit.tuple, origin);
            }
        }
        Ok(())
    }

    /// Keeps what is needed to undo the turn, before its first effect.
    fn begin_effects(&mut self) -> (&mut Tentative, &mut KeyedState) {
        let (state, timer) = (&mut self.state, &self.timer);
        let tentative = self.tentative.get_or_insert_with(|| {
            let before = state.checkpoint();
            timer.iter().for_each(|timer| state.cancel(&timer.name));
            let (rows, emits) = Default::default();
            Box::new(Tentative { before, rows, earliest_timer: i64::MAX, emits })
        });
        (tentative, state)
    }

    fn apply(&mut self, scope: &mut Scope<'_>, effect: Effect<'_>) -> Result<(), Rejection> {
        let firing = self.timer.clone();
        let ((tentative, state), rows) = (self.begin_effects(), &mut scope.rows);
        let undo = &mut tentative.rows;
        match effect {
            Effect::Emit(_) => {}
            Effect::Timer(name, time, queue) => {
                let timer = Timer::new(name, time, queue);
                if firing.as_ref().is_some_and(|it| {
                    (&*it.name, it.queue) == (name, queue) && timer.time <= it.time
                }) {
                    return Err(Rejection::Loop(timer.name));
                }
                if queue == Queue::Event {
                    tentative.earliest_timer = tentative.earliest_timer.min(timer.time);
                }
                state.cancel(name);
                // Or a timer that sets the next would never let the input end.
                let is_after_end = queue == Queue::Event
                    && firing.zip(scope.horizon.last).is_some_and(|(it, last)| it.time >= last);
                state.timers.extend((!is_after_end).then_some(timer));
            }
            Effect::Cancel(name) => state.cancel(name),
            Effect::Append(name, value) => state.collections.append(rows, undo, name, value)?,
            Effect::Put(name, key, value) => state.collections.put(rows, undo, name, key, value)?,
            Effect::Remove(name, key) => state.collections.put(rows, undo, name, key, &[])?,
            Effect::Drop(name) => state.collections.remove(rows, undo, Some(name)),
            Effect::Clear => {
                state.timers.clear();
                state.collections.remove(rows, undo, None);
            }
        }
        Ok(())
    }
}
