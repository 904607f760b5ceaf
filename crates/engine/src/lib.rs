//! Routing, ack tracking, retries, supervision, flow control, ticks and shutdown.
//!
//! The engine does no I/O and reads no clock. The runtime tells it what happened and when, through
//! [`Engine::step`], carries out the actions that come back, and steps it again at
//! [`Engine::wake_at`] if nothing happens before.
//!
//! A step first applies the events, which only update state. Then it visits every component and
//! does whatever that state now allows. So no event needs to know what it unblocks, and a timer is
//! just a comparison with `now`.

mod backoff;
mod batches;
mod bisect;
mod bolt;
mod child;
mod component;
mod context;
mod control;
mod failure;
mod gate;
mod hosts;
mod in_flight;
mod latency;
mod measure;
mod queue;
mod router;
mod shutdown;
mod sink;
mod source;
mod spout;
mod stalls;
mod tracker;

use std::mem;
use std::sync::Arc;

use polybolt_core::plan::Plan;
use polybolt_core::{Action, ComponentId, Event, Time, Totals};

use self::batches::Batches;
use self::component::ComponentState;
use self::context::{Context, Halt};
use self::control::Controls;
use self::hosts::Hosts;
use self::measure::Meters;
use self::shutdown::Shutdown;
use self::source::SourceState;
use self::stalls::StallMonitor;

/// What a run is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RunMode {
    /// Processes the topology's input.
    Run,
    /// Sends dead letters through the topology again. Only sources have any, so spouts that are
    /// processes are not started.
    Redrive,
    /// Starts every process, checks that it gets ready, and closes it. No record is read.
    DryRun,
}

/// The state machine of one running topology: events go in, and actions come out.
#[derive(Debug)]
pub struct Engine {
    mode: RunMode,
    cx: Context,
    components: Vec<ComponentState>,
    /// Every process has been ready once. Spouts wait for that, so that the quickest task does not
    /// get all the work.
    started: bool,
    batches: Option<Batches>,
    hosts: Hosts,
    shutdown: Shutdown,
    stalls: StallMonitor,
    controls: Controls,
    meters: Meters,
}

impl Engine {
    /// An engine whose first step starts the processes.
    pub fn new(plan: Arc<Plan>, mode: RunMode, now: Time) -> Self {
        let mut cx = Context::new(Arc::clone(&plan), now);
        cx.router.join_hops(&plan, mode == RunMode::Redrive);
        let mut components: Vec<_> =
            plan.iter().map(|(id, spec)| ComponentState::new(&mut cx, id, &spec.kind)).collect();
        for component in &mut components {
            if mode == RunMode::Redrive && matches!(component, ComponentState::Spout(_)) {
                component.each_child(|child| child.close(&mut cx));
            }
        }
        let batches = plan
            .exactly_once
            .as_ref()
            .map(|settings| Batches::new(&mut cx, settings, mode == RunMode::Redrive));
        Self {
            mode,
            batches,
            cx,
            components,
            started: false,
            hosts: Hosts::new(&plan),
            shutdown: Shutdown::default(),
            stalls: StallMonitor::default(),
            controls: Controls::default(),
            meters: Meters::new(now, plan.components.len()),
        }
    }

    /// Applies the events, in order, and returns what is to be done. `now` must not run backwards.
    pub fn step(
        &mut self,
        now: Time,
        events: impl IntoIterator<Item = Event>,
    ) -> impl Iterator<Item = Action> {
        self.meters.elapse(&self.cx, &mut self.components, now);
        self.cx.now = now;
        for event in events {
            self.apply(event);
            self.notify_spouts();
        }
        // One round can unblock the next. For example, a timeout frees a record, and then a commit
        // is due.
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
        for (component, totals) in self.components.iter_mut().zip(&mut self.cx.totals) {
            match component {
                ComponentState::Source(source) => source.latencies.publish(totals),
                ComponentState::Spout(spout) => spout.latencies.publish(totals),
                ComponentState::Bolt(_) | ComponentState::Sink(_) => {}
            }
        }
        &self.cx.totals
    }

    /// The bytes of the records and tuples that wait in the host, and the number of open trees.
    pub fn footprint(&self) -> (usize, usize) {
        let records = self.sources().map(SourceState::footprint);
        let queued = self.cx.plan.iter().map(|(id, _)| self.cx.router.inbox(id).bytes());
        let batched = self.batches.as_ref().map(Batches::footprint);
        (records.chain(queued).chain(batched).sum(), self.cx.tracker.len())
    }

    fn sources(&self) -> impl Iterator<Item = &SourceState> {
        self.components.iter().filter_map(ComponentState::as_source)
    }

    fn apply(&mut self, event: Event) {
        let cx = &mut self.cx;
        self.hosts.handle(cx, &event);
        let id = match &event {
            Event::Child(task, _) | Event::Exited(task, _) | Event::Probed(task, _) => {
                cx.owners[task.index()]
            }
            Event::Source(id, _) | Event::Sink(id, _) => *id,
            Event::Journal(_) | Event::Spilled(..) => {
                if let Some(batches) = &mut self.batches {
                    batches.handle_own(cx, event);
                }
                return;
            }
            &Event::Control(request, command) => {
                self.controls.handle(cx, &mut self.components, request, command);
                return;
            }
            Event::LeaderState(_) => return,
            Event::Stop => {
                cx.halt = cx.halt.max(Some(Halt::Drain));
                return;
            }
        };
        let event = match &mut self.batches {
            Some(batches) => batches.handle(cx, id, event),
            None => Some(event),
        };
        let Some(event) = event else { return };
        let mut succeeded = false;
        match (&mut self.components[id.0], event) {
            (ComponentState::Bolt(bolt), Event::Child(task, message)) => {
                succeeded = bolt.handle(cx, task, message)
            }
            (ComponentState::Bolt(bolt), Event::Exited(task, exit)) => bolt.exited(cx, task, exit),
            (ComponentState::Bolt(bolt), Event::Probed(task, input_taken)) => {
                bolt.probed(cx, task, input_taken)
            }
            (ComponentState::Spout(spout), Event::Child(task, message)) => {
                spout.handle(cx, task, message)
            }
            (ComponentState::Spout(spout), Event::Exited(task, exit)) => {
                spout.exited(cx, task, exit)
            }
            (ComponentState::Source(source), Event::Source(_, event)) => source.handle(cx, event),
            (ComponentState::Sink(sink), Event::Sink(_, event)) => {
                succeeded = sink.handle(cx, event)
            }
            _ => {}
        }
        if succeeded {
            // Failures that came before this success must not count after it.
            self.notify_spouts();
            if let Some(batches) = &mut self.batches {
                batches.succeeded(id);
            }
            for component in &mut self.components {
                if let ComponentState::Source(source) = component {
                    source.succeeded(&mut self.cx, Some(id));
                }
            }
        }
    }

    /// Lets each component do what it can, and returns whether any tree finished or failed.
    fn round(&mut self) -> bool {
        self.hosts.advance(&mut self.cx, &mut self.components, self.shutdown.is_running());
        let mut moved = self.notify_spouts();
        for index in 0..self.components.len() {
            match &mut self.components[index] {
                ComponentState::Source(source) => source.supervise(&mut self.cx),
                ComponentState::Spout(spout) => spout.supervise(&mut self.cx),
                ComponentState::Bolt(bolt) => {
                    bolt.supervise(&mut self.cx);
                    let open = self.shutdown.is_running() && self.cx.halt.is_none();
                    if self.started {
                        bolt.advance_changes(&mut self.cx, open);
                    }
                }
                ComponentState::Sink(_) => {}
            }
            moved |= self.notify_spouts();
        }
        let starting = !self.started && self.components.iter().all(ComponentState::has_started);
        self.started |= starting;
        if starting && self.mode == RunMode::DryRun {
            self.cx.halt = Some(Halt::Abort);
        }
        let may_send = self.started && self.shutdown.is_running() && self.mode != RunMode::DryRun;
        let rebalancing = self.sources().any(SourceState::is_rebalancing);
        let cx = &mut self.cx;
        if let Some(batches) = self.batches.as_mut().filter(|_| self.started) {
            moved |= batches.advance(cx, &mut self.components);
        }
        for component in &mut self.components {
            match component {
                ComponentState::Source(source) if starting => source.start(cx),
                ComponentState::Source(source) if may_send => source.feed(cx),
                ComponentState::Spout(spout) if may_send => spout.feed(cx),
                ComponentState::Bolt(bolt) => bolt.feed(cx, rebalancing),
                ComponentState::Sink(sink) => sink.feed(cx),
                ComponentState::Source(_) | ComponentState::Spout(_) => {}
            }
        }
        moved |= self.notify_spouts();
        let cx = &mut self.cx;
        self.shutdown.advance(cx, &mut self.components, self.batches.as_mut(), self.started);
        self.controls.sample_taps(cx);
        self.stalls.watch(cx, &self.components);
        // Back-pressure: a child is not read while a queue that it feeds is full.
        for (index, component) in self.components.iter_mut().enumerate() {
            let has_room = cx.router.room(ComponentId(index)).tuples > 0;
            component.each_child(|child| child.set_reading(cx, has_room));
        }
        moved
    }

    /// Tells spouts of their finished and failed trees. Call it after anything that can end a tree:
    /// a root is stale once its spout has moved the record.
    fn notify_spouts(&mut self) -> bool {
        let cx = &mut self.cx;
        if cx.finished.is_empty() && cx.failed.is_empty() {
            return false;
        }
        if let Some(batches) = &mut self.batches {
            // Gates decide when a batch is finished. Its trees only rank tuples, and trace failures
            // to records.
            cx.finished.clear();
            let failed = mem::take(&mut cx.failed);
            for (cause, roots) in &failed {
                batches.failed(cx, cause, roots);
            }
            return !failed.is_empty();
        }
        let mut finished = mem::take(&mut cx.finished);
        for source in self.components.iter().filter_map(ComponentState::as_source) {
            source.prefetch_keys(&finished);
        }
        for root in finished.drain(..) {
            match &mut self.components[root.spout.0] {
                ComponentState::Source(source) => source.finished(cx, root),
                ComponentState::Spout(spout) => spout.finished(cx, root),
                ComponentState::Bolt(_) | ComponentState::Sink(_) => {}
            }
        }
        cx.finished = finished;
        for (cause, mut roots) in mem::take(&mut cx.failed) {
            roots.sort_by_key(|root| root.spout);
            for roots in roots.chunk_by(|a, b| a.spout == b.spout) {
                match &mut self.components[roots[0].spout.0] {
                    ComponentState::Source(source) => source.failed(cx, &cause, roots),
                    ComponentState::Spout(spout) => spout.failed(cx, &cause, roots),
                    ComponentState::Bolt(_) | ComponentState::Sink(_) => {}
                }
            }
        }
        true
    }
}
