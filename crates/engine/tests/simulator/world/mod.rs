//! The real engine among pretend children, a pretend topic and pretend sinks, on a pretend clock.

mod processes;

use std::collections::{BTreeMap, VecDeque};
use std::mem;
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use polybolt_core::plan::{Kind, Plan};
use polybolt_core::{
    Action, ComponentId, ControlCommand, Delivery, Event, RequestId, SinkEvent, SourceCommand,
    SourceEvent, TaskId, Time, Totals,
};
use polybolt_engine::{Engine, RunMode};

use crate::child::Child;
use crate::observer::Observer;
use crate::oracle::{self, Oracle, Violation};
use crate::scenario::Scenario;
use crate::topic::Topic;

const EPOCH: Time = Time(1_800_000_000_000_000);
/// A run that has not ended by then never will.
const TIME_LIMIT: Duration = Duration::from_secs(3600);

#[derive(Debug, Clone, Copy)]
enum Fault {
    Crash,
    Stall,
    Rebalance,
    SinkOutage,
    Signal,
    HostKill,
    /// These two are not faults, but are scheduled in the same way.
    Command(ControlCommand),
    Snapshot,
}

/// Stands between the engine and the world, to plant a bug.
pub trait BugInjector {
    fn event(&mut self, event: Event) -> Option<Event> {
        Some(event)
    }

    fn action(&mut self, action: Action) -> Option<Action> {
        Some(action)
    }
}

impl BugInjector for () {}

/// What a simulation leaves for a test to look at.
pub struct Report {
    pub oracle: Oracle,
    pub observer: Observer,
    /// Of the last host, by component.
    pub totals: BTreeMap<String, Totals>,
    pub log: Vec<String>,
    /// The bolts in the order in which their tasks were closed, with the ticks that each had had.
    pub closes: Vec<(String, usize)>,
}

pub struct World<'a> {
    scenario: &'a Scenario,
    plan: Arc<Plan>,
    spout: ComponentId,
    rng: Rng,
    elapsed: Duration,
    engine: Engine,
    events: Vec<Event>,
    children: BTreeMap<TaskId, Child>,
    owners: BTreeMap<TaskId, ComponentId>,
    topic: Topic,
    fetch_at: Option<Duration>,
    writes: VecDeque<(Duration, ComponentId, Delivery)>,
    sinks_down_until: Duration,
    faults: VecDeque<(Duration, Fault)>,
    signalled: bool,
    /// A snapshot is to follow the next step.
    snapshot_due: bool,
    report: Report,
}

impl<'a> World<'a> {
    pub fn new(scenario: &'a Scenario) -> Self {
        let plan = scenario.plan();
        let mut rng = Rng::with_seed(!scenario.seed);
        let counts = &scenario.faults;
        let kinds = [
            (Fault::Crash, counts.crashes),
            (Fault::Stall, counts.stalls),
            (Fault::Rebalance, counts.rebalances),
            (Fault::SinkOutage, counts.sink_outages),
            (Fault::Signal, counts.signals),
            (Fault::HostKill, counts.host_kills),
        ];
        let busy = scenario.arrival.max(Duration::from_secs(1));
        let each = kinds.into_iter().flat_map(|(fault, count)| std::iter::repeat_n(fault, count));
        let mut faults: Vec<_> = each.map(|fault| (busy.mul_f64(rng.f64()), fault)).collect();
        faults.extend(scenario.commands.iter().map(|&(at, command)| (at, Fault::Command(command))));
        faults.extend(scenario.snapshot_times.iter().map(|&at| (at, Fault::Snapshot)));
        faults.sort_by_key(|(at, _)| *at);
        Self {
            scenario,
            spout: ComponentId(
                plan.components.iter().position(|component| component.name == "records").unwrap(),
            ),
            engine: Engine::new(Arc::clone(&plan), RunMode::Run, EPOCH),
            topic: Topic::new(scenario, &mut rng),
            owners: plan.tasks().into_iter().collect(),
            plan,
            rng,
            elapsed: Duration::ZERO,
            events: Vec::new(),
            children: BTreeMap::new(),
            fetch_at: Some(Duration::ZERO),
            writes: VecDeque::new(),
            sinks_down_until: Duration::ZERO,
            faults: faults.into(),
            signalled: false,
            snapshot_due: false,
            report: Report {
                oracle: Oracle::default(),
                observer: Observer::default(),
                totals: BTreeMap::new(),
                log: Vec::new(),
                closes: Vec::new(),
            },
        }
    }

    /// Runs hosts until one ends by itself.
    pub fn run(mut self, injector: &mut dyn BugInjector) -> (Result<(), Violation>, Report) {
        let result = loop {
            match self.turn(injector) {
                Ok(true) => {}
                Ok(false) if !self.report.observer.unanswered.is_empty() => {
                    break Err(Violation::Unanswered);
                }
                Ok(false) => {
                    let table =
                        self.report.observer.check_table(self.scenario, &self.report.oracle);
                    break oracle::check_end(&self.topic, self.engine.footprint()).and(table);
                }
                Err(violation) => break Err(violation),
            }
        };
        let names = self.plan.components.iter().map(|component| component.name.clone());
        self.report.totals = names.zip(self.engine.totals().iter().cloned()).collect();
        (result, self.report)
    }

    fn turn(&mut self, injector: &mut dyn BugInjector) -> Result<bool, Violation> {
        let events: Vec<_> = mem::take(&mut self.events)
            .into_iter()
            .filter_map(|event| injector.event(event))
            .collect();
        let actions: Vec<_> = self.engine.step(EPOCH + self.elapsed, events).collect();
        if mem::take(&mut self.snapshot_due) {
            self.report.observer.snapshots.push(self.engine.snapshot());
        }
        oracle::check_memory(self.engine.footprint())?;
        for action in actions.into_iter().filter_map(|action| injector.action(action)) {
            match action {
                // Five crashes in a row before a child is ready are the simulation's doing.
                Action::Finish(Some(why))
                    if !why.contains("times in a row") && !why.contains("close cleanly") =>
                {
                    return Err(Violation::RunFailed(why));
                }
                Action::Finish(None) if !self.signalled => return Ok(false),
                Action::Finish(_) => {
                    self.replace_host();
                    return Ok(true);
                }
                action => self.carry_out(action)?,
            }
        }
        if self.events.is_empty() {
            self.elapsed = self
                .next_time()
                .filter(|&at| at < TIME_LIMIT)
                .ok_or(Violation::NoProgress)?
                .max(self.elapsed);
        }
        self.move_children()?;
        self.move_connectors();
        if let Some((_, fault)) = self.faults.pop_front_if(|(at, _)| *at <= self.elapsed) {
            self.inject(fault);
        }
        Ok(true)
    }

    fn next_time(&self) -> Option<Duration> {
        let others = [
            self.engine.wake_at().map(|at| at - EPOCH),
            self.fetch_at,
            self.writes.front().map(|(at, ..)| self.sinks_down_until.max(*at)),
            self.faults.front().map(|(at, _)| *at),
        ];
        self.children.values().map(Child::wake_at).chain(others).flatten().min()
    }

    fn carry_out(&mut self, action: Action) -> Result<(), Violation> {
        match action {
            Action::Transact(..) | Action::Journal(_) | Action::Spill(..) => {
                panic!("no batch was to be committed")
            }
            Action::Start(task) => self.start(task),
            Action::Send(task, command) => {
                let copy = self.copy_number(task, &command);
                if let Some(bolt) = self.index_of(task) {
                    let process = self.child(task).process;
                    self.report.observer.send(
                        self.scenario,
                        self.elapsed,
                        bolt,
                        process,
                        &command,
                    )?;
                }
                self.child(task).receive(command, copy);
            }
            Action::SetReading(task, reading) => self.child(task).is_read = reading,
            Action::Probe(task) => {
                let taken = self.child(task).has_taken_input();
                self.events.push(Event::Probed(task, taken));
            }
            Action::CloseInput(task) => {
                let close = (self.name_of(task), self.child(task).ticks);
                self.report.closes.push(close);
                self.child(task).close_input();
            }
            Action::Kill(task) => self.kill(task),
            Action::Source(_, command) => return self.handle_source_command(command),
            Action::Write(sink, delivery) => {
                self.writes.push_back((
                    self.elapsed + Duration::from_micros(self.rng.u64(10..5000)),
                    sink,
                    delivery,
                ));
            }
            Action::Log(notice) => self
                .report
                .log
                .push(format!("{:?} {:?}: {}", self.elapsed, notice.task, notice.text)),
            Action::Promote(task) => {
                assert!(
                    !self.children.contains_key(&task),
                    "task {task} is replaced while it runs"
                );
                if let Some(replacement) = self.children.remove(&task.replacement()) {
                    self.children.insert(task, replacement);
                }
            }
            Action::Renumber(bolt, tasks) => {
                self.owners.extend(tasks.into_iter().map(|task| (task, bolt)))
            }
            Action::Reply(request, reply) => {
                self.report.observer.reply(self.elapsed, request, reply)
            }
            Action::Finish(_) => {}
        }
        Ok(())
    }

    fn handle_source_command(&mut self, command: SourceCommand) -> Result<(), Violation> {
        if let SourceCommand::Commit(positions)
        | SourceCommand::Release(positions)
        | SourceCommand::Close(positions) = &command
        {
            self.report.oracle.commit(self.scenario, &mut self.topic, positions)?;
        }
        match command {
            SourceCommand::Credit(pages) => self.topic.credit += pages,
            SourceCommand::Commit(_) | SourceCommand::Lead(_) | SourceCommand::StandBy => {}
            SourceCommand::Release(_) => self.topic.release(),
            SourceCommand::Close(_) => {
                self.events.push(Event::Source(self.spout, SourceEvent::Closed))
            }
        }
        self.fetch_at.get_or_insert(self.elapsed + Duration::from_millis(1));
        Ok(())
    }

    fn move_connectors(&mut self) {
        while let Some((_, sink, delivery)) =
            self.writes.pop_front_if(|(at, ..)| self.sinks_down_until.max(*at) <= self.elapsed)
        {
            match self.plan.component(sink).kind {
                Kind::DeadLetters(_) => self.report.oracle.write_dead_letters(&delivery),
                _ => {
                    self.report.oracle.write(&delivery);
                    self.report.observer.write(self.scenario, &delivery);
                }
            }
            self.events.push(Event::Sink(sink, SinkEvent::Durable(Vec::from([delivery.ids]))));
        }
        if self.fetch_at.take_if(|at| *at <= self.elapsed).is_some() {
            let assigned = self.topic.assign();
            let fetched =
                self.topic.fetch(self.scenario, &mut self.rng, EPOCH + self.elapsed, self.elapsed);
            self.events.extend(
                assigned.into_iter().chain(fetched).map(|event| Event::Source(self.spout, event)),
            );
            let idle =
                self.topic.is_read() || self.topic.credit == 0 || !self.topic.revoking.is_empty();
            self.fetch_at =
                (!idle).then(|| self.elapsed + Duration::from_millis(self.rng.u64(1..60)));
        }
    }

    fn inject(&mut self, fault: Fault) {
        let victim = self.rng.choice(self.children.keys().copied());
        let until = self.elapsed + Duration::from_millis(self.rng.u64(0..4000));
        match (fault, victim) {
            (Fault::Crash, Some(task)) => self.kill(task),
            (Fault::Stall, Some(task)) => self.child(task).busy_until = until,
            (Fault::Crash | Fault::Stall, None) => {}
            (Fault::Rebalance, _) => {
                if let Some(event) = self.topic.rebalance(&mut self.rng) {
                    self.events.push(Event::Source(self.spout, event));
                }
                self.fetch_at.get_or_insert(until);
            }
            (Fault::SinkOutage, _) => self.sinks_down_until = until,
            (Fault::Signal, _) => {
                self.signalled = true;
                self.events.push(Event::Stop);
            }
            (Fault::HostKill, _) => self.replace_host(),
            (Fault::Command(command), _) => {
                let request = RequestId(self.faults.len() as u64);
                self.report.observer.unanswered.insert(request);
                self.events.push(Event::Control(request, command));
            }
            (Fault::Snapshot, _) => self.snapshot_due = true,
        }
    }

    fn replace_host(&mut self) {
        self.engine = Engine::new(Arc::clone(&self.plan), RunMode::Run, EPOCH + self.elapsed);
        self.events.clear();
        self.children.clear();
        self.report.observer.replace_host();
        self.writes.clear();
        self.topic.forget_host();
        self.fetch_at = Some(self.elapsed);
        self.signalled = false;
    }
}
