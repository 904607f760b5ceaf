//! Groupings: which queues a tuple goes to, and whether they have room.

mod hops;
mod inbox;
mod notes;
mod rescale;

use std::collections::BTreeSet;
use std::mem;

use polybolt_core::plan::{Grouping, Input, Kind, Ordered, Plan, Scope, SinkKind};
use polybolt_core::value::{self, Tuples};
use polybolt_core::{ComponentId, Sender, StreamId, TaskId};

use self::hops::HopSender;
use self::inbox::Inbox;
pub use self::inbox::Intake;
use super::{BatchId, Copies, Ledger, Load, Span, SpanQueue, Tag};

#[derive(Debug, Clone)]
struct StreamRoute {
    to: ComponentId,
    grouping: Grouping,
    /// It leads to a sink.
    rests: bool,
    /// How many tuples have taken it.
    carried: u64,
    /// Set if it leads into a hop.
    hop_sender: Option<HopSender>,
    /// It leads to a Kafka sink.
    takes_notes: bool,
}

impl StreamRoute {
    fn new(plan: &Plan, to: ComponentId, input: &Input) -> Self {
        let receiver = plan.component(to);
        let hop_sender = matches!(receiver.kind, Kind::Hop(_)).then(|| HopSender::of(plan, input));
        let rests = receiver.process().is_none();
        let takes_notes = matches!(receiver.kind, Kind::Sink(SinkKind::Kafka));
        Self { to, grouping: input.grouping.clone(), rests, carried: 0, hop_sender, takes_notes }
    }
}

/// How an emitter addressed its tuples.
#[derive(Debug, Clone, Copy, Default)]
pub struct Address {
    pub direct: Option<u64>,
    /// The emitter waits for the task ids, so even shuffled tuples get a task at once.
    pub bind: bool,
    /// The tuples are for this subscriber alone.
    pub only: Option<ComponentId>,
}

/// One subscriber of one stream.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Target {
    pub sender: Sender,
    pub to: ComponentId,
    pub direct: Option<u64>,
}

impl Target {
    pub fn address(self) -> Address {
        Address { direct: self.direct, bind: false, only: Some(self.to) }
    }
}

/// Why tuples cannot go where they were addressed.
#[derive(Debug, thiserror::Error)]
pub enum AddressError {
    #[error(
        "emitted directly to task {0}, which does not subscribe to the stream with the grouping `direct`"
    )]
    NotSubscribed(u64),
    #[error("emitted with no task on a stream that is subscribed with the grouping `direct`")]
    TaskNeeded,
}

/// One task's share of a span that is being split by key.
#[derive(Debug, Default)]
struct LaneShare {
    tuples: Tuples,
    tags: Vec<Tag>,
    keys: Vec<u32>,
}

#[derive(Debug)]
pub struct Router {
    /// By component and stream.
    routes: Vec<Vec<Vec<StreamRoute>>>,
    inboxes: Vec<Inbox>,
    scratch: Vec<u8>,
    routed: u64,
    /// The bolts that have emitted a tuple for several records.
    joiners: BTreeSet<ComponentId>,
    /// What aggregators and states have emitted, until their batch stages it.
    pub results: Vec<(Span, Address)>,
    /// The streams that have a tap, and what has passed on them in this round.
    pub tapped: Vec<(ComponentId, StreamId)>,
    pub seen: Vec<Span>,
}

impl Router {
    pub fn new(plan: &Plan) -> Self {
        let mut routes: Vec<_> =
            plan.components.iter().map(|from| vec![Vec::new(); from.outputs.len()]).collect();
        let mut inboxes = Vec::new();
        let mut ordered = vec![false; plan.components.len()];
        for (to, component) in plan.iter() {
            ordered[to.0] = matches!(&component.kind, Kind::Source(it) if it.ordered == Ordered::Key)
                || component.inputs.iter().any(|input| ordered[input.from.0]);
            for input in component.inputs.iter().filter(|input| input.scope != Scope::Hop) {
                routes[input.from.0][input.stream.0].push(StreamRoute::new(plan, to, input));
            }
            inboxes.push(Inbox::new(component, ordered[to.0]));
        }
        let (scratch, joiners, results, tapped, seen) = Default::default();
        Self { routes, inboxes, scratch, routed: 0, joiners, results, tapped, seen }
    }

    pub fn inbox(&self, component: ComponentId) -> &Inbox {
        &self.inboxes[component.0]
    }

    pub fn inbox_mut(&mut self, component: ComponentId) -> &mut Inbox {
        &mut self.inboxes[component.0]
    }

    /// Whether a bolt is an aggregator or a state.
    pub fn is_stateful(&self, bolt: ComponentId) -> bool {
        self.inbox(bolt).intake() == Intake::Staged
    }

    /// How many spans have been routed.
    pub fn routed(&self) -> u64 {
        self.routed
    }

    pub fn note_joiner(&mut self, bolt: ComponentId) {
        self.joiners.insert(bolt);
    }

    pub fn joiners(&self) -> impl Iterator<Item = ComponentId> {
        self.joiners.iter().copied()
    }

    /// Roughly what `from` may send of a batch now; nothing if a queue that it feeds is full.
    pub fn room(&self, from: ComponentId, batch: BatchId) -> Load {
        self.receivers(from).fold(Load::UNBOUNDED, |room, inbox| room.min(inbox.room(batch)))
    }

    /// Whether to go on reading a process that emits for this batch.
    ///
    /// A receiver that keeps tuples of another batch may need this process to come back to that one.
    /// It does not hold the process up, or each would wait for the other.
    pub fn may_emit(&self, from: ComponentId, batch: BatchId) -> bool {
        let takes_more = |inbox: &Inbox| {
            inbox.room(batch).tuples > 0 || inbox.kept_batch.is_some_and(|kept| kept != batch)
        };
        self.is_stateful(from) || self.receivers(from).all(takes_more)
    }

    /// Whether a queue that `from` feeds is full.
    pub fn is_blocked(&self, from: ComponentId) -> bool {
        !self.receivers(from).all(Inbox::has_room)
    }

    /// How many tuples have been routed over one input of `to`.
    pub fn carried(&self, plan: &Plan, input: &Input, to: ComponentId) -> u64 {
        if input.scope == Scope::Hop {
            return self.carried_by_hop(plan, input, to);
        }
        let mut routes = self.routes[input.from.0][input.stream.0].iter();
        routes.find(|route| route.to == to).map_or(0, |route| route.carried)
    }

    /// The components that get a tuple of this stream, with this address.
    pub fn subscribers(
        &self,
        sender: Sender,
        address: Address,
    ) -> impl Iterator<Item = ComponentId> {
        let routes = self.routes[sender.component.0][sender.stream.0].iter();
        routes.filter(move |it| is_meant(it, self.inbox(it.to), address)).map(|route| route.to)
    }

    /// Checks that an emitter names a task if and only if the stream is direct.
    pub fn check(&self, sender: Sender, direct: Option<u64>) -> Result<(), AddressError> {
        let routes = self.routes[sender.component.0][sender.stream.0].iter();
        let mut subscribers = routes.filter(|route| route.grouping == Grouping::Direct);
        match direct {
            Some(task) if subscribers.any(|it| self.inbox(it.to).lane_of_task(task).is_some()) => {
                Ok(())
            }
            Some(task) => Err(AddressError::NotSubscribed(task)),
            None if subscribers.next().is_some() => Err(AddressError::TaskNeeded),
            None => Ok(()),
        }
    }

    /// Shows a span to the taps of its stream.
    pub fn show(&mut self, span: &Span) {
        if self.tapped.contains(&(span.sender.component, span.sender.stream)) {
            self.seen.push(span.clone());
        }
    }

    /// Queues the span for its subscribers, and opens each copy in its tree. With `address.bind`, it
    /// returns the tasks chosen.
    pub fn route(&mut self, span: &Span, address: Address, ledger: &mut Ledger) -> Vec<TaskId> {
        if address.only.is_none() {
            self.show(span);
        }
        self.route_as((span.sender.component, span.sender.stream), span, address, ledger)
    }

    /// As [`route`](Self::route), for the subscribers of a stream that need not be the sender's.
    pub fn route_as(
        &mut self,
        (from, stream): (ComponentId, StreamId),
        whole: &Span,
        address: Address,
        ledger: &mut Ledger,
    ) -> Vec<TaskId> {
        let routes = &mut self.routes[from.0][stream.0];
        let (mut tasks, mut copies, is_forked) = (Vec::new(), Copies::default(), routes.len() > 1);
        for (index, route) in routes.iter_mut().enumerate() {
            let inbox = &mut self.inboxes[route.to.0];
            if !is_meant(route, inbox, address) {
                continue;
            }
            let span = if is_forked { whole.copy(index) } else { whole.clone() };
            if let Grouping::Fields(fields) = &route.grouping {
                inbox.keys.draw(&span, fields, &mut self.scratch);
            }
            let span = match &route.hop_sender {
                Some(hop_sender) => hop_sender.wrap(&span, &route.grouping, ledger),
                None if route.takes_notes => notes::appended(span, ledger),
                None => span,
            };
            let count = if route.grouping == Grouping::All { inbox.lanes() as u32 } else { 1 };
            *if route.rests { &mut copies.resting } else { &mut copies.running } += count;
            for (lane, mut span) in deal(span, route, inbox, address, &mut self.scratch) {
                route.carried += span.len() as u64;
                tasks.extend(lane.filter(|_| address.bind).map(|lane| inbox.task_of(lane)));
                if inbox.intake() == Intake::Queued {
                    enqueue(inbox.queue_mut(span.batch, lane), span, route.to, ledger);
                } else {
                    span.lane = lane;
                    inbox.arrivals.push(span);
                }
            }
        }
        self.routed += 1;
        whole.trees().for_each(|tree| ledger.hold(tree, copies));
        tasks
    }

    fn receivers(&self, from: ComponentId) -> impl Iterator<Item = &Inbox> {
        self.routes[from.0].iter().flatten().map(|route| self.inbox(route.to))
    }
}

fn is_meant(route: &StreamRoute, inbox: &Inbox, address: Address) -> bool {
    address.only.is_none_or(|only| only == route.to)
        && (route.grouping != Grouping::Direct
            || address.direct.is_some_and(|task| inbox.lane_of_task(task).is_some()))
}

/// Deals a span to the lanes of one receiver. `None` is any lane; a stage chooses that by itself.
fn deal(
    span: Span,
    route: &StreamRoute,
    inbox: &mut Inbox,
    address: Address,
    scratch: &mut Vec<u8>,
) -> Vec<(Option<usize>, Span)> {
    let single = inbox.lanes() == 1;
    let lane = match &route.grouping {
        _ if route.rests => Some(0),
        Grouping::Direct => address.direct.and_then(|task| inbox.lane_of_task(task)),
        Grouping::All => return (0..inbox.lanes()).map(|it| (Some(it), span.copy(it))).collect(),
        _ if inbox.intake() == Intake::Staged => None,
        Grouping::Fields(fields) if !single || inbox.wants_keys() => {
            return split(&span, inbox.wants_keys(), inbox, |to, tuple| {
                let hash = value::key_hash(tuple, fields, scratch);
                (to.lane_of_key(hash), hash)
            });
        }
        Grouping::PartialKey(fields) if !single => {
            return split(&span, false, inbox, |to, tuple| {
                (to.lane_of_partial_key(value::key_hash(tuple, fields, scratch)), 0)
            });
        }
        Grouping::Shuffle if !single => address.bind.then(|| inbox.shortest_lane()),
        _ => Some(0),
    };
    vec![(lane, span)]
}

/// Splits a span by lane. `choose` gives each tuple's lane and the hash of its key. Tuples are
/// copied, so that no queue pins another's buffer.
fn split(
    span: &Span,
    keep_keys: bool,
    inbox: &mut Inbox,
    mut choose: impl FnMut(&mut Inbox, &[u8]) -> (usize, u64),
) -> Vec<(Option<usize>, Span)> {
    let lanes = inbox.lanes();
    let count = span.len() / lanes * 9 / 8;
    let bytes = span.slice.bytes().len() / lanes * 9 / 8;
    let mut shares: Vec<LaneShare> = Vec::new();
    shares.resize_with(lanes, || LaneShare {
        tuples: Tuples::with_capacity(count, if count > 0 { bytes } else { 0 }),
        tags: Vec::with_capacity(count),
        keys: Vec::new(),
    });
    for (tuple, tag) in span.iter() {
        let (lane, hash) = choose(inbox, tuple);
        let share = &mut shares[lane];
        share.tuples.push(tuple);
        share.tags.push(tag);
        if keep_keys {
            share.keys.push((hash >> 32) as u32);
        }
    }
    let used = shares.into_iter().enumerate().filter(|(_, share)| !share.tags.is_empty());
    used.map(|(lane, mut share)| {
        let tuples = mem::take(&mut share.tuples).into();
        let part = Span::new(span.sender, span.batch, tuples, share.tags.into());
        (Some(lane), part.with_keys(share.keys))
    })
    .collect()
}

/// Queues a span, split wherever the bisection hint for this bolt changes.
fn enqueue(queue: &mut SpanQueue, mut span: Span, to: ComponentId, ledger: &Ledger) {
    while ledger.has_hints()
        && let Some(first) = span.tags().first()
    {
        span.hint = ledger.hint(first.tree, to);
        match span.tags().iter().position(|tag| ledger.hint(tag.tree, to) != span.hint) {
            Some(other) => queue.push(span.split_front(other)),
            None => break,
        }
    }
    queue.push(span);
}
