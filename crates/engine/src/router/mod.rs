//! Groupings: which queues a tuple goes to, and whether they have room.

mod hops;
mod inbox;
mod rescale;

use std::mem;

use polybolt_core::plan::{Grouping, Input, Kind, Plan, Scope};
use polybolt_core::value::{self, Tuples};
use polybolt_core::{ComponentId, Sender, StreamId, TaskId};
use twox_hash::XxHash3_64;

use self::hops::HopSender;
use self::inbox::Inbox;
use crate::gate::Gate;
use crate::queue::{Load, Span, SpanQueue};
use crate::tracker::{AckTracker, Tree};

#[derive(Debug, Clone)]
struct StreamRoute {
    to: ComponentId,
    grouping: Grouping,
    /// How many tuples have taken it.
    carried: u64,
    /// Set if it leads into a hop.
    hop_sender: Option<HopSender>,
}

impl StreamRoute {
    fn new(plan: &Plan, to: ComponentId, input: &Input) -> Self {
        let hop_sender =
            matches!(plan.component(to).kind, Kind::Hop(_)).then(|| HopSender::of(plan, input));
        Self { to, grouping: input.grouping.clone(), carried: 0, hop_sender }
    }
}

/// How an emitter addressed its tuples.
#[derive(Debug, Clone, Copy, Default)]
pub struct Address {
    pub direct: Option<u64>,
    /// The emitter waits for the task ids, so even shuffled tuples get a task at once.
    pub bind: bool,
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
    trees: Vec<Tree>,
    keys: Vec<u32>,
}

#[derive(Debug)]
pub struct Router {
    /// By component and stream.
    routes: Vec<Vec<Vec<StreamRoute>>>,
    inboxes: Vec<Inbox>,
    scratch: Vec<u8>,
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
            ordered[to.0] = matches!(&component.kind, Kind::Source(source) if source.ordered == polybolt_core::plan::Ordered::Key)
                || component.inputs.iter().any(|input| ordered[input.from.0]);
            for input in component.inputs.iter().filter(|input| input.scope != Scope::Hop) {
                routes[input.from.0][input.stream.0].push(StreamRoute::new(plan, to, input));
            }
            inboxes.push(Inbox::new(component, ordered[to.0]));
        }
        Self { routes, inboxes, scratch: Vec::new(), tapped: Vec::new(), seen: Vec::new() }
    }

    pub fn inbox(&self, component: ComponentId) -> &Inbox {
        &self.inboxes[component.0]
    }

    pub fn inbox_mut(&mut self, component: ComponentId) -> &mut Inbox {
        &mut self.inboxes[component.0]
    }

    pub fn gate(&self, component: ComponentId) -> &Gate {
        &self.inbox(component).gate
    }

    pub fn gate_mut(&mut self, component: ComponentId) -> &mut Gate {
        &mut self.inbox_mut(component).gate
    }

    /// Lets a component begin the batch that its gate shows.
    pub fn open_gate(&mut self, component: ComponentId) {
        let Inbox { gate, lanes, .. } = self.inbox_mut(component);
        gate.shut = false;
        // A tick may have emitted between batches, before the number of lanes changed.
        let count = lanes.len();
        for (lane, span) in gate.take(gate.txid) {
            lanes[lane % count].queue.push(span);
        }
    }

    /// Roughly what `from` may emit now; nothing if a queue that it feeds is full.
    pub fn room(&self, from: ComponentId) -> Load {
        let unbounded = Load { tuples: usize::MAX, bytes: usize::MAX };
        let txid = self.gate(from).txid;
        self.routes[from.0]
            .iter()
            .flatten()
            .fold(unbounded, |room, route| room.min(self.inbox(route.to).room_for(txid)))
    }

    /// How many tuples have been routed over one input of `to`.
    pub fn carried(&self, plan: &Plan, input: &Input, to: ComponentId) -> u64 {
        if input.scope == Scope::Hop {
            return self.carried_by_hop(plan, input, to);
        }
        let mut routes = self.routes[input.from.0][input.stream.0].iter();
        routes.find(|route| route.to == to).map_or(0, |route| route.carried)
    }

    /// How many copies of each tuple [`route`](Self::route) will queue for an emitter that names no
    /// task.
    pub fn copies(&self, sender: Sender) -> usize {
        let copies = |route: &StreamRoute| {
            if route.grouping == Grouping::All { self.inbox(route.to).lanes.len() } else { 1 }
        };
        self.routes_of(sender).iter().map(copies).sum()
    }

    /// As [`copies`](Self::copies), for an emitter that may name a task.
    pub fn copies_to(&self, sender: Sender, direct: Option<u64>) -> Result<usize, AddressError> {
        let mut subscribers =
            self.routes_of(sender).iter().filter(|route| route.grouping == Grouping::Direct);
        match direct {
            Some(task)
                if subscribers.any(|route| self.inbox(route.to).lane_of_task(task).is_some()) =>
            {
                Ok(1)
            }
            Some(task) => Err(AddressError::NotSubscribed(task)),
            None if subscribers.next().is_some() => Err(AddressError::TaskNeeded),
            None => Ok(self.copies(sender)),
        }
    }

    /// Queues the span for every subscriber. With `address.bind`, it returns the tasks chosen.
    pub fn route(&mut self, span: &Span, address: Address, tracker: &AckTracker) -> Vec<TaskId> {
        let stream = (span.sender.component, span.sender.stream);
        if self.tapped.contains(&stream) {
            self.seen.push(span.clone());
        }
        self.route_as(stream, span, address, tracker)
    }

    /// Queues the span for the subscribers of a stream, which need not be its sender's.
    pub fn route_as(
        &mut self,
        (from, stream): (ComponentId, StreamId),
        span: &Span,
        address: Address,
        tracker: &AckTracker,
    ) -> Vec<TaskId> {
        let mut tasks = Vec::new();
        let txid = self.gate(from).txid;
        for route in &mut self.routes[from.0][stream.0] {
            let inbox = &mut self.inboxes[route.to.0];
            if let Grouping::Fields(fields) = &route.grouping {
                inbox.keys.draw(span, fields, &mut self.scratch);
            }
            let mut put = |inbox: &mut Inbox, lane: Option<usize>, span: Span| {
                route.carried += span.len() as u64;
                tasks.extend(lane.filter(|_| address.bind).map(|lane| inbox.lanes[lane].task));
                enqueue(inbox.queue(txid, lane), span, route.to, tracker);
            };
            let single = inbox.lanes.len() == 1;
            let scratch = &mut self.scratch;
            match &route.grouping {
                grouping if let Some(hop_sender) = &route.hop_sender => {
                    put(inbox, Some(0), hop_sender.wrap(span, grouping, tracker))
                }
                Grouping::Direct => {
                    if let Some(lane) = address.direct.and_then(|task| inbox.lane_of_task(task)) {
                        put(inbox, Some(lane), span.clone());
                    }
                }
                _ if inbox.gate.staged => put(inbox, Some(0), span.clone()),
                Grouping::Fields(fields) if !single || inbox.wants_keys => {
                    let shares = split(span, inbox.wants_keys, inbox, |to, tuple, _| {
                        let hash = value::key_hash(tuple, fields, scratch);
                        (to.lane_of_shard(hash), hash)
                    });
                    for (lane, share) in shares {
                        put(inbox, Some(lane), share);
                    }
                }
                Grouping::PartialKey(fields) if !single => {
                    let shares = split(span, false, inbox, |to, tuple, _| {
                        (to.lane_of_partial_key(value::key_hash(tuple, fields, scratch)), 0)
                    });
                    for (lane, share) in shares {
                        put(inbox, Some(lane), share);
                    }
                }
                // Shuffle by rank, so that a replay of the batch gives each task the same tuples.
                Grouping::Shuffle if !single && (txid > 0 || inbox.gate.shut) => {
                    let mut ranks = tracker.ranks();
                    let shares = split(span, false, inbox, |to, tuple, tree| {
                        let number =
                            ranks(tree).map_or_else(|| XxHash3_64::oneshot(tuple), u64::from);
                        ((number % to.lanes.len() as u64) as usize, 0)
                    });
                    for (lane, share) in shares {
                        put(inbox, Some(lane), share);
                    }
                }
                Grouping::Shuffle if !single => {
                    let lane = address.bind.then(|| inbox.shortest_lane());
                    put(inbox, lane, span.clone());
                }
                Grouping::All => {
                    for lane in 0..inbox.lanes.len() {
                        put(inbox, Some(lane), span.clone());
                    }
                }
                _ => put(inbox, Some(0), span.clone()),
            }
        }
        tasks
    }

    fn routes_of(&self, sender: Sender) -> &[StreamRoute] {
        &self.routes[sender.component.0][sender.stream.0]
    }
}

/// Splits a span by lane. `choose` gives each tuple's lane and the hash of its key. Tuples are
/// copied, so that no queue pins another's buffer.
fn split<F: FnMut(&mut Inbox, &[u8], Tree) -> (usize, u64)>(
    span: &Span,
    keep_keys: bool,
    inbox: &mut Inbox,
    mut choose: F,
) -> impl Iterator<Item = (usize, Span)> + use<F> {
    let lanes = inbox.lanes.len();
    let count = span.len() / lanes * 9 / 8;
    let bytes = span.slice.bytes().len() / lanes * 9 / 8;
    let mut shares: Vec<LaneShare> = Vec::new();
    shares.resize_with(lanes, || LaneShare {
        tuples: Tuples::with_capacity(count, if count > 0 { bytes } else { 0 }),
        trees: Vec::with_capacity(count),
        keys: Vec::new(),
    });
    for (tuple, &tree) in span.slice.iter().zip(span.trees()) {
        let (lane, hash) = choose(inbox, tuple, tree);
        let share = &mut shares[lane];
        share.tuples.push(tuple);
        share.trees.push(tree);
        if keep_keys {
            share.keys.push((hash >> 32) as u32);
        }
    }
    let sender = span.sender;
    shares.into_iter().enumerate().filter(|(_, share)| !share.trees.is_empty()).map(
        move |(lane, mut share)| {
            (
                lane,
                Span::new(sender, mem::take(&mut share.tuples).into(), share.trees.into())
                    .with_keys(share.keys),
            )
        },
    )
}

/// Queues a span, split wherever the bisection hint for this bolt changes.
fn enqueue(queue: &mut SpanQueue, mut span: Span, to: ComponentId, tracker: &AckTracker) {
    while tracker.has_hints()
        && let Some(&first) = span.trees().first()
    {
        span.hint = tracker.hint(first, to);
        match span.trees().iter().position(|&tree| tracker.hint(tree, to) != span.hint) {
            Some(other) => queue.push(span.split_front(other)),
            None => break,
        }
    }
    queue.push(span);
}
