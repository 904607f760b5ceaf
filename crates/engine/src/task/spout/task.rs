//! The conversation with one process of a spout.

use std::collections::BTreeSet;
use std::mem;
use std::ops::Range;
use std::time::Duration;

use polybolt_core::plan::PendingLimit;
use polybolt_core::{
    Anchors, ChildCommand, Emit, Level, LogCategory, Sender, Time, TupleId, push_id,
};
use slab::Slab;

use crate::backoff::backoff;
use crate::context::Context;
use crate::dataflow::Address;
use crate::dataflow::Span;
use crate::dataflow::{BatchId, Order, Tag, Tree, TreeRoot};
use crate::task::child::Child;

const MAX_TUPLES_PER_NEXT: usize = 1024;
/// The wait after a `next` that brought nothing, which doubles.
const FIRST_IDLE_WAIT: Duration = Duration::from_millis(1);
const MAX_IDLE_WAIT: Duration = Duration::from_millis(25);

#[derive(Debug)]
pub struct SpoutTask {
    pub child: Child,
    pub session: SpoutSession,
}

/// The state of one process. A restart resets it.
#[derive(Debug, Default)]
pub struct SpoutSession {
    /// The command that it has not yet answered with a `sync`.
    pub awaited: Option<SpoutRequest>,
    last: Option<SpoutRequest>,
    pub activated: bool,
    pub deactivated: bool,
    pub ended: bool,
    emitted_since_next: bool,
    idle_rounds: u32,
    idle_until: Time,
    pub in_flight: Slab<PendingTuple>,
    in_flight_bytes: usize,
    /// Failures that are reported only at this time, because a bolt asked for a later retry.
    postponed: BTreeSet<(Time, u32)>,
    pub acks: Vec<Range<TupleId>>,
    pub fails: Vec<Range<TupleId>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SpoutRequest {
    Activate,
    Next,
    Settle,
    Deactivate,
}

impl SpoutRequest {
    pub fn name(self) -> &'static str {
        match self {
            Self::Activate => "`activate`",
            Self::Next => "`next`",
            Self::Settle => "an `ack` or `fail`",
            Self::Deactivate => "`deactivate`",
        }
    }
}

#[derive(Debug)]
pub struct PendingTuple {
    pub id: TupleId,
    pub tree: Tree,
    bytes: usize,
    pub emitted_at: Time,
}

impl SpoutSession {
    pub fn has_outcomes(&self) -> bool {
        !self.acks.is_empty() || !self.fails.is_empty()
    }

    pub fn is_at_limit(&self, limit: PendingLimit) -> bool {
        self.in_flight.len() >= limit.count || self.in_flight_bytes >= limit.bytes
    }

    pub fn postpone(&mut self, index: u32, until: Time) {
        if let Some(pending) = self.in_flight.get_mut(index as usize) {
            pending.tree = Tree::UNTRACKED;
            self.postponed.insert((until, index));
        }
    }

    /// Reports the postponed failures that are due. After a signal, all are.
    pub fn fail_postponed(&mut self, cx: &mut Context) {
        while let Some(&(until, index)) = self.postponed.first()
            && (cx.halt.is_some() || cx.due(until))
        {
            self.postponed.pop_first();
            self.fail(index);
        }
    }

    pub fn fail(&mut self, index: u32) {
        if let Some(pending) = self.remove(index) {
            push_id(&mut self.fails, pending.id);
        }
    }

    pub fn remove(&mut self, index: u32) -> Option<PendingTuple> {
        let pending = self.in_flight.try_remove(index as usize)?;
        self.in_flight_bytes -= pending.bytes;
        Some(pending)
    }

    pub fn next_command(
        &mut self,
        cx: &mut Context,
        room: usize,
        limit: PendingLimit,
    ) -> Option<ChildCommand> {
        if !mem::replace(&mut self.activated, true) {
            return Some(ChildCommand::Activate);
        }
        if cx.halt.is_some() && !mem::replace(&mut self.deactivated, true) {
            return Some(ChildCommand::Deactivate);
        }
        // As in Storm, a tuple is pending until the spout has been told its outcome.
        let unreported: u64 =
            self.acks.iter().chain(&self.fails).map(|ids| ids.end - ids.start).sum();
        let pending = self.in_flight.len() + unreported as usize;
        let count = room.min(limit.count.saturating_sub(pending)).min(MAX_TUPLES_PER_NEXT);
        let may_ask =
            count > 0 && self.in_flight_bytes < limit.bytes && !self.ended && !self.deactivated;
        let may_ask = may_ask && cx.due(self.idle_until);
        // `next` takes turns with acks and fails, so that neither starves the other.
        if self.has_outcomes() && (self.last == Some(SpoutRequest::Next) || !may_ask) {
            if !self.fails.is_empty() {
                self.ended = false;
                self.idle_until = Time(0);
            }
            return Some(ChildCommand::Settle {
                acks: mem::take(&mut self.acks),
                fails: mem::take(&mut self.fails),
            });
        }
        if may_ask {
            self.emitted_since_next = false;
        }
        may_ask.then_some(ChildCommand::Next(count))
    }
}

impl SpoutTask {
    pub fn send_command(&mut self, cx: &mut Context, command: ChildCommand) {
        self.session.awaited = Some(match command {
            ChildCommand::Activate => SpoutRequest::Activate,
            ChildCommand::Next(_) => SpoutRequest::Next,
            ChildCommand::Deactivate => SpoutRequest::Deactivate,
            _ => SpoutRequest::Settle,
        });
        self.child.last_seen_at = self.child.clock(cx);
        self.child.send(cx, command);
    }

    pub fn synced(&mut self, cx: &Context, ended: bool) {
        let session = &mut self.session;
        session.last = session.awaited.take();
        if session.last != Some(SpoutRequest::Next) {
            return;
        }
        session.ended = ended;
        self.child.succeeded();
        if session.emitted_since_next {
            session.idle_rounds = 0;
        } else {
            session.idle_rounds = session.idle_rounds.saturating_add(1);
            session.idle_until =
                cx.now + backoff(FIRST_IDLE_WAIT, MAX_IDLE_WAIT, session.idle_rounds);
        }
    }

    pub fn emitted(&mut self, cx: &mut Context, lane: u32, emit: Emit) {
        let sender =
            Sender { component: self.child.component, stream: emit.stream, task: self.child.task };
        let first_id = if let Anchors::Roots(id) = emit.anchors { Some(id) } else { None };
        let ids = first_id.map_or(0..0, |id| id..id.saturating_add(emit.tuples.len() as u64));
        if let Err(error) = cx.router.check(sender, emit.direct) {
            self.refuse(cx, ids, &error.to_string(), emit.wants_task_ids);
            return;
        }
        let session = &mut self.session;
        let mut trees = vec![Tree::UNTRACKED; emit.tuples.len()];
        for ((id, tuple), tree) in ids.zip(emit.tuples.iter()).zip(&mut trees) {
            let root = TreeRoot {
                spout: sender.component,
                kind: lane,
                index: session.in_flight.vacant_key() as u32,
            };
            *tree = cx.ledger.register(root, BatchId::NONE, 0);
            session.in_flight.insert(PendingTuple {
                id,
                tree: *tree,
                bytes: tuple.len(),
                emitted_at: cx.now,
            });
            session.in_flight_bytes += tuple.len();
        }
        session.emitted_since_next = true;
        cx.totals[sender.component.0].read += trees.len() as u64;
        let address = Address { direct: emit.direct, bind: emit.wants_task_ids, only: None };
        let tags = trees.iter().map(|&tree| Tag::new(tree, Order::NONE)).collect();
        let span = Span::new(sender, BatchId::NONE, emit.tuples.into(), tags);
        let tasks = cx.router.route(&span, address, &mut cx.ledger);
        cx.release(sender.component, trees);
        if emit.wants_task_ids {
            self.child.send(cx, ChildCommand::TaskIds(tasks));
        }
    }

    /// Drops tuples that cannot be emitted, and tells the spout that the tracked ones failed.
    pub fn refuse(
        &mut self,
        cx: &mut Context,
        ids: impl IntoIterator<Item = TupleId>,
        error: &str,
        wants_task_ids: bool,
    ) {
        if wants_task_ids {
            self.child.send(cx, ChildCommand::TaskIds(Vec::new()));
        }
        for id in ids.into_iter().filter(|&id| id < TupleId::MAX) {
            push_id(&mut self.session.fails, id);
            cx.totals[self.child.component.0].failed += 1;
        }
        self.child.log(
            cx,
            Level::Error,
            LogCategory::Failure,
            format!("{error}; the tuple is dropped"),
        );
    }
}
