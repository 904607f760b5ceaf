//! Sending a buffer's records while there is room: retries first, then records that waited for their
//! key, then new ones.

use std::borrow::Cow;
use std::ops::Range;

use polybolt_core::plan::Ordered;
use polybolt_core::value::Tuples;
use polybolt_core::{Action, Carried, Origin, Slice, SourceCommand};

use super::detached::{DetachedRecord, HELD, RecordState};
use super::page::Page;
use super::pages::PageSlot;
use super::stamps::{stamp, with_numbers};
use super::{Admission, Admit, RecordBuffer, hop_records};
use crate::context::Context;
use crate::dataflow::{
    Address, BatchId, BisectHint, Load, Order, Place, Span, Tag, Target, Tree, TreeRoot, apart,
};

/// Routing works in pieces that stay in the cache.
pub const PIECE: Load = Load { tuples: 2048, bytes: 512 << 10 };

/// Who admits a buffer's records to batches, if anyone has to.
type Gate<'a, 'b> = &'a mut Option<&'b mut dyn Admit>;

impl RecordBuffer {
    /// Sends what the limits and the breaker allow.
    pub fn feed(&mut self, cx: &mut Context, mut gate: Option<&mut dyn Admit>) {
        while self.send_retries(cx) {}
        if !self.policy.is_paused() {
            self.feed_freed(cx);
            while self.send_new(cx, &mut gate, usize::MAX) > 0 {}
        } else if let Some(mut unread) = self.policy.probe(cx) {
            let held = self.detached.held().next();
            if let Some(index) = held.filter(|&index| self.room_for(cx, index).tuples > 0) {
                self.send_detached(cx, &[index]);
            }
            self.send_freed(cx, unread);
            while let sent @ 1.. = self.send_new(cx, &mut gate, unread) {
                unread -= sent;
            }
        }
    }

    /// Sends the records whose keys have become free.
    pub fn feed_freed(&mut self, cx: &mut Context) {
        while self.send_freed(cx, usize::MAX) {}
    }

    /// Sends a copy of a record that is in flight, as a trial.
    pub(super) fn send_trial(&self, cx: &mut Context, of: TreeRoot, root: TreeRoot) {
        let index = of.index as usize;
        let (tuple, carried, target) = if of.kind == TreeRoot::DETACHED {
            let record = self.detached.get(index);
            (self.tuple_of(cx, record), record.carried.clone(), record.target)
        } else {
            let page = self.pages.page(of.kind as usize);
            (page.tuples.get(index).into(), page.carried(index).map(Carried::from), None)
        };
        let tree = cx.ledger.register(root, BatchId::NONE, 0);
        cx.ledger.mark_trial(tree);
        cx.ledger.set_origin(tree, carried);
        cx.ledger.add_hints(tree, &apart(&cx.plan, cx.router.joiners()));
        let sender = target.map_or(self.sender, |target| target.sender);
        route(
            cx,
            &Span::single(sender, BatchId::NONE, &tuple, Tag::new(tree, Order::NONE)),
            target,
        );
    }

    /// Sends up to `max` records that have never been tried, and returns how many.
    fn send_new(&mut self, cx: &mut Context, gate: Gate<'_, '_>, max: usize) -> usize {
        self.advance_pages(cx, gate);
        let may_read =
            cx.halt.is_none() && !cx.permits.is_held_back(self.spout) || !self.is_source();
        let Some(first) = self.pages.next_unsent().filter(|_| may_read) else { return 0 };
        let page = self.pages.page(first.page);
        let next = page.origins[first.index];
        let target = page.results.as_ref().map(|results| results.target);
        let admission = match gate {
            Some(gate) => gate.admission(cx, self.spout, next),
            None => {
                let batch = page.results.as_ref().map_or(BatchId::NONE, |results| results.batch);
                Admission::Join { batch, room: PIECE, until: i64::MAX, is_replay: false }
            }
        };
        let one = first.index..first.index + 1;
        let (batch, range, exclusion) = match admission {
            Admission::Wait => return 0,
            Admission::Skip => {
                self.pages.send(first.page, one, BatchId::NONE, |_, _| (Tree::UNTRACKED, 0));
                self.pages.remove(first);
                return max.min(1);
            }
            Admission::Excluded(batch, exclusion) => (batch, one, Some(exclusion)),
            Admission::Join { batch, room, until, is_replay } => {
                let mut room = room.min(PIECE).min(Load { tuples: max, ..PIECE });
                if !is_replay {
                    room = room.min(self.room(cx)).min(self.room_ahead(cx, batch, target));
                }
                let is_one_run = |origin: &Origin| {
                    gate.is_none() || origin.assignment == next.assignment && origin.offset < until
                };
                (batch, self.pages.run(first, room, is_one_run), None)
            }
        };
        let is_odd = page.odd.contains_key(&first.index);
        let letters_wait = self.dead_letters.is_some_and(|it| !cx.router.inbox(it).has_room());
        if range.is_empty() || max == 0 || is_odd && letters_wait {
            return 0;
        }
        let first_place = gate.as_mut().map(|gate| {
            let page = self.pages.page_mut(first.page);
            let (origins, bytes) = (&page.origins[range.clone()], page.payload_of(range.clone()));
            let place = gate.admit(self.spout, batch, origins, bytes);
            if !is_odd {
                let stamps = page.stamps_mut(range.clone());
                gate.stamp(cx, self.spout, (batch, place), next.assignment, stamps);
            }
            place
        });
        if self.is_source() {
            cx.tallies.add_open(batch, range.len());
            cx.totals[self.spout.0].read += range.len() as u64;
        }
        self.policy.note_new_records(cx.now);
        if is_odd || exclusion.is_some() {
            self.send_odd(cx, first, batch, first_place.unwrap_or(0), exclusion);
        } else {
            self.send_run(cx, first.page, range.clone(), batch, first_place);
        }
        self.advance_pages(cx, gate);
        range.len()
    }

    /// Sends neighbours in a page. Under `ordered: key`, those whose keys are taken are queued.
    fn send_run(
        &mut self,
        cx: &mut Context,
        page_id: usize,
        range: Range<usize>,
        batch: BatchId,
        first_place: Option<Place>,
    ) {
        let Self { pages, key_queues, detached, ordered, sender, .. } = self;
        let page = pages.page(page_id);
        let (slice, target) =
            (page.slice(range.clone()), page.results.as_ref().map(|it| it.target));
        if *ordered == Ordered::Key {
            key_queues.prefetch(range.clone().filter_map(|index| page.key(index)));
        }
        let takes_turns = *ordered > Ordered::None && cx.sequencer.is_in_use();
        let (mut tags, mut blocked) = (Vec::with_capacity(range.len()), Vec::new());
        pages.send(page_id, range.clone(), batch, |page: &Page, index| {
            let key = page.key(index);
            let mut place = first_place.map_or(0, |first| first + (index - range.start) as Place);
            if *ordered == Ordered::Key && key.is_some_and(|key| !key_queues.take(key)) {
                blocked.push(index);
                tags.push(Tag::UNTRACKED);
                return (Tree::UNTRACKED, place);
            }
            if takes_turns {
                place =
                    cx.sequencer.take_turn(sender.component, page.origins[index].assignment, key);
            }
            let root =
                TreeRoot { spout: sender.component, kind: page_id as u32, index: index as u32 };
            let tree = cx.ledger.register(root, batch, place);
            cx.ledger.set_origin(tree, page.carried(index).map(Carried::from));
            cx.ledger.set_stamp(tree, page.stamp(index));
            let order = page.results.as_ref().map_or(Order::at(place), |it| it.orders[index]);
            tags.push(Tag::new(tree, order));
            (tree, place)
        });
        for &index in &blocked {
            let record = pages.extract(PageSlot { page: page_id, index });
            let key = record.key;
            let index =
                detached.insert(DetachedRecord { state: RecordState::AwaitingKey, ..record });
            key.into_iter().for_each(|key| key_queues.wait(key, index));
        }
        let sender = target.map_or(*sender, |target| target.sender);
        let span = Span::new(sender, batch, self.stamped(cx, batch, slice), tags.into());
        let span = if blocked.is_empty() {
            Some(span)
        } else {
            span.filter(|tag| { tag.tree } != Tree::UNTRACKED)
        };
        if let Some(span) = span {
            route(cx, &span, target);
        }
    }

    /// Moves past each page that is fully sent, and returns its credit.
    fn advance_pages(&mut self, cx: &mut Context, gate: Gate<'_, '_>) {
        let mut pages_done = 0;
        while let Some(trailer) = self.pages.advance() {
            let totals = &mut cx.totals[self.spout.0];
            totals.read += trailer.skipped;
            totals.skipped += trailer.skipped;
            gate.iter_mut().for_each(|gate| gate.pass(self.spout, &trailer.positions));
            pages_done += 1;
        }
        if pages_done > 0 && self.is_source() && cx.halt.is_none() {
            cx.actions.push(Action::Source(self.spout, SourceCommand::Credit(pages_done)));
        }
    }

    /// Sends some retries that are due. They count against `max_pending` already, so it does not hold
    /// them back.
    fn send_retries(&mut self, cx: &mut Context) -> bool {
        let (mut chosen, mut room) = (Vec::new(), None);
        while let Some((until, index)) = self.detached.next_retry()
            && cx.halt.is_none()
            && cx.due(until)
        {
            if self.policy.holds(self.detached.get(index).number) {
                self.detached.schedule_retry(index, HELD);
            } else if self.choose(cx, index, &mut chosen, &mut room) {
                self.detached.set_state(index, RecordState::AwaitingKey);
            } else {
                break;
            }
        }
        self.send_detached(cx, &chosen);
        !chosen.is_empty()
    }

    /// Sends up to `max` records whose keys have become free.
    fn send_freed(&mut self, cx: &mut Context, max: usize) -> bool {
        let (mut chosen, mut room) = (Vec::new(), None);
        while let Some(index) = self.key_queues.next_freed().filter(|_| chosen.len() < max) {
            // It must not overtake a record that is left to the partition's next owner.
            let is_left = self.partitions.is_behind_abandoned(self.detached.get(index).origin);
            if !is_left && !self.choose(cx, index, &mut chosen, &mut room) {
                break;
            }
            self.key_queues.pop_freed();
            let record = self.detached.get_mut(index);
            record.has_key = true;
            if is_left {
                self.abandon(index);
            } else if cx.sequencer.is_in_use() {
                let (at, key) = (record.origin.assignment, record.key);
                record.order = Order::at(cx.sequencer.take_turn(self.spout, at, key));
            }
        }
        self.send_detached(cx, &chosen);
        !chosen.is_empty()
    }

    /// Adds a record to those that go in one span, if it fits there.
    fn choose(
        &self,
        cx: &Context,
        index: usize,
        chosen: &mut Vec<usize>,
        room: &mut Option<Load>,
    ) -> bool {
        let record = self.detached.get(index);
        let first = self.detached.get(*chosen.first().unwrap_or(&index));
        let room = room.get_or_insert_with(|| self.room_for(cx, index));
        let fits = room.tuples > 0 && (first.batch, first.target) == (record.batch, record.target);
        if fits {
            *room = room.minus(Load { tuples: 1, bytes: record.tuple.len() });
            chosen.push(index);
        }
        fits
    }

    /// The room for a detached record and its like. A batch's retries must not wait behind those of
    /// another, and its size bounds them.
    fn room_for(&self, cx: &Context, index: usize) -> Load {
        let &DetachedRecord { batch, target, .. } = self.detached.get(index);
        if batch.is_some() { PIECE } else { self.room_ahead(cx, batch, target).min(PIECE) }
    }

    fn room_ahead(&self, cx: &Context, batch: BatchId, target: Option<Target>) -> Load {
        match target {
            Some(target) => cx.router.inbox(target.to).room(batch),
            None => cx.router.room(self.spout, batch),
        }
    }

    /// Sends detached records of one batch and one target.
    pub(super) fn send_detached(&mut self, cx: &mut Context, indexes: &[usize]) {
        let Some(&DetachedRecord { batch, target, .. }) =
            indexes.first().map(|&it| self.detached.get(it))
        else {
            return;
        };
        let (mut tuples, mut tags) = (Tuples::default(), Vec::new());
        for &index in indexes {
            let record = self.detached.get(index);
            let tree = cx.ledger.register(self.root_of(index), batch, record.order.place());
            let mut hints = record.hints.clone();
            // Or its tuple could take the place of a later record, and overwrite what came between.
            if record.last_failure.is_some() && self.ordered > Ordered::None {
                cx.router.joiners().for_each(|bolt| hints.tighten(bolt, BisectHint::ALONE));
            }
            cx.ledger.add_hints(tree, &hints);
            cx.ledger.set_origin(tree, record.carried.clone());
            cx.ledger.set_stamp(tree, record.stamp);
            tuples.push(&self.tuple_of(cx, record));
            tags.push(Tag::new(tree, record.order));
            self.detached.set_state(index, RecordState::InFlight(tree));
        }
        let sender = target.map_or(self.sender, |target| target.sender);
        route(cx, &Span::new(sender, batch, tuples.into(), tags.into()), target);
    }

    /// The tuple of a record's present attempt.
    fn tuple_of<'r>(&self, cx: &Context, record: &'r DetachedRecord) -> Cow<'r, [u8]> {
        let picks = if record.target.is_some() { &[] } else { &self.picks[..] };
        match stamp(cx, picks, record.batch, record.history.charged) {
            Some(stamp) => with_numbers(&record.tuple, stamp).into(),
            None => Cow::Borrowed(&record.tuple),
        }
    }

    fn stamped(&self, cx: &Context, batch: BatchId, slice: Slice) -> Slice {
        match stamp(cx, &self.picks, batch, 0) {
            Some(stamp) => {
                slice.iter().map(|it| with_numbers(it, &stamp)).collect::<Tuples>().into()
            }
            None => slice,
        }
    }
}

/// Queues the tuples of trees that were just registered.
fn route(cx: &mut Context, span: &Span, target: Option<Target>) {
    if let Some(tally) = cx.tallies.get(span.batch).filter(|tally| !tally.hints.is_empty()) {
        span.trees().for_each(|tree| cx.ledger.add_hints(tree, &tally.hints));
    }
    if target.is_some() || !hop_records::try_route(cx, span) {
        cx.router.route(span, target.map_or(Address::default(), Target::address), &mut cx.ledger);
    }
    span.trees().for_each(|tree| cx.ledger.release(tree));
}
