//! The real engine among pretend bolts, sinks and a journal, on a pretend clock.

use std::collections::{BTreeMap, VecDeque};
use std::mem;
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use polybolt_core::plan::Plan;
use polybolt_core::{
    Action, Batch, ComponentId, ControlCommand, DeadLetter, Delivery, Event, Exit, JournalCommand,
    JournalEvent, RequestId, SinkEvent, SinkStep, SourceCommand, SourceEvent, Spill, SpillId,
    TaskId, Time,
};
use polybolt_engine::{Engine, RunMode};

use super::bolt::{Bolt, Turn};
use super::scenario::{Fault, Row, Scenario, decode};
use super::stores::Stores;
use super::topic::Topic;

pub const EPOCH: Time = Time(1_800_000_000_000_000);
/// A run that has not ended by then never will.
const PATIENCE: Duration = Duration::from_secs(3600);

/// What dies with a host.
struct Host {
    engine: Engine,
    events: Vec<Event>,
    bolts: BTreeMap<TaskId, Bolt>,
    owners: BTreeMap<TaskId, ComponentId>,
    /// What each connector has yet to carry out, and when; the journal also serves the Kafka sinks.
    orders: [VecDeque<(Duration, Action)>; 3],
    fetch_at: Duration,
    /// When it is elected, if it stands by.
    elected_at: Option<Duration>,
    written: Option<Vec<(ComponentId, Delivery)>>,
    inserted: Option<(Batch, Vec<Row>)>,
    files: BTreeMap<SpillId, Vec<u8>>,
    signalled: bool,
}

impl Host {
    fn new(plan: &Arc<Plan>, elapsed: Duration) -> Self {
        Self {
            engine: Engine::new(Arc::clone(plan), RunMode::Run, EPOCH + elapsed),
            events: Vec::new(),
            bolts: BTreeMap::new(),
            owners: plan.tasks().into_iter().collect(),
            orders: Default::default(),
            fetch_at: elapsed,
            elected_at: Some(elapsed + Duration::from_millis(20)),
            written: None,
            inserted: None,
            files: BTreeMap::new(),
            signalled: false,
        }
    }
}

pub struct World<'a> {
    scenario: &'a Scenario,
    plan: Arc<Plan>,
    rng: Rng,
    pub elapsed: Duration,
    host: Host,
    faults: VecDeque<(Duration, Fault)>,
    /// A fault that waits for the next commit.
    armed: Option<Fault>,
    pub topic: Topic,
    pub stores: Stores,
    pub log: Vec<String>,
    pub spilled: usize,
    pub most_bytes: usize,
}

impl<'a> World<'a> {
    pub fn new(scenario: &'a Scenario) -> Self {
        let plan = scenario.plan();
        Self {
            scenario,
            host: Host::new(&plan, Duration::ZERO),
            plan,
            rng: Rng::with_seed(!scenario.seed),
            elapsed: Duration::ZERO,
            faults: scenario.faults.iter().copied().collect(),
            armed: None,
            topic: Topic::default(),
            stores: Stores::default(),
            log: Vec::new(),
            spilled: 0,
            most_bytes: 0,
        }
    }

    /// Runs hosts until one ends by itself, and checks the stores unless it failed.
    pub fn run(&mut self) -> Result<(), String> {
        self.run_until(|_| false)?;
        assert_eq!(self.host.engine.footprint(), (0, 0), "the host keeps something");
        assert!(self.host.files.is_empty(), "a file is left");
        self.stores.check_end(self.scenario);
        Ok(())
    }

    pub fn run_until(&mut self, stop: impl Fn(&Self) -> bool) -> Result<(), String> {
        while !stop(self) {
            let events = mem::take(&mut self.host.events);
            let actions: Vec<_> = self.host.engine.step(EPOCH + self.elapsed, events).collect();
            self.most_bytes = self.most_bytes.max(self.host.engine.footprint().0);
            for action in actions {
                match action {
                    // Crashes at the very start or end are the simulation's doing.
                    Action::Finish(Some(why))
                        if !why.contains("times in a row") && !why.contains("close cleanly") =>
                    {
                        return Err(why);
                    }
                    Action::Finish(None) if !self.host.signalled => return Ok(()),
                    Action::Finish(_) => self.strike(Fault::HostKill),
                    action => self.dispatch(action),
                }
            }
            if self.host.events.is_empty() {
                let next = self.next_time().filter(|&at| at < PATIENCE);
                self.elapsed = next.ok_or("the run makes no progress")?.max(self.elapsed);
            }
            self.move_bolts();
            self.move_connectors();
            if let Some((_, fault)) = self.faults.pop_front_if(|(at, _)| *at <= self.elapsed) {
                self.strike(fault);
            }
        }
        Ok(())
    }

    pub fn engine(&mut self) -> &mut Engine {
        &mut self.host.engine
    }

    pub fn tell(&mut self, event: Event) {
        self.host.events.push(event);
    }

    pub fn id(&self, name: &str) -> ComponentId {
        self.plan.iter().find(|(_, component)| component.name == name).unwrap().0
    }

    pub fn strike(&mut self, fault: Fault) {
        self.log.push(format!("{:?} {fault:?}", self.elapsed));
        let host = &mut self.host;
        match fault {
            Fault::Crash => {
                if let Some(bolt) = self.rng.choice(host.bolts.values_mut()) {
                    bolt.die();
                }
            }
            Fault::HostKill => {
                self.host = Host::new(&self.plan, self.elapsed);
                (self.topic.credit, self.topic.is_read) = (0, false);
            }
            Fault::Signal => {
                host.signalled = true;
                host.events.push(Event::Stop);
            }
            Fault::Replacement if host.elected_at.is_none() => {
                host.events.push(Event::Journal(JournalEvent::Replaced("it slept".into())));
                // The journal's thread has gone through its orders before it leads again.
                let drained = host.orders[2].back().map_or(self.elapsed, |&(at, _)| at);
                host.elected_at =
                    Some(drained.max(self.elapsed) + Duration::from_millis(self.rng.u64(11..300)));
                host.written = None;
            }
            Fault::Replacement => {}
            Fault::Restart | Fault::Scale => {
                let bolts = self.plan.iter().filter(|(_, it)| it.process().is_some());
                let (bolt, _) = self.rng.choice(bolts.collect::<Vec<_>>()).unwrap();
                // Fewer or more aggregators give other partial sums, which the stores would take for a fault.
                let scales = fault == Fault::Scale && !self.scenario.aggregates;
                let command = if scales {
                    ControlCommand::Scale(bolt, self.rng.u32(1..5))
                } else {
                    ControlCommand::Restart(bolt)
                };
                host.events.push(Event::Control(RequestId(self.log.len() as u64), command));
            }
            Fault::Abort | Fault::LostAnswer => self.armed = Some(fault),
        }
    }

    fn next_time(&self) -> Option<Duration> {
        let host = &self.host;
        let others = [
            host.engine.wake_at().map(|at| at - EPOCH),
            (self.topic.is_read && self.topic.credit > 0).then_some(host.fetch_at),
            host.elected_at.filter(|_| host.orders[2].is_empty()),
            self.faults.front().map(|&(at, _)| at),
        ];
        let orders = host.orders.iter().map(|orders| orders.front().map(|&(at, _)| at));
        host.bolts.values().map(Bolt::wake_at).chain(others).chain(orders).flatten().min()
    }

    fn dispatch(&mut self, action: Action) {
        let bolts = &mut self.host.bolts;
        let thread = match action {
            Action::Start(task) => {
                let owner = self.host.owners[&task.original()];
                let ready_at = self.elapsed + Duration::from_millis(self.rng.u64(1..80));
                let bolt = Bolt::new(&self.plan.component(owner).name, self.scenario, ready_at);
                return assert!(bolts.insert(task, bolt).is_none(), "task {task} runs twice");
            }
            Action::Send(task, order) => {
                return bolts.get_mut(&task).unwrap().input.push_back(Some(order));
            }
            Action::CloseInput(task) => return bolts.get_mut(&task).unwrap().input.push_back(None),
            Action::SetReading(task, listening) => {
                return bolts.get_mut(&task).unwrap().listened_to = listening;
            }
            Action::Kill(task) => return bolts.get_mut(&task).unwrap().die(),
            Action::Log(notice) => {
                return self
                    .log
                    .push(format!("{:?} {:?}: {}", self.elapsed, notice.task, notice.text));
            }
            Action::Promote(task) => {
                if let Some(replacement) = bolts.remove(&task.replacement()) {
                    bolts.insert(task, replacement);
                }
                return;
            }
            Action::Renumber(bolt, tasks) => {
                return self.host.owners.extend(tasks.into_iter().map(|task| (task, bolt)));
            }
            Action::Reply(_, reply) => return self.log.push(format!("{reply:?}")),
            Action::Spill(id, spill) => return self.spill(id, spill),
            Action::Source(..) => 0,
            Action::Write(sink, _) | Action::Transact(sink, _)
                if self.plan.component(sink).name == "table" =>
            {
                1
            }
            Action::Write(..) | Action::Transact(..) | Action::Journal(_) => 2,
            other => panic!("the engine asked for {other:?}"),
        };
        let at = self.elapsed + Duration::from_micros(self.rng.u64(10..10_000));
        self.host.orders[thread].push_back((at, action));
    }

    fn spill(&mut self, id: SpillId, spill: Spill) {
        let file = self.host.files.entry(id).or_default();
        match spill {
            Spill::Append(pieces) => {
                self.spilled += 1;
                file.extend(pieces.concat());
            }
            Spill::Read(ranges) => {
                let parts = ranges.iter().flat_map(|it| &file[it.start as usize..it.end as usize]);
                self.host.events.push(Event::Spilled(id, Ok(parts.copied().collect())));
            }
            Spill::Delete => drop(self.host.files.remove(&id)),
        }
    }

    fn move_bolts(&mut self) {
        let Self { scenario, stores, rng, elapsed, host: Host { bolts, events, .. }, .. } = self;
        bolts.retain(|&task, bolt| {
            if bolt.wake_at().is_none_or(|at| at > *elapsed) {
                return true;
            }
            if bolt.output.is_empty() && bolt.exit.is_none() {
                bolt.work(&mut Turn { scenario, stores, rng, elapsed: *elapsed });
                return true;
            }
            events.extend(bolt.output.drain(..).map(|message| Event::Child(task, message)));
            let Some(cause) = bolt.exit.take() else { return true };
            events.push(Event::Exited(task, Exit { cause, stderr: String::new(), hint: None }));
            false
        });
    }

    fn move_connectors(&mut self) {
        for thread in 0..3 {
            while let Some((_, order)) =
                self.host.orders[thread].pop_front_if(|(at, _)| *at <= self.elapsed)
            {
                let answer = self.carry_out(order);
                self.host.events.extend(answer);
            }
        }
        let spout = self.id("records");
        let host = &mut self.host;
        if host.orders[2].is_empty() && host.elected_at.take_if(|at| *at <= self.elapsed).is_some()
        {
            host.events.push(Event::Journal(JournalEvent::Active(self.stores.recovery())));
        }
        if self.topic.is_read && self.topic.credit > 0 && host.fetch_at <= self.elapsed {
            let fetched = self.topic.fetch(self.scenario, &mut self.rng, self.elapsed);
            host.events.extend(fetched.into_iter().map(|event| Event::Source(spout, event)));
            host.fetch_at = self.elapsed + Duration::from_millis(self.rng.u64(1..40));
        }
    }

    fn carry_out(&mut self, order: Action) -> Option<Event> {
        let host = &mut self.host;
        match order {
            Action::Source(spout, command) => {
                let event = match command {
                    SourceCommand::Credit(pages) => {
                        self.topic.credit += pages;
                        return None;
                    }
                    SourceCommand::Lead(ranges) => {
                        self.topic.lead(self.scenario, &self.stores.offsets, &ranges)
                    }
                    SourceCommand::StandBy => self.topic.stand_by(),
                    SourceCommand::Close(_) => SourceEvent::Closed,
                    other => panic!("a source was told {other:?}"),
                };
                return Some(Event::Source(spout, event));
            }
            Action::Transact(sink, SinkStep::Check(delivery)) => {
                for (id, row) in delivery.ids.clone().zip(delivery.tuples().map(decode)) {
                    let event = match self.plan.component(sink).name.as_str() {
                        "copies" if self.scenario.oversized.contains(&row[0]) => {
                            SinkEvent::Rejected(id, "it is too large".into())
                        }
                        _ => SinkEvent::Durable(std::iter::once(id..id + 1).collect()),
                    };
                    host.events.push(Event::Sink(sink, event));
                }
            }
            Action::Write(sink, delivery) => {
                let taken = SinkEvent::Durable(vec![delivery.ids.clone()]);
                if self.plan.component(sink).name == "table" {
                    host.inserted
                        .as_mut()
                        .expect("a row came outside a transaction")
                        .1
                        .extend(delivery.tuples().map(decode));
                } else if host.elected_at.is_none() {
                    host.written
                        .as_mut()
                        .expect("a record came outside a transaction")
                        .push((sink, delivery));
                }
                return Some(Event::Sink(sink, taken));
            }
            Action::Transact(_, SinkStep::Begin(batch)) => {
                host.inserted = Some((batch, Vec::new()))
            }
            Action::Transact(_, SinkStep::Rollback) => host.inserted = None,
            Action::Transact(sink, SinkStep::Commit) => {
                let ((batch, rows), fault) = (host.inserted.take().unwrap(), self.armed.take());
                if fault != Some(Fault::Abort) {
                    self.stores.commit_table(self.scenario, &batch, rows);
                }
                let outcome = fault
                    .map_or(SinkEvent::Committed, |_| SinkEvent::Aborted("it went away".into()));
                return Some(Event::Sink(sink, outcome));
            }
            Action::Journal(JournalCommand::Close) => {
                return Some(Event::Journal(JournalEvent::Closed));
            }
            Action::Journal(_) if host.elected_at.is_some() => {}
            Action::Journal(JournalCommand::Begin) => {
                assert!(host.written.replace(Vec::new()).is_none())
            }
            Action::Journal(JournalCommand::Commit { entries, finished }) => {
                let (written, fault) = (host.written.take().unwrap(), self.armed.take());
                if fault == Some(Fault::Abort) {
                    return Some(Event::Journal(JournalEvent::Aborted("it expired".into())));
                }
                assert!(written.is_empty() || finished.is_some());
                self.stores.journal(self.scenario, entries, finished);
                written.into_iter().for_each(|(sink, delivery)| self.publish(sink, &delivery));
                if fault.is_none() {
                    return Some(Event::Journal(JournalEvent::Committed));
                }
                self.strike(Fault::Replacement);
            }
            _ => {}
        }
        None
    }

    fn publish(&mut self, sink: ComponentId, delivery: &Delivery) {
        match self.plan.component(sink).name.as_str() {
            "records.dead_letters" => {
                let record = |tuple| {
                    u64::from_be_bytes(DeadLetter::decode(tuple).unwrap().raw.try_into().unwrap())
                };
                self.stores.letters.extend(delivery.tuples().map(record));
            }
            name => self
                .stores
                .topics
                .entry(name.to_owned())
                .or_default()
                .extend(delivery.tuples().map(decode)),
        }
    }
}
