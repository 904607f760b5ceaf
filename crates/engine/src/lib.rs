//! Routing, the ack books, retries, supervision, flow control, ticks and the end.
//!
//! The engine does no I/O and reads no clock. The runtime tells it what happened and when, through [`Engine::step`],
//! carries out the actions that come back, and steps it again at [`Engine::wake_at`] if nothing happens before.
//!
//! A step first applies the events, which only change the books. Then it looks at every component and does whatever
//! the books now allow. So no event needs to know what it unblocks, and a timer is just a comparison with `now`.

mod backoff;
mod batches;
mod bolt;
mod caution;
mod child;
mod context;
mod custody;
mod ending;
mod failure;
mod gate;
mod hosts;
mod latency;
mod ledger;
mod measure;
mod part;
mod queue;
mod router;
mod sink;
mod source;
mod spout;
mod stalls;
mod steering;

use std::mem;
use std::sync::Arc;

use polybolt_core::plan::Plan;
use polybolt_core::{Action, ComponentId, Event, Time, Totals};

use self::batches::Batches;
use self::context::{Context, Halt};
use self::ending::Ending;
use self::hosts::Hosts;
use self::measure::Meters;
use self::part::Part;
use self::stalls::Stalls;
use self::steering::Steering;

/// What a run is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    /// The topology's own work.
    Run,
    /// Dead letters, which only sources have; spouts that are processes are not started.
    Redrive,
    /// Seeing that every process gets ready; then they are closed.
    Rehearsal,
}

/// One running topology.
#[derive(Debug)]
pub struct Engine {
    mode: Mode,
    cx: Context,
    parts: Vec<Part>,
    /// Every process has been ready once. Spouts wait for that, so that the quickest task does not get all the work.
    started: bool,
    batches: Option<Batches>,
    hosts: Hosts,
    ending: Ending,
    stalls: Stalls,
    steering: Steering,
    meters: Meters,
}

impl Engine {
    /// An engine whose first step starts the processes.
    pub fn new(plan: Arc<Plan>, mode: Mode, now: Time) -> Self {
        let mut cx = Context::new(Arc::clone(&plan), now);
        cx.router.join_hops(&plan, mode == Mode::Redrive);
        let mut parts: Vec<_> =
            plan.iter().map(|(id, component)| Part::new(&mut cx, id, &component.kind)).collect();
        for part in
            parts.iter_mut().filter(|part| mode == Mode::Redrive && matches!(part, Part::Spout(_)))
        {
            part.each_child(|child| child.close(&mut cx));
        }
        let batches = plan
            .exactly_once
            .as_ref()
            .map(|settings| Batches::new(&mut cx, settings, mode == Mode::Redrive));
        Self {
            mode,
            batches,
            cx,
            parts,
            started: false,
            hosts: Hosts::new(&plan),
            ending: Ending::default(),
            stalls: Stalls::default(),
            steering: Steering::default(),
            meters: Meters::new(now, plan.components.len()),
        }
    }

    /// Applies the events, in order, and returns what is to be done. `now` must not run backwards.
    pub fn step(
        &mut self,
        now: Time,
        events: impl IntoIterator<Item = Event>,
    ) -> impl Iterator<Item = Action> {
        self.meters.elapse(&self.cx, &mut self.parts, now);
        self.cx.now = now;
        for event in events {
            self.apply(event);
            self.tell_spouts();
        }
        // One round can unblock the next, as when a timeout frees a record whose commit is then due.
        loop {
            let before = self.cx.actions.len();
            self.cx.wake = None;
            if !self.round() && self.cx.actions.len() == before {
                break;
            }
        }
        self.cx.actions.drain(..)
    }

    /// When the next step is needed even if nothing happens.
    pub fn wake_at(&self) -> Option<Time> {
        self.cx.wake
    }

    /// Why the run has failed, if it has; it may still be ending.
    pub fn failure(&self) -> Option<&str> {
        self.cx.failure.as_deref()
    }

    /// Each component's totals so far.
    pub fn totals(&mut self) -> &[Totals] {
        for (part, totals) in self.parts.iter_mut().zip(&mut self.cx.totals) {
            match part {
                Part::Source(source) => source.latencies.publish(totals),
                Part::Spout(spout) => spout.latencies.publish(totals),
                Part::Bolt(_) | Part::Sink(_) => {}
            }
        }
        &self.cx.totals
    }

    /// The bytes of the records and tuples that wait in the host, and the number of open trees.
    pub fn footprint(&self) -> (usize, usize) {
        let records = self
            .parts
            .iter()
            .map(|part| if let Part::Source(source) = part { source.footprint() } else { 0 });
        let queued = self.cx.plan.iter().map(|(id, _)| self.cx.router.inbox(id).bytes());
        let batched = self.batches.as_ref().map(Batches::footprint);
        (records.chain(queued).chain(batched).sum(), self.cx.ledger.len())
    }

    fn apply(&mut self, event: Event) {
        let cx = &mut self.cx;
        self.hosts.hear(cx, &event);
        let id = match &event {
            Event::Child(task, _) | Event::Exited(task, _) | Event::Probed(task, _) => {
                cx.owners[task.index()]
            }
            Event::Source(id, _) | Event::Sink(id, _) => *id,
            Event::Journal(_) | Event::Spilled(..) => {
                if let Some(batches) = &mut self.batches {
                    batches.hear_own(cx, event);
                }
                return;
            }
            &Event::Control(request, command) => {
                self.steering.obey(cx, &mut self.parts, request, command);
                return;
            }
            Event::LeaderState(_) => return,
            Event::Stop => {
                cx.halt = cx.halt.max(Some(Halt::Drain));
                return;
            }
        };
        let event = match &mut self.batches {
            Some(batches) => batches.hear(cx, id, event),
            None => Some(event),
        };
        let Some(event) = event else { return };
        let mut succeeded = false;
        match (&mut self.parts[id.0], event) {
            (Part::Bolt(bolt), Event::Child(task, message)) => {
                succeeded = bolt.hear(cx, task, message)
            }
            (Part::Bolt(bolt), Event::Exited(task, exit)) => bolt.exited(cx, task, exit),
            (Part::Bolt(bolt), Event::Probed(task, input_taken)) => {
                bolt.probed(cx, task, input_taken)
            }
            (Part::Spout(spout), Event::Child(task, message)) => spout.hear(cx, task, message),
            (Part::Spout(spout), Event::Exited(task, exit)) => spout.exited(cx, task, exit),
            (Part::Source(source), Event::Source(_, event)) => source.hear(cx, event),
            (Part::Sink(sink), Event::Sink(_, event)) => succeeded = sink.hear(cx, event),
            _ => {}
        }
        if succeeded {
            // Failures that came before this success must not count after it.
            self.tell_spouts();
            if let Some(batches) = &mut self.batches {
                batches.succeeded(id);
            }
            for part in &mut self.parts {
                if let Part::Source(source) = part {
                    source.succeeded(&mut self.cx, Some(id));
                }
            }
        }
    }

    /// Does what the books allow, and returns whether any tree finished or failed.
    fn round(&mut self) -> bool {
        self.hosts.advance(&mut self.cx, &mut self.parts, self.ending.is_running());
        let mut moved = self.tell_spouts();
        for index in 0..self.parts.len() {
            match &mut self.parts[index] {
                Part::Source(source) => source.supervise(&mut self.cx),
                Part::Spout(spout) => spout.supervise(&mut self.cx),
                Part::Bolt(bolt) => {
                    bolt.supervise(&mut self.cx);
                    let open = self.ending.is_running() && self.cx.halt.is_none();
                    if self.started {
                        bolt.steer(&mut self.cx, open);
                    }
                }
                Part::Sink(_) => {}
            }
            moved |= self.tell_spouts();
        }
        let starting = !self.started && self.parts.iter().all(Part::has_started);
        self.started |= starting;
        if starting && self.mode == Mode::Rehearsal {
            self.cx.halt = Some(Halt::Abort);
        }
        let spouting = self.started && self.ending.is_running() && self.mode != Mode::Rehearsal;
        let rebalancing = self
            .parts
            .iter()
            .any(|part| matches!(part, Part::Source(source) if source.is_awaited()));
        let cx = &mut self.cx;
        if let Some(batches) = self.batches.as_mut().filter(|_| self.started) {
            moved |= batches.advance(cx, &mut self.parts);
        }
        for part in &mut self.parts {
            match part {
                Part::Source(source) if starting => source.start(cx),
                Part::Source(source) if spouting => source.feed(cx),
                Part::Spout(spout) if spouting => spout.feed(cx),
                Part::Bolt(bolt) => bolt.feed(cx, rebalancing),
                Part::Sink(sink) => sink.feed(cx),
                Part::Source(_) | Part::Spout(_) => {}
            }
        }
        moved |= self.tell_spouts();
        let cx = &mut self.cx;
        self.ending.advance(cx, &mut self.parts, self.batches.as_mut(), self.started);
        self.steering.show(cx);
        self.stalls.watch(cx, &self.parts);
        // Back-pressure: a child is not read while a queue that it feeds is full.
        for (index, part) in self.parts.iter_mut().enumerate() {
            let listen = cx.router.room(ComponentId(index)).tuples > 0;
            part.each_child(|child| child.listen(cx, listen));
        }
        moved
    }

    /// Passes on finished and failed trees. It must follow each change that can make any, before a spout moves its records.
    fn tell_spouts(&mut self) -> bool {
        let cx = &mut self.cx;
        if cx.finished.is_empty() && cx.failed.is_empty() {
            return false;
        }
        if let Some(batches) = &mut self.batches {
            // A batch is finished by its gates, so its trees serve only to rank tuples and to lay blame.
            cx.finished.clear();
            let failed = mem::take(&mut cx.failed);
            for (blame, roots) in &failed {
                batches.failed(cx, blame, roots);
            }
            return !failed.is_empty();
        }
        let mut finished = mem::take(&mut cx.finished);
        for part in &self.parts {
            if let Part::Source(source) = part {
                source.foresee(&finished);
            }
        }
        for root in finished.drain(..) {
            match &mut self.parts[root.spout.0] {
                Part::Source(source) => source.finished(cx, root),
                Part::Spout(spout) => spout.finished(cx, root),
                Part::Bolt(_) | Part::Sink(_) => {}
            }
        }
        cx.finished = finished;
        for (blame, mut roots) in mem::take(&mut cx.failed) {
            roots.sort_by_key(|root| root.spout);
            for roots in roots.chunk_by(|a, b| a.spout == b.spout) {
                match &mut self.parts[roots[0].spout.0] {
                    Part::Source(source) => source.failed(cx, &blame, roots),
                    Part::Spout(spout) => spout.failed(cx, &blame, roots),
                    Part::Bolt(_) | Part::Sink(_) => {}
                }
            }
        }
        true
    }
}
