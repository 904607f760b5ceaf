//! Putting each source key's tuples back in their records' order, for the sinks that keep order.
//!
//! A record takes a turn when it is first sent, and settles when it has left every bolt. A cursor
//! passes over the settled turns, and the tuples behind it are sorted and queued. That costs no
//! look-up of a key. Only a record that is slow or has failed holds its key, so that the cursor can
//! pass it and later records of that key wait.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::mem;
use std::time::Duration;

use polybolt_core::value::Tuples;
use polybolt_core::{AssignmentId, ComponentId, RecordKey, Sender, Time};

use super::{BatchId, Intake, Ledger, Order, Place, Router, Span, Tag, Tree};

/// How long a record may hold up those of other keys.
const PATIENCE: Duration = Duration::from_millis(100);
/// With no more turns than this, holding keys costs little, so no record holds up another key.
const FEW_TURNS: usize = 128;

/// A hash of the source, the partition and the record's key, if it has one.
type Key = u64;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Standing {
    Running,
    /// It waits for a retry, so the cursor need not wait for it.
    Failed,
    Settled,
}

#[derive(Debug, Clone, Copy)]
struct Turn {
    key: Key,
    source: ComponentId,
    assignment: AssignmentId,
    standing: Standing,
}

/// A turn that the cursor has passed and that is not over.
#[derive(Debug)]
struct Waiter {
    turn: Turn,
    /// Its own, and those of the other anchors of its tuples.
    keys: Vec<Key>,
    tuples: Vec<(ComponentId, Span)>,
}

#[derive(Debug, Default)]
pub struct Sequencer {
    sinks: Vec<ComponentId>,
    /// The last place that the cursor has passed, and the turns after it.
    passed: Place,
    turns: VecDeque<Turn>,
    latest_settled: Place,
    /// At this time the cursor moves to this place, whatever is in its way.
    overtaking: Option<(Time, Place)>,
    /// Spans whose places rise, each with its sink.
    parked: Vec<(ComponentId, Span)>,
    /// By the place of a shared tuple: the keys of its other anchors.
    shared_keys: BTreeMap<Place, Vec<Key>>,
    waiters: BTreeMap<Place, Waiter>,
    holds: BTreeSet<(Key, Place)>,
    /// Waiters that may have become free.
    woken: BTreeSet<Place>,
    /// By source: its waiters that have settled, and those that have not.
    waiting: BTreeMap<ComponentId, usize>,
    unsettled: BTreeMap<ComponentId, usize>,
}

impl Sequencer {
    /// From now on the sink's tuples pass through here.
    pub fn serve(&mut self, sink: ComponentId, router: &mut Router) {
        router.inbox_mut(sink).set_intake(Intake::Sequenced);
        self.sinks.push(sink);
    }

    pub fn is_in_use(&self) -> bool {
        !self.sinks.is_empty()
    }

    #[inline]
    pub fn take_turn(
        &mut self,
        source: ComponentId,
        at: AssignmentId,
        key: Option<RecordKey>,
    ) -> Place {
        let partition = (source.0 as u64) << 32 | u64::from(at.0);
        let key = key.map_or(0, RecordKey::get) ^ partition.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        self.turns.push_back(Turn { key, source, assignment: at, standing: Standing::Running });
        self.passed + self.turns.len() as Place
    }

    /// The record no longer holds its key: it has left every bolt, or is not waited for.
    #[inline]
    pub fn settle(&mut self, place: Place) {
        if let Some(turn) = self.turn_mut(place) {
            turn.standing = Standing::Settled;
            self.latest_settled = self.latest_settled.max(place);
        } else if let Some(Waiter { turn, .. }) = self.waiters.get_mut(&place)
            && mem::replace(&mut turn.standing, Standing::Settled) != Standing::Settled
        {
            *self.waiting.entry(turn.source).or_default() += 1;
            *self.unsettled.entry(turn.source).or_default() -= 1;
            self.woken.insert(place);
        }
    }

    /// The record will be tried again.
    pub fn note_failure(&mut self, place: Place) {
        if let Some(turn) = self.turn_mut(place).filter(|it| it.standing == Standing::Running) {
            turn.standing = Standing::Failed;
        }
    }

    /// Ends the turns of these partitions, whose attempts must all be void.
    pub fn forget(&mut self, source: ComponentId, assignments: &[AssignmentId]) {
        let ahead = (self.passed + 1..).zip(&self.turns);
        let all = ahead.chain(self.waiters.iter().map(|(&place, waiter)| (place, &waiter.turn)));
        let gone =
            all.filter(|(_, it)| it.source == source && assignments.contains(&it.assignment));
        for place in gone.map(|(place, _)| place).collect::<Vec<_>>() {
            self.settle(place);
        }
    }

    /// How many records of a source only wait for an earlier record of their key.
    pub fn waiting(&self, source: ComponentId) -> usize {
        self.waiting.get(&source).copied().unwrap_or(0)
    }

    /// How many records of a source hold their keys, because they are slow or have failed.
    pub fn holding(&self, source: ComponentId) -> usize {
        self.unsettled.get(&source).copied().unwrap_or(0)
    }

    pub fn all_waiting(&self) -> usize {
        self.waiting.values().sum()
    }

    /// Whether the record of this place has had its turn.
    pub fn is_over(&self, place: Place) -> bool {
        (1..=self.passed).contains(&place) && !self.waiters.contains_key(&place)
    }

    pub fn is_waiting(&self, place: Place) -> bool {
        self.waiters.get(&place).is_some_and(|waiter| waiter.turn.standing == Standing::Settled)
    }

    /// When the cursor stops waiting for a slow record.
    pub fn wake_at(&self) -> Option<Time> {
        self.overtaking.map(|(at, _)| at)
    }

    /// The bytes of the tuples that wait here.
    pub fn footprint(&self) -> usize {
        let spans = self.waiters.values().flat_map(|waiter| &waiter.tuples).chain(&self.parked);
        spans.map(|(_, span)| span.slice.bytes().len()).sum()
    }

    /// Takes in what has arrived. Returns each shared tree that has missed its turn, with its sink.
    ///
    /// Such a tree has the place of a failed attempt whose record has moved on, or a trial in it. Its other
    /// records must be tried again without that one, so they do not count as settled.
    pub fn take_arrivals(
        &mut self,
        router: &mut Router,
        ledger: &mut Ledger,
    ) -> Vec<(ComponentId, Tree)> {
        let mut late = Vec::new();
        for index in 0..self.sinks.len() {
            let sink = self.sinks[index];
            for span in mem::take(&mut router.inbox_mut(sink).arrivals).into_spans() {
                let is_late =
                    |tag: &&Tag| self.is_over(tag.order().place()) || ledger.mixes_trials(tag.tree);
                let tags = span.tags().iter().filter(is_late);
                late.extend(tags.map(|tag| (sink, tag.tree)).filter(|it| ledger.is_join(it.1)));
                self.park(sink, span, ledger);
            }
        }
        late.dedup();
        let unsettled: BTreeSet<Place> = late.iter().flat_map(|it| ledger.places(it.1)).collect();
        ledger.settled.retain(|place| !unsettled.contains(place));
        late
    }

    /// Queues the tuples whose turn has come.
    pub fn advance(&mut self, now: Time, router: &mut Router, ledger: &mut Ledger) {
        for place in ledger.settled.drain(..) {
            self.settle(place);
        }
        self.move_cursor(now);
        let mut due = self.take_passed(ledger);
        self.wake_waiters(&mut due);
        due.sort_by_key(|(sink, span)| (*sink, span.tags()[0].order()));
        for alike in due.chunk_by(|a, b| a.0 == b.0) {
            let spans = alike.iter().filter_map(|(_, span)| drop_void(span.clone(), ledger));
            let queue = router.inbox_mut(alike[0].0).queue_mut(BatchId::NONE, Some(0));
            merge(spans.collect()).into_iter().for_each(|span| queue.push(span));
        }
    }

    #[inline]
    fn turn_mut(&mut self, place: Place) -> Option<&mut Turn> {
        self.turns.get_mut(place.checked_sub(self.passed + 1)? as usize)
    }

    fn park(&mut self, sink: ComponentId, mut span: Span, ledger: &Ledger) {
        let alike = span.tags().chunk_by(|a, b| { a.tree } == { b.tree });
        for shared in alike.filter(|alike| ledger.is_join(alike[0].tree)) {
            self.share_keys(shared, ledger);
        }
        while let Some(end) = span.tags().windows(2).position(|it| it[0].order() > it[1].order()) {
            self.parked.push((sink, span.split_front(end + 1)));
        }
        self.parked.push((sink, span));
    }

    /// Tuples with several anchors wait for the keys of all, and hold them while they wait.
    ///
    /// If they have several places, the first waits and the last holds. A key of their own links those
    /// to the places between.
    fn share_keys(&mut self, tags: &[Tag], ledger: &Ledger) {
        let key_of = |anchor| {
            let ahead = self.turn_mut(anchor).map(|turn| turn.key);
            ahead.or_else(|| Some(self.waiters.get(&anchor)?.turn.key))
        };
        let keys: Vec<Key> = ledger.places(tags[0].tree).filter_map(key_of).collect();
        let places: BTreeSet<Place> = tags.iter().map(|tag| tag.order().place()).collect();
        let (Some(&first), Some(&last)) = (places.first(), places.last()) else { return };
        self.add_keys(last, &keys);
        if first < last {
            self.add_keys(first, &keys);
            places.into_iter().for_each(|place| self.add_keys(place, &[!first]));
        }
    }

    fn add_keys(&mut self, place: Place, keys: &[Key]) {
        if place > self.passed {
            self.shared_keys.entry(place).or_default().extend(keys);
        } else if let Some(waiter) = self.waiters.get_mut(&place) {
            waiter.keys.extend(keys.iter().filter(|&&key| self.holds.insert((key, place))));
        }
    }

    fn move_cursor(&mut self, now: Time) {
        let forced_to = match self.overtaking {
            _ if self.turns.len() <= FEW_TURNS => self.latest_settled,
            Some((at, place)) if at <= now => place,
            _ => 0,
        };
        while let Some(turn) = (self.turns)
            .pop_front_if(|turn| turn.standing != Standing::Running || self.passed < forced_to)
        {
            self.passed += 1;
            let shared = self.shared_keys.first_entry().filter(|it| *it.key() == self.passed);
            let mut keys = shared.map(|entry| entry.remove()).unwrap_or_default();
            let is_settled = turn.standing == Standing::Settled;
            if is_settled
                && (self.holds.is_empty()
                    || keys.iter().chain([&turn.key]).all(|&key| self.first_holder(key).is_none()))
            {
                continue;
            }
            keys.push(turn.key);
            keys.retain(|&key| self.holds.insert((key, self.passed)));
            let count = if is_settled { &mut self.waiting } else { &mut self.unsettled };
            *count.entry(turn.source).or_default() += 1;
            self.waiters.insert(self.passed, Waiter { turn, keys, tuples: Vec::new() });
        }
        self.overtaking.take_if(|&mut (_, place)| place <= self.passed);
        if self.latest_settled > self.passed {
            self.overtaking.get_or_insert((now + PATIENCE, self.latest_settled));
        }
    }

    fn first_holder(&self, key: Key) -> Option<Place> {
        self.holds.range((key, 0)..=(key, Place::MAX)).next().map(|&(_, place)| place)
    }

    /// Takes the parked tuples that the cursor has passed. Those of waiters go to them.
    fn take_passed(&mut self, ledger: &mut Ledger) -> Vec<(ComponentId, Span)> {
        let mut passed = Vec::new();
        self.parked.retain_mut(|(sink, span)| {
            let count = span.tags().partition_point(|tag| tag.order().place() <= self.passed);
            if count > 0 {
                passed.push((*sink, span.split_front(count)));
            }
            span.len() > 0
        });
        if self.waiters.is_empty() {
            return passed;
        }
        let mut due = Vec::new();
        for (sink, mut span) in passed {
            let waits = |tag: &Tag| self.waiters.contains_key(&tag.order().place());
            let mut waiting = Vec::new();
            while let Some(free) = span.tags().iter().position(waits) {
                due.extend((free > 0).then(|| (sink, span.split_front(free))));
                let place = span.tags()[0].order().place();
                let count = span.tags().partition_point(|tag| tag.order().place() == place);
                waiting.push((place, span.split_front(count)));
            }
            due.extend((span.len() > 0).then_some((sink, span)));
            for (place, span) in waiting {
                let Some(Waiter { tuples, .. }) = self.waiters.get_mut(&place) else { continue };
                // Or a record that fails for ever would gather the tuples of all its attempts.
                while let Some((_, old)) =
                    tuples.pop_if(|(_, old)| old.trees().all(|tree| ledger.is_void(tree)))
                {
                    old.trees().for_each(|tree| ledger.release_resting(tree));
                }
                tuples.push((sink, copy(span.sender, span.iter())));
            }
        }
        due
    }

    fn wake_waiters(&mut self, due: &mut Vec<(ComponentId, Span)>) {
        while let Some(place) = self.woken.pop_first() {
            let is_first = |&key: &Key| self.first_holder(key) == Some(place);
            let is_free = self.is_waiting(place) && self.waiters[&place].keys.iter().all(is_first);
            let Some(waiter) = is_free.then(|| self.waiters.remove(&place)).flatten() else {
                continue;
            };
            for key in waiter.keys {
                self.holds.remove(&(key, place));
                self.woken.extend(self.first_holder(key));
            }
            *self.waiting.entry(waiter.turn.source).or_default() -= 1;
            due.extend(waiter.tuples);
        }
    }
}

fn drop_void(span: Span, ledger: &mut Ledger) -> Option<Span> {
    let (kept, void) = span.without_void(ledger);
    void.into_iter().for_each(|tree| ledger.release_resting(tree));
    kept
}

/// Puts the tuples of sorted spans in one order. They are copied only if the spans overlap.
fn merge(spans: Vec<Span>) -> Vec<Span> {
    let last = |span: &Span| span.tags().last().map_or(Order::NONE, |tag| tag.order());
    if spans.windows(2).all(|pair| last(&pair[0]) <= pair[1].tags()[0].order()) {
        return spans;
    }
    let mut tuples: Vec<_> = (spans.iter())
        .flat_map(|span| span.iter().map(move |(tuple, tag)| (tag, tuple, &span.sender)))
        .collect();
    tuples.sort_by_key(|(tag, ..)| tag.order());
    tuples
        .chunk_by(|a, b| (a.2.component, a.2.stream) == (b.2.component, b.2.stream))
        .map(|alike| copy(*alike[0].2, alike.iter().map(|&(tag, tuple, _)| (tuple, tag))))
        .collect()
}

fn copy<'a>(sender: Sender, tuples: impl Iterator<Item = (&'a [u8], Tag)>) -> Span {
    let mut copied = Tuples::default();
    let tags = tuples.map(|(tuple, tag)| {
        copied.push(tuple);
        tag
    });
    let tags = tags.collect();
    Span::new(sender, BatchId::NONE, copied.into(), tags)
}
