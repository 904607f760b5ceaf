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
mod commit;
mod component;
mod context;
mod control;
mod dataflow;
mod failure;
mod input;
mod keys;
mod latency;
mod measure;
mod ownership;
mod shutdown;
mod sink;
mod stalls;
pub mod state;
mod task;
mod time;

use std::mem;
use std::sync::Arc;
use std::time::Duration;

use polybolt_core::plan::Plan;
use polybolt_core::{Action, Event, Time, Totals};

use self::commit::Committer;
use self::component::ComponentState;
use self::context::{Context, Halt};
use self::control::Controls;
use self::dataflow::TreeRoot;
use self::input::SourceState;
use self::measure::Meters;
use self::ownership::Ownership;
use self::shutdown::Shutdown;
use self::stalls::StallMonitor;

/// A step that comes this late shows that the host has stood still, as under SIGSTOP or in a paused machine.
const STANDSTILL: Duration = Duration::from_millis(100);

/// What a run is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RunMode {
    /// Processes the topology's input.
    Run,
    /// Processes the input that is there at the start, and ends.
    UntilEnd,
    /// The same, and the input has then ended for good: every window closes, and event-time timers fire.
    Flush,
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
    /// The component that is fed first. Spouts take turns, so that no backlog starves another spout.
    turn: usize,
    committer: Committer,
    ownership: Ownership,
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
        let mut components: Vec<_> = plan
            .iter()
            .map(|(id, spec)| ComponentState::new(&mut cx, id, &spec.kind, mode))
            .collect();
        for component in &mut components {
            if mode == RunMode::Redrive && matches!(component, ComponentState::Spout(_)) {
                component.each_child(|child| child.close(&mut cx));
            }
        }
        let committer = Committer::new(&mut cx, mode);
        Self {
            mode,
            cx,
            components,
            started: false,
            turn: 0,
            ownership: Ownership::new(&plan, committer.has_journal()),
            committer,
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
        self.meters.elapse(&self.cx, &mut self.components, &self.committer, now);
        if self.cx.wake.is_some_and(|wake| now > wake.max(self.cx.now) + STANDSTILL) {
            for component in &mut self.components {
                component.each_child(|child| child.excuse(now - self.cx.now));
            }
        }
        self.cx.now = now;
        for event in events {
            self.apply(event);
            self.notify();
        }
        // One round can unblock the next. For example, a timeout frees a record, and then a commit
        // is due.
        for rounds in 1.. {
            debug_assert!(rounds < 100_000, "a step does not end");
            let work = |cx: &Context| (cx.actions.len(), cx.router.routed());
            let before = work(&self.cx);
            self.cx.wake = None;
            if !self.round() && work(&self.cx) == before {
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
                ComponentState::Source(source) => source.records_mut().publish_latencies(totals),
                ComponentState::Spout(spout) => spout.latencies.publish(totals),
                ComponentState::Bolt(_) | ComponentState::BuiltIn | ComponentState::Sink(_) => {}
            }
        }
        &self.cx.totals
    }

    /// The bytes of the records and tuples that wait in the host, and the number of open trees.
    pub fn footprint(&self) -> (usize, usize) {
        let records = self.sources().map(|source| source.records().footprint());
        let queued = self.cx.plan.iter().map(|(id, _)| self.cx.router.inbox(id).bytes());
        let waiting = [self.cx.sequencer.footprint(), self.committer.footprint()];
        (records.chain(queued).chain(waiting).sum(), self.cx.ledger.len())
    }

    fn sources(&self) -> impl Iterator<Item = &SourceState> {
        self.components.iter().filter_map(ComponentState::as_source)
    }

    fn apply(&mut self, event: Event) {
        let Self { cx, components, committer, .. } = self;
        let event = committer.handle(cx, event);
        let event = event.and_then(|it| self.ownership.handle(cx, committer, components, it));
        let succeeded_at = match event {
            Some(Event::Child(task, message)) => {
                let id = cx.owners[task.index()];
                components[id.0].handle_child(cx, task, message).then_some(id)
            }
            Some(Event::Sink(id, event)) => components[id.0].handle_sink(cx, event).then_some(id),
            Some(Event::Source(id, event)) => {
                if let Some(source) = components[id.0].as_source_mut() {
                    source.handle(cx, event);
                }
                return;
            }
            Some(Event::Exited(task, exit)) => {
                components[cx.owners[task.index()].0].handle_exit(cx, task, exit);
                return committer.process_ended(cx, task);
            }
            Some(Event::Control(request, command)) => {
                return self.controls.handle(cx, components, committer, request, command);
            }
            Some(Event::Stop) => {
                cx.halt = cx.halt.max(Some(Halt::Drain));
                return;
            }
            Some(Event::Journal(_) | Event::LeaderState(_) | Event::Spilled(..)) | None => return,
        };
        if let Some(at) = succeeded_at {
            // Failures that came before this success must not count after it.
            self.notify();
            self.committer.succeeded_at(&mut self.cx, at);
            for source in self.components.iter_mut().filter_map(ComponentState::as_source_mut) {
                source.records_mut().succeeded_at(&mut self.cx, at);
            }
        }
    }

    /// Lets each component do what it can, and returns whether that may allow more.
    fn round(&mut self) -> bool {
        self.ownership.advance(&mut self.cx, &mut self.components, self.shutdown.is_running());
        let mut moved = self.notify();
        let is_full = self.committer.is_full(&self.cx);
        for index in 0..self.components.len() {
            match &mut self.components[index] {
                ComponentState::Source(source) => source.supervise(&mut self.cx, is_full),
                ComponentState::Spout(spout) => spout.supervise(&mut self.cx),
                ComponentState::Bolt(bolt) => {
                    bolt.supervise(&mut self.cx);
                    let open = self.shutdown.is_running() && self.cx.halt.is_none();
                    if self.started {
                        bolt.advance_changes(&mut self.cx, open);
                    }
                }
                ComponentState::BuiltIn | ComponentState::Sink(_) => {}
            }
            moved |= self.notify();
        }
        input::attribute(&mut self.cx, &self.components);
        moved |= self.notify();
        let starting = !self.started && self.components.iter().all(ComponentState::has_started);
        self.started |= starting;
        if starting && self.mode == RunMode::DryRun {
            self.cx.halt = Some(Halt::Abort);
        }
        if self.started {
            moved |= self.committer.advance(&mut self.cx, &mut self.components);
            moved |= self.notify();
        }
        moved |= self.feed(starting);
        let cx = &mut self.cx;
        self.shutdown.advance(cx, &mut self.components, &mut self.committer, self.started);
        self.controls.sample_taps(cx);
        self.stalls.watch(cx, &self.components, &self.committer);
        self.components.iter_mut().for_each(|component| component.regulate_reading(cx));
        moved | self.notify()
    }

    /// Moves tuples as far as there is room, and returns whether that may allow more.
    fn feed(&mut self, is_starting: bool) -> bool {
        let may_send = self.started && self.shutdown.is_running() && self.mode != RunMode::DryRun;
        let rebalancing = self.sources().any(SourceState::is_rebalancing);
        let cx = &mut self.cx;
        for index in (self.turn..self.components.len()).chain(0..self.turn) {
            let before = cx.router.routed();
            match &mut self.components[index] {
                ComponentState::Source(source) if is_starting => source.start(cx),
                ComponentState::Source(source) if may_send => {
                    source.feed(cx, self.committer.gate())
                }
                ComponentState::Spout(spout) if may_send => spout.feed(cx),
                _ => {}
            }
            if cx.router.routed() != before {
                self.turn = index + 1;
            }
        }
        for component in &mut self.components {
            if let ComponentState::Bolt(bolt) = component {
                bolt.feed(cx, rebalancing);
            }
        }
        let waited = cx.sequencer.all_waiting();
        cx.sequence();
        for component in &mut self.components {
            if let ComponentState::Sink(sink) = component {
                sink.feed(cx);
            }
        }
        let has_unjudged = self.sources().any(SourceState::has_unjudged);
        has_unjudged || self.cx.sequencer.all_waiting() != waited
    }

    /// Tells the owners of trees which have finished and which have failed, and returns whether any
    /// has. Call it after anything that can end a tree: a root is stale once its record has moved.
    fn notify(&mut self) -> bool {
        let Self { cx, components, committer, .. } = self;
        let mut moved = false;
        while cx.has_outcomes() || cx.spread_failures() {
            let finished = mem::take(&mut cx.ledger.finished);
            for source in components.iter().filter_map(ComponentState::as_source) {
                source.records().prefetch_keys(&finished);
            }
            for outcome in finished {
                match &mut components[outcome.root.spout.0] {
                    _ if outcome.root.kind == TreeRoot::TRIAL => {
                        cx.attribution.trial_ended(outcome.root)
                    }
                    ComponentState::Source(source) => source.records_mut().finished(cx, outcome),
                    ComponentState::Spout(spout) => spout.finished(cx, outcome.root),
                    ComponentState::Bolt(_) | ComponentState::BuiltIn | ComponentState::Sink(_) => {
                        committer.finished(cx, outcome)
                    }
                }
            }
            for (cause, mut outcomes) in mem::take(&mut cx.failed) {
                for trial in outcomes.extract_if(.., |it| it.root.kind == TreeRoot::TRIAL) {
                    cx.attribution.trial_ended(trial.root);
                }
                outcomes.sort_by_key(|outcome| outcome.root.spout);
                for outcomes in outcomes.chunk_by(|a, b| a.root.spout == b.root.spout) {
                    match &mut components[outcomes[0].root.spout.0] {
                        ComponentState::Source(source) => {
                            source.records_mut().failed(cx, &cause, outcomes)
                        }
                        ComponentState::Spout(spout) => spout.failed(cx, &cause, outcomes),
                        ComponentState::Bolt(_)
                        | ComponentState::BuiltIn
                        | ComponentState::Sink(_) => committer.failed(cx, &cause, outcomes),
                    }
                }
            }
            committer.note_progress(cx);
            moved = true;
        }
        moved
    }
}
