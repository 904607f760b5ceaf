//! Tagging and routing what a bolt's task emits.

use std::iter::repeat_n;
use std::ops::Range;

use polybolt_core::{
    Anchors, ChildCommand, ComponentId, Emit, Level, LogCategory, Sender, TaskId, TupleId,
};

use super::isolation::Isolation;
use super::rows::Rows;
use super::task::BoltTask;
use crate::context::{Context, Halt};
use crate::dataflow::{Address, Copies, Order, Place, Span, Tag, Tree, TreeRoot};

/// In a batch, tuples that belong to no known record come after the others.
const UNANCHORED_PLACE: Place = (1 << 56) - 1;

/// What an id means as an anchor.
enum Anchor {
    Open(Tag),
    /// It has failed, so its record is tried again and makes this tuple again.
    Failed,
    /// It was acked already, is a tick, or was never sent.
    Missing,
}

/// The tags of one emit, while they are found.
#[derive(Default)]
struct Tagging {
    tags: Vec<Tag>,
    /// The indexes of the tuples to drop.
    dropped: Vec<usize>,
    /// Trees that are held open until the tuples are routed.
    held: Vec<Tree>,
    /// The tree of this emit's tuples that belong to no known record.
    unanchored: Option<Tree>,
}

impl Tagging {
    #[inline]
    fn push(&mut self, tag: Option<Tag>) {
        if tag.is_none() {
            self.dropped.push(self.tags.len());
        }
        self.tags.push(tag.unwrap_or(Tag::UNTRACKED));
    }
}

impl BoltTask {
    pub(super) fn emitted(&mut self, cx: &mut Context, emit: Emit) {
        if self.work.emits.is_empty() && !matches!(emit.anchors, Anchors::Several(_)) {
            self.send_on(cx, emit, &mut Rows::default());
        } else if self.work.emits.push(emit) {
            self.send_waiting(cx, TupleId::MAX, &[]);
        }
    }

    /// Sends on the emits of handlers below `handled`, and those for tuples that are about to be `answered`.
    pub(super) fn send_waiting(
        &mut self,
        cx: &mut Context,
        handled: TupleId,
        answered: &[Range<TupleId>],
    ) {
        if self.work.emits.is_empty() {
            return;
        }
        let (emits, mut rows) = self.work.emits.take(handled, answered);
        for emit in emits {
            self.send_on(cx, emit, &mut rows);
        }
    }

    fn send_on(&mut self, cx: &mut Context, emit: Emit, rows: &mut Rows) {
        let sender =
            Sender { component: self.child.component, stream: emit.stream, task: self.child.task };
        if cx.plan.component(sender.component).state.is_some() {
            let why = "it emitted outside the result of a turn, as at its start or end; that tuple would be lost";
            return cx.fail_run(Halt::Abort, sender.component, why);
        }
        if let Err(error) = cx.router.check(sender, emit.direct) {
            for index in 0..emit.tuples.len() {
                let anchors = emit.anchors.of(index);
                self.refuse(cx, anchors, error.to_string(), emit.wants_task_ids);
            }
            return;
        }
        let address = Address { direct: emit.direct, bind: emit.wants_task_ids, only: None };
        let is_heard = cx.router.subscribers(sender, address).next().is_some();
        let Tagging { tags, dropped, held, .. } = self.tag(cx, &emit, rows, is_heard);
        cx.totals[sender.component.0].emitted += tags.len() as u64;
        let span = Span::new(sender, self.work.batch, emit.tuples.into(), tags.into());
        let mut indexes = 0..;
        let span = match dropped[..] {
            [] => Some(span),
            _ => span
                .filter(|_| indexes.next().is_some_and(|at| dropped.binary_search(&at).is_err())),
        };
        let tasks = span.map(|span| route(cx, span, address)).unwrap_or_default();
        cx.release(sender.component, held);
        if cx.tallies.is_over(self.work.batch) {
            cx.ledger.unpin(self.work.batch);
        }
        if emit.wants_task_ids {
            self.child.send(cx, ChildCommand::TaskIds(tasks));
        }
    }

    fn tag(&mut self, cx: &mut Context, emit: &Emit, rows: &mut Rows, is_heard: bool) -> Tagging {
        let mut tagging =
            Tagging { tags: Vec::with_capacity(emit.tuples.len()), ..Tagging::default() };
        match &emit.anchors {
            Anchors::Single(ids) => {
                for &id in ids {
                    let tag = match self.work.in_flight.next_emit(id) {
                        Some(tag) => Some(tag),
                        None => self.tag_of_late_emit(cx, id, &mut tagging, is_heard),
                    };
                    tagging.push(tag);
                }
            }
            // A batch's emits share their anchors, and so one join.
            Anchors::Several(lists) => lists.chunk_by(|a, b| a == b).for_each(|alike| {
                let inputs = alike.iter().map(|ids| rows.next_input(emit.stream, ids));
                self.tag_joined(cx, &alike[0], inputs, &mut tagging, is_heard)
            }),
            Anchors::None | Anchors::Roots(_) => {
                self.tag_joined(cx, &[], repeat_n(None, emit.tuples.len()), &mut tagging, is_heard)
            }
        }
        tagging
    }

    /// For an anchor that was not known to have been read.
    fn tag_of_late_emit(
        &mut self,
        cx: &mut Context,
        id: TupleId,
        tagging: &mut Tagging,
        is_heard: bool,
    ) -> Option<Tag> {
        match self.anchor(cx, id) {
            Anchor::Open(_) => self.work.in_flight.next_emit(id),
            Anchor::Failed => None,
            Anchor::Missing => self.tag_unanchored(cx, tagging, is_heard),
        }
    }

    /// Tags tuples that have the same anchors. Each takes the place of its own input if that is known, and else of the
    /// latest.
    fn tag_joined(
        &mut self,
        cx: &mut Context,
        ids: &[TupleId],
        inputs: impl Iterator<Item = Option<TupleId>>,
        tagging: &mut Tagging,
        is_heard: bool,
    ) {
        let (mut trees, mut latest, mut has_lost_anchor) = (Vec::new(), None, false);
        for &id in ids {
            match self.anchor(cx, id) {
                Anchor::Open(tag) => {
                    trees.push(tag.tree);
                    let has_turn = !cx.sequencer.is_over(tag.order().place());
                    latest = latest.max(Some((has_turn, tag.order(), id)));
                }
                Anchor::Failed => has_lost_anchor = true,
                Anchor::Missing => {}
            }
        }
        let are_all_open = trees.len() == ids.len();
        let joined = cx.ledger.join(trees, self.child.component, has_lost_anchor);
        if cx.ledger.is_join(joined) && ids.len() > 1 {
            cx.router.note_joiner(self.child.component);
            self.work.answers.note_join(ids, || {
                let roots = Vec::from_iter(cx.ledger.ancestry(&[joined]).0);
                roots.windows(2).any(|pair| pair[0].1.spout != pair[1].1.spout)
            });
        }
        tagging.held.push(joined);
        for input in inputs {
            let tag = match latest {
                Some((.., latest)) => {
                    let id = input.filter(|_| are_all_open).unwrap_or(latest);
                    let own = self.work.in_flight.next_emit(id);
                    // A batch's row has the time of its own input too, or windows would depend on how batches fill.
                    let stamp = own
                        .and_then(|own| cx.ledger.stamp(own.tree))
                        .filter(|_| id == input.unwrap_or(TupleId::MAX));
                    let tree = match stamp.filter(|&stamp| Some(stamp) != cx.ledger.stamp(joined)) {
                        None => joined,
                        stamp => {
                            let origin = cx.ledger.origin(joined).cloned();
                            *tagging.held.push_mut(cx.ledger.branch(
                                joined,
                                self.child.component,
                                origin,
                                stamp,
                            ))
                        }
                    };
                    own.map(|own| Tag::new(tree, own.order()))
                }
                None if has_lost_anchor => None,
                None => self.tag_unanchored(cx, tagging, is_heard),
            };
            tagging.push(tag);
        }
    }

    /// Outside batches nobody waits for such a tuple. In one it belongs to the tuple being handled if
    /// that is known, and else to the batch.
    fn tag_unanchored(
        &mut self,
        cx: &mut Context,
        tagging: &mut Tagging,
        is_heard: bool,
    ) -> Option<Tag> {
        if !cx.tallies.is_in_use() || !is_heard {
            return Some(Tag::UNTRACKED);
        }
        let (bolt, work) = (self.child.component, &mut self.work);
        if let Some(tag) = work.isolation.as_mut().and_then(Isolation::adopt) {
            return Some(tag);
        }
        let has_no_tuple = work.ticks.is_bare() || work.all_handled() && work.in_flight.is_empty();
        if (has_no_tuple || cx.router.is_stateful(bolt)) && cx.halt != Some(Halt::Abort) {
            let why = "it emitted a tuple for no input, as on a tick or at its start or end. \
                       Under `exactly_once` no replay would make that tuple again, so it would be lost. \
                       Count with `aggregate`, or in a `KeyedBolt`, an `Aggregator` or a `State`";
            cx.fail_run(Halt::Abort, bolt, why);
        }
        let feeds = |(state, _): &(ComponentId, _)| cx.plan.upstream_of([*state]).contains(&bolt);
        let fed = cx.plan.states().find(feeds).map(|(state, _)| state);
        if let Some(state) = fed.filter(|_| cx.halt != Some(Halt::Abort)) {
            let why = format!(
                "it emitted a tuple with no anchor, so {} cannot know its event time",
                cx.name(state)
            );
            cx.fail_run(Halt::Abort, bolt, &why);
        }
        let tally = cx.tallies.get_mut(work.batch).filter(|_| cx.halt != Some(Halt::Abort))?;
        let tree = *tagging.unanchored.get_or_insert_with(|| {
            (tally.open, tally.has_unanchored) = (tally.open + 1, true);
            let root = TreeRoot { spout: bolt, kind: TreeRoot::UNANCHORED, index: 0 };
            *tagging.held.push_mut(cx.ledger.register(root, work.batch, 0))
        });
        cx.tallies.unanchored_emitters.insert(bolt);
        Some(Tag::new(tree, Order::at(UNANCHORED_PLACE)))
    }

    fn anchor(&mut self, cx: &mut Context, id: TupleId) -> Anchor {
        if id >= self.work.in_flight.read() {
            self.note_mentioned(cx, id);
        }
        if let Some(tag) = self.work.in_flight.tag(id) {
            return Anchor::Open(tag);
        }
        if self.work.answers.has_failed(id) {
            return Anchor::Failed;
        }
        if !self.is_harmless(&(id..id.saturating_add(1)), 1) {
            let text = format!(
                "anchored a tuple to the id {id}, which it had already answered or was never sent; \
                 the tuple is delivered without that anchor. Emit first, then ack"
            );
            self.child.log(cx, Level::Warn, LogCategory::ProtocolViolation, text);
        }
        Anchor::Missing
    }
}

/// Returns the tasks chosen, if the emitter waits for them.
fn route(cx: &mut Context, span: Span, address: Address) -> Vec<TaskId> {
    if cx.tallies.is_over(span.batch) {
        return Vec::new();
    }
    if !cx.router.is_stateful(span.sender.component) {
        return cx.router.route(&span, address, &mut cx.ledger);
    }
    span.trees().for_each(|tree| cx.ledger.hold(tree, Copies::RUNNING));
    cx.router.show(&span);
    cx.router.results.push((span, address));
    Vec::new()
}
