//! Sending a source's records while there is room: retries first, then records that waited for
//! their key, then new ones.

use polybolt_core::value::{self, Tuples};
use polybolt_core::{Action, SourceCommand};

use super::detached::{DetachedRecord, RecordState};
use super::pages::PageSlot;
use super::{DETACHED, SourceState, hop_records};
use crate::context::{Context, Halt};
use crate::queue::{Load, Span};
use crate::router::Address;
use crate::tracker::{Tree, TreeRoot};

/// While the breaker is open, a spout may read this many records past `max_pending` in search of
/// one that succeeds.
const PROBE_HEADROOM: usize = 10_000;
/// Routing works in pieces that stay in the cache.
pub const PIECE: Load = Load { tuples: 2048, bytes: 512 << 10 };

impl SourceState {
    pub fn feed(&mut self, cx: &mut Context) {
        if cx.halt.is_some() {
            self.drain_key_queues(cx);
            return;
        }
        if cx.must_wait(self.id) {
            // A rebalance waits for the records in the key queues, so they go even during a pause.
            while self.is_rebalancing() && self.send_freed(cx, usize::MAX) {}
            return;
        }
        if !self.breaker.is_open() {
            while self.send_retries(cx, usize::MAX) {}
            while self.send_freed(cx, usize::MAX) {}
            while self.send_new(cx, self.limit, usize::MAX) > 0 {}
        } else if let Some(mut unread) = self.breaker.probe(cx) {
            self.send_retries(cx, 1);
            self.send_freed(cx, unread);
            let limit = Load {
                tuples: self.limit.tuples + PROBE_HEADROOM,
                bytes: self.limit.bytes.saturating_mul(2),
            };
            while let sent @ 1.. = self.send_new(cx, limit, unread) {
                unread -= sent;
            }
        }
    }

    /// Sends records that wait for their key, during the first half of the drain. If they stayed
    /// uncommitted, the next run would repeat all the later records that have overtaken them.
    fn drain_key_queues(&mut self, cx: &mut Context) {
        let close_at = *self.key_drain_deadline.get_or_insert(cx.now + cx.plan.drain_timeout / 2);
        if self.key_queues.waiting() > 0 && cx.halt == Some(Halt::Drain) && !cx.due(close_at) {
            while self.send_freed(cx, usize::MAX) {}
        }
    }

    /// Sends up to `max` records that have never been tried, and returns how many.
    fn send_new(&mut self, cx: &mut Context, limit: Load, max: usize) -> usize {
        self.advance_pages(cx);
        let Some(page) = self.pages.current().filter(|_| cx.halt.is_none()) else { return 0 };
        let room = limit
            .minus(self.load())
            .min(cx.router.room(self.id))
            .min(Load { tuples: max, ..PIECE })
            .min(PIECE);
        let copies = cx.router.copies(self.sender);
        let register = |PageSlot { page, index }| {
            cx.tracker.register(
                TreeRoot { spout: self.id, kind: page as u32, index: index as u32 },
                copies.max(1),
            )
        };
        let mut sent = 0;
        if let Some((slice, trees)) = self.pages.send(room, register) {
            let span = Span::new(self.sender, slice, trees);
            sent = span.len();
            let span = if self.tracks { self.track(cx, page, span) } else { Some(span) };
            if let Some(span) = span {
                route(cx, &span, copies);
            }
        }
        cx.totals[self.id.0].read += sent as u64;
        // A page whose last records were withdrawn is only now known to be done.
        if self.advance_pages(cx) && sent == 0 { self.send_new(cx, limit, max) } else { sent }
    }

    /// Sets the origins of new records, and queues those whose keys are taken. Returns the others.
    fn track(&mut self, cx: &mut Context, page: usize, span: Span) -> Option<Span> {
        let places = span.slice.range.clone().map(|index| PageSlot { page, index });
        self.key_queues.prefetch(places.filter_map(|place| self.pages.key(place)));
        let mut going = Vec::with_capacity(span.len());
        for (index, &tree) in span.slice.range.clone().zip(span.trees()) {
            let place = PageSlot { page, index };
            let key = self.pages.key(place);
            let wait = || {
                let record = self.pages.extract(place);
                self.detached.insert(DetachedRecord {
                    key: None,
                    state: RecordState::AwaitingKey,
                    ..record
                })
            };
            if key.is_none_or(|key| self.key_queues.take(key, wait)) {
                cx.tracker.set_origin(tree, self.pages.carried(place));
                going.push((index, tree));
            } else {
                cx.tracker.cancel(tree);
            }
        }
        if going.len() == span.len() {
            return Some(span);
        }
        let bytes = span.slice.bytes().len() * going.len() / span.len();
        let mut tuples = Tuples::with_capacity(going.len(), bytes + bytes / 8);
        for &(index, _) in &going {
            tuples.push(span.slice.tuples.get(index));
        }
        let trees: Vec<Tree> = going.into_iter().map(|(_, tree)| tree).collect();
        (!trees.is_empty()).then(|| Span::new(self.sender, tuples.into(), trees.into()))
    }

    /// Moves past each page that is fully sent, handles its leftovers, and returns its credit. It
    /// stops when the dead letters have no room.
    fn advance_pages(&mut self, cx: &mut Context) -> bool {
        let mut pages_done = 0;
        while cx.halt.is_none()
            && self.dead_letters.is_none_or(|sink| cx.router.inbox(sink).has_room())
            && let Some(leftovers) = self.pages.advance()
        {
            let totals = &mut cx.totals[self.id.0];
            totals.read += leftovers.skipped + leftovers.undecodable.len() as u64;
            totals.skipped += leftovers.skipped;
            for record in leftovers.undecodable {
                self.undecodable(cx, record, leftovers.received_at);
            }
            pages_done += 1;
        }
        if pages_done > 0 {
            cx.actions.push(Action::Source(self.id, SourceCommand::Credit(pages_done)));
        }
        pages_done > 0
    }

    /// Sends up to `max` retries that are due. They count against `max_pending` already, so it does
    /// not hold them back.
    fn send_retries(&mut self, cx: &mut Context, max: usize) -> bool {
        let next = |source: &mut Self, cx: &mut Context| {
            source.detached.pop_due_retry(|until| cx.due(until))
        };
        self.detached.waiting() > 0 && self.send_detached(cx, max, next)
    }

    /// Sends up to `max` records whose keys have become free.
    fn send_freed(&mut self, cx: &mut Context, max: usize) -> bool {
        let next = |source: &mut Self, _: &mut Context| loop {
            let (number, key) = source.key_queues.pop_freed()?;
            let record = source.detached.get(number);
            record.key = Some(key);
            if source.revocation.is_none() || !source.partitions.is_behind_abandoned(record.origin)
            {
                return Some(number);
            }
            // It must not overtake a record that is left to the partition's next owner.
            source.abandon(number);
        };
        self.key_queues.has_freed() && self.send_detached(cx, max, next)
    }

    fn send_detached(
        &mut self,
        cx: &mut Context,
        max: usize,
        next: impl Fn(&mut Self, &mut Context) -> Option<usize>,
    ) -> bool {
        let room = cx.router.room(self.id).min(PIECE);
        let copies = cx.router.copies(self.sender);
        let mut tuples = Tuples::default();
        let mut trees = Vec::new();
        while trees.len() < room.tuples.min(max)
            && tuples.size() < room.bytes
            && let Some(number) = next(self, cx)
        {
            let record = self.detached.get(number);
            let tree = cx.tracker.register(
                TreeRoot { spout: self.id, kind: DETACHED, index: number as u32 },
                copies.max(1),
            );
            cx.tracker.set_hints(tree, record.hints.clone());
            record.state = RecordState::InFlight(tree);
            cx.tracker.set_origin(tree, record.carried.clone());
            let attempt = |field| {
                self.attempt_fields.contains(&field).then_some(u64::from(record.charged) + 1)
            };
            match record.charged {
                0 => tuples.push(&record.tuple),
                _ => tuples.push(&with_numbers(&record.tuple, attempt)),
            }
            trees.push(tree);
        }
        let sent = !trees.is_empty();
        if sent {
            route(cx, &Span::new(self.sender, tuples.into(), trees.into()), copies);
        }
        sent
    }
}

/// Queues the tuples of new trees. Each tree was registered with `copies` open tuples, or with one
/// if nobody subscribes.
pub fn route(cx: &mut Context, span: &Span, copies: usize) {
    if hop_records::try_route(cx, span) {
        return;
    }
    cx.router.route(span, Address::default(), &cx.tracker);
    if copies == 0 {
        for &tree in span.trees() {
            cx.release(tree);
        }
    }
}

/// Copies a tuple, replacing each field for which `number` returns a value.
pub fn with_numbers(tuple: &[u8], number: impl Fn(usize) -> Option<u64>) -> Vec<u8> {
    let mut rewritten = Vec::with_capacity(tuple.len() + 8);
    value::write::list(&mut rewritten, value::fields(tuple).count());
    for (index, field) in value::fields(tuple).enumerate() {
        if let Some(number) = number(index) {
            value::write::uint(&mut rewritten, number);
        } else {
            rewritten.extend_from_slice(field);
        }
    }
    rewritten
}
