//! A spout that is a child process. It is asked for tuples in lock-step, hears how they fared, and owns its retries.

use std::mem;
use std::ops::Range;
use std::rc::Rc;
use std::time::Duration;

use slab::Slab;

use super::backoff;
use super::child::{Child, Explanation};
use super::context::{Blame, Context};
use super::latency::Latencies;
use super::ledger::{Root, Tree};
use super::queue::Span;
use super::router::Address;
use crate::model::{
    Anchors, ComponentId, Emit, Exit, Level, Message, Order, Sender, TaskId, Time, Topic, TupleId,
    push_id,
};
use crate::topology::{self, Pending};

const MOST_TUPLES_ASKED: usize = 1024;
/// The wait after a `next` that brought nothing, which doubles.
const FIRST_IDLE_WAIT: Duration = Duration::from_millis(1);
const LONGEST_IDLE_WAIT: Duration = Duration::from_millis(25);

#[derive(Debug)]
pub struct Spout {
    id: ComponentId,
    first_task: TaskId,
    limit: Pending,
    tasks: Vec<Task>,
    pub latencies: Latencies,
}

#[derive(Debug)]
struct Task {
    child: Child,
    talk: Talk,
}

/// The conversation with one process.
#[derive(Debug, Default)]
struct Talk {
    /// The order that it has not yet synced.
    awaited: Option<Asked>,
    last: Option<Asked>,
    activated: bool,
    deactivated: bool,
    ended: bool,
    emitted_since_asked: bool,
    idle_rounds: u32,
    idle_until: Time,
    flying: Slab<Flight>,
    flying_bytes: usize,
    acks: Vec<Range<TupleId>>,
    fails: Vec<Range<TupleId>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Asked {
    Next,
    Other,
}

#[derive(Debug)]
struct Flight {
    id: TupleId,
    tree: Tree,
    bytes: usize,
    emitted_at: Time,
}

impl Talk {
    fn has_news(&self) -> bool {
        !self.acks.is_empty() || !self.fails.is_empty()
    }

    fn land(&mut self, root: Root) -> Option<Flight> {
        let flight = self.flying.try_remove(root.index as usize)?;
        self.flying_bytes -= flight.bytes;
        Some(flight)
    }
}

impl Spout {
    pub fn new(cx: &Context, id: ComponentId, settings: &topology::Spout) -> Self {
        let component = cx.plan.component(id);
        let task =
            |task| Task { child: Child::new(task, id, &settings.process), talk: Talk::default() };
        let tasks = component.tasks().map(task).collect();
        Self {
            id,
            first_task: component.first_task,
            limit: settings.pending,
            tasks,
            latencies: Latencies::default(),
        }
    }

    pub fn children(&self) -> impl Iterator<Item = &Child> {
        self.tasks.iter().map(|task| &task.child)
    }

    pub fn children_mut(&mut self) -> impl Iterator<Item = &mut Child> {
        self.tasks.iter_mut().map(|task| &mut task.child)
    }

    pub fn hear(&mut self, cx: &mut Context, task: TaskId, message: Message) {
        let shelf = task.0 - self.first_task.0;
        let task = &mut self.tasks[shelf as usize];
        match task.child.hear(cx, message) {
            Some(Message::Emit(emit)) => task.emitted(cx, shelf, emit),
            Some(Message::BadEmit { anchors, error, wants_task_ids }) => {
                task.refuse(cx, anchors, &error, wants_task_ids)
            }
            Some(Message::Synced { ended }) => task.synced(cx, ended),
            _ => {}
        }
    }

    pub fn exited(&mut self, cx: &mut Context, task: TaskId, exit: Exit) {
        let Task { child, talk } = &mut self.tasks[(task.0 - self.first_task.0) as usize];
        let death = child.exited(cx, exit);
        // Its successor never emitted these, and would not know their ids.
        mem::take(talk).flying.iter().for_each(|(_, flight)| cx.ledger.reroot(flight.tree, None));
        if death.crash {
            child.restart(cx, &death, Explanation::Unknown);
        }
    }

    pub fn finished(&mut self, cx: &mut Context, root: Root) {
        let talk = &mut self.tasks[root.shelf as usize].talk;
        if let Some(flight) = talk.land(root) {
            push_id(&mut talk.acks, flight.id);
            cx.totals[self.id.0].acked += 1;
            self.latencies.record(cx.now, flight.emitted_at, flight.emitted_at.epoch_ms());
        }
    }

    pub fn failed(&mut self, cx: &mut Context, blame: &Rc<Blame>, roots: &[Root]) {
        for &root in roots {
            let talk = &mut self.tasks[root.shelf as usize].talk;
            talk.land(root).into_iter().for_each(|flight| push_id(&mut talk.fails, flight.id));
        }
        cx.totals[self.id.0].failed += roots.len() as u64;
        let text = format!(
            "failed {} of the tuples of {}: {}",
            roots.len(),
            cx.name(self.id),
            blame.error
        );
        cx.log(Level::Warn, Topic::Failure, blame.at, Some(blame.task), text);
    }

    pub fn supervise(&mut self, cx: &mut Context) {
        for Task { child, talk } in &mut self.tasks {
            if cx.halt.is_some() && !talk.activated {
                child.close(cx);
            }
            child.supervise(cx);
            if child.is_ready() && talk.awaited.is_some() {
                child.silence(cx).into_iter().for_each(|why| child.kill(cx, why));
            }
        }
    }

    /// Gives each task that is free its next order.
    pub fn feed(&mut self, cx: &mut Context) {
        let room = cx.router.room(self.id).tuples.div_ceil(self.tasks.len());
        for task in self
            .tasks
            .iter_mut()
            .filter(|task| task.child.is_ready() && task.talk.awaited.is_none())
        {
            if let Some(order) = task.talk.next_order(cx, room, self.limit) {
                task.talk.awaited =
                    Some(if matches!(order, Order::Next(_)) { Asked::Next } else { Asked::Other });
                task.child.heard_at = task.child.clock(cx);
                task.child.send(cx, order);
            }
        }
    }

    /// Whether it will emit nothing more, unless something fails.
    pub fn is_exhausted(&self, cx: &Context) -> bool {
        self.tasks.iter().all(|Task { child, talk }| {
            let quiet = talk.awaited.is_none() && !talk.has_news();
            child.is_closed()
                || quiet && if cx.halt.is_some() { talk.deactivated } else { talk.ended }
        })
    }

    pub fn in_flight(&self) -> usize {
        self.tasks.iter().map(|task| task.talk.flying.len()).sum()
    }

    /// Deactivates the tasks, and then closes them.
    pub fn close(&mut self, cx: &mut Context) {
        for Task { child, talk } in &mut self.tasks {
            if child.is_ready() && talk.activated && !mem::replace(&mut talk.deactivated, true) {
                child.send(cx, Order::Deactivate);
                (talk.awaited, child.heard_at) = (Some(Asked::Other), child.clock(cx));
            } else if talk.awaited.is_none() {
                child.close(cx);
            }
        }
    }
}

impl Talk {
    fn next_order(&mut self, cx: &mut Context, room: usize, limit: Pending) -> Option<Order> {
        if !mem::replace(&mut self.activated, true) {
            return Some(Order::Activate);
        }
        if cx.halt.is_some() && !mem::replace(&mut self.deactivated, true) {
            return Some(Order::Deactivate);
        }
        let count = room.min(limit.count.saturating_sub(self.flying.len())).min(MOST_TUPLES_ASKED);
        let may_ask =
            count > 0 && self.flying_bytes < limit.bytes && !self.ended && !self.deactivated;
        let may_ask = may_ask && cx.due(self.idle_until);
        // The two orders take turns, so that neither starves the other.
        if self.has_news() && (self.last == Some(Asked::Next) || !may_ask) {
            if !self.fails.is_empty() {
                (self.ended, self.idle_until) = (false, Time(0));
            }
            return Some(Order::Settle {
                acks: mem::take(&mut self.acks),
                fails: mem::take(&mut self.fails),
            });
        }
        self.emitted_since_asked &= !may_ask;
        may_ask.then_some(Order::Next(count))
    }
}

impl Task {
    fn synced(&mut self, cx: &Context, ended: bool) {
        let talk = &mut self.talk;
        talk.last = talk.awaited.take();
        if talk.last != Some(Asked::Next) {
            return;
        }
        talk.ended = ended;
        self.child.succeeded();
        if talk.emitted_since_asked {
            talk.idle_rounds = 0;
        } else {
            talk.idle_rounds = talk.idle_rounds.saturating_add(1);
            talk.idle_until =
                cx.now + backoff(FIRST_IDLE_WAIT, LONGEST_IDLE_WAIT, talk.idle_rounds);
        }
    }

    fn emitted(&mut self, cx: &mut Context, shelf: u32, emit: Emit) {
        let sender =
            Sender { component: self.child.component, stream: emit.stream, task: self.child.task };
        let first_id = if let Anchors::Roots(id) = emit.anchors { Some(id) } else { None };
        let ids = first_id.map_or(0..0, |id| id..id.saturating_add(emit.tuples.len() as u64));
        let copies = match cx.router.copies_to(sender, emit.direct) {
            Ok(copies) => copies,
            Err(error) => return self.refuse(cx, ids, &error.to_string(), emit.wants_task_ids),
        };
        let talk = &mut self.talk;
        let mut trees = vec![Tree::UNTRACKED; emit.tuples.len()];
        for ((id, tuple), tree) in ids.zip(emit.tuples.iter()).zip(&mut trees) {
            let root =
                Root { spout: sender.component, shelf, index: talk.flying.vacant_key() as u32 };
            *tree = cx.ledger.plant(root, copies + 1);
            talk.flying.insert(Flight { id, tree: *tree, bytes: tuple.len(), emitted_at: cx.now });
            talk.flying_bytes += tuple.len();
            cx.release(*tree);
        }
        talk.emitted_since_asked = true;
        cx.totals[sender.component.0].read += trees.len() as u64;
        let address = Address { direct: emit.direct, bind: emit.wants_task_ids };
        let tasks = cx.router.route(
            &Span::new(sender, emit.tuples.into(), trees.into()),
            address,
            &cx.ledger,
        );
        if emit.wants_task_ids {
            self.child.send(cx, Order::TaskIds(tasks));
        }
    }

    /// Drops tuples that cannot be emitted; the spout hears that the tracked ones failed.
    fn refuse(
        &mut self,
        cx: &mut Context,
        ids: impl IntoIterator<Item = TupleId>,
        error: &str,
        wants_task_ids: bool,
    ) {
        if wants_task_ids {
            self.child.send(cx, Order::TaskIds(Vec::new()));
        }
        for id in ids.into_iter().filter(|&id| id < TupleId::MAX) {
            push_id(&mut self.talk.fails, id);
            cx.totals[self.child.component.0].failed += 1;
        }
        self.child.log(cx, Level::Error, Topic::Failure, format!("{error}; the tuple is dropped"));
    }
}
