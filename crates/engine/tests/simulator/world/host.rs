//! One host: its engine, all that dies with it, and the runtime's part of a step.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;
use std::sync::Arc;
use std::time::Duration;

use polybolt_core::state::Changes;
use polybolt_core::{
    Action, Batch, ComponentId, Delivery, Event, LeaderState, Reply, RequestId, Spill, SpillId,
    TaskId,
};
use polybolt_engine::{Engine, RunMode};

use super::agenda::Job;
use super::child::Child;
use super::reader::Reader;
use super::state::LocalCopy;
use super::topic::Topic;
use super::{EPOCH, World, trace};
use crate::rules::{Pace, Rule, Streaks, Tasks};
use crate::tuple::Tuple;

pub struct Host {
    pub engine: Engine,
    pub events: Vec<Event>,
    /// Tells it from the hosts that had its place before.
    pub life: u32,
    pub is_alive: bool,
    pub is_signalled: bool,
    /// What its engine was last told. It is always true where there is no election.
    pub believes_it_leads: bool,
    pub has_left_election: bool,
    /// A process did not exit cleanly after its input was closed.
    pub has_lost_a_close: bool,
    /// The operator found a breaker open at the last look.
    pub was_paused: bool,
    pub is_snapshot_due: bool,
    pub unanswered: BTreeSet<RequestId>,

    pub children: BTreeMap<TaskId, Child>,
    pub owners: BTreeMap<TaskId, ComponentId>,
    pub readers: BTreeMap<ComponentId, Reader>,
    /// What was written in the open Kafka transaction, and in that of each SQL sink.
    pub produced: Option<Vec<(ComponentId, Delivery)>>,
    pub inserted: BTreeMap<ComponentId, (Batch, Vec<Tuple>)>,
    pub changes: Vec<Arc<Changes>>,
    pub copy: Arc<LocalCopy>,
    files: BTreeMap<SpillId, Vec<u8>>,

    pub pace: Pace,
    pub streaks: Streaks,
    pub tasks: Tasks,
}

impl Host {
    pub fn is_in(&self, life: u32) -> bool {
        self.is_alive && self.life == life
    }

    pub fn wake_at(&self, topics: &BTreeMap<ComponentId, Topic>) -> Option<Duration> {
        let readers = self.readers.iter().map(|(id, reader)| reader.wake_at(&topics[id]));
        let children = self.children.values().map(Child::wake_at);
        readers.chain(children).chain([self.step_at()]).flatten().min()
    }

    fn step_at(&self) -> Option<Duration> {
        if self.events.is_empty() && !self.is_snapshot_due && self.pace.has_begun() {
            self.engine.wake_at().map(|at| at - EPOCH)
        } else {
            Some(Duration::ZERO)
        }
    }
}

impl World<'_> {
    pub(super) fn new_host(&mut self) -> Host {
        self.history.lives += 1;
        let elects = self.has_election();
        let first = (elects && !self.scenario.is_exactly_once())
            .then_some(Event::LeaderState(LeaderState::Standby));
        Host {
            engine: Engine::new(Arc::clone(&self.plan), RunMode::Run, EPOCH + self.now),
            events: first.into_iter().collect(),
            life: self.history.lives,
            is_alive: true,
            is_signalled: false,
            believes_it_leads: !elects,
            has_left_election: false,
            has_lost_a_close: false,
            was_paused: false,
            is_snapshot_due: false,
            unanswered: BTreeSet::new(),
            children: BTreeMap::new(),
            owners: self.plan.tasks().into_iter().collect(),
            readers: self.topics.keys().map(|&id| (id, Reader::new(!elects))).collect(),
            produced: None,
            inserted: BTreeMap::new(),
            changes: Vec::new(),
            copy: Arc::default(),
            files: BTreeMap::new(),
            pace: Pace::default(),
            streaks: Streaks::default(),
            tasks: Tasks::default(),
        }
    }

    /// Steps the engine if that is due.
    pub(super) fn step(&mut self, at: usize) {
        let host = &mut self.hosts[at];
        if host.step_at().is_none_or(|due| due > self.now) {
            return;
        }
        let events = mem::take(&mut host.events);
        if self.is_traced {
            events.iter().for_each(|it| trace::event(&self.plan, self.now, at, it));
        }
        let was_woken = events.is_empty();
        let actions: Vec<_> = host.engine.step(EPOCH + self.now, events).collect();
        let (bytes, _) = host.engine.footprint();
        host.pace.step(was_woken && actions.is_empty(), bytes, &mut self.verdict);
        host.streaks.check(self.scenario, || host.engine.snapshot(), &mut self.verdict);
        if mem::take(&mut host.is_snapshot_due) {
            self.history.snapshots.push(host.engine.snapshot());
        }
        for action in actions {
            if self.is_traced {
                trace::action(&self.plan, self.now, at, &action);
            }
            self.dispatch(at, action);
        }
    }

    fn dispatch(&mut self, at: usize, action: Action) {
        match action {
            Action::Start(task) => self.start_process(at, task),
            Action::Send(task, command) => self.send(at, task, command),
            Action::SetReading(task, is_read) => self.child(at, task).is_read = is_read,
            Action::CloseInput(task) => self.close_input(at, task),
            Action::Kill(task) => self.kill(at, task),
            Action::Promote(task) => self.promote(at, task),
            Action::Renumber(bolt, tasks) => {
                self.hosts[at].owners.extend(tasks.into_iter().map(|task| (task, bolt)));
            }
            Action::Source(id, command) if !self.scenario.is_exactly_once() => {
                self.tell_source(at, id, command);
            }
            Action::Source(..) | Action::Write(..) | Action::Transact(..) | Action::Journal(_) => {
                self.order(at, action);
            }
            Action::Spill(file, spill) => self.spill(at, file, spill),
            Action::Reply(request, reply) => self.reply(at, request, reply),
            Action::Log(notice) => {
                let name = &self.plan.component(notice.component).name;
                self.history.log.push(format!("{:?} h{at} {name}: {}", self.now, notice.text));
            }
            Action::Finish(failure) => self.finish(at, failure),
        }
    }

    fn spill(&mut self, at: usize, id: SpillId, spill: Spill) {
        let host = &mut self.hosts[at];
        let file = host.files.entry(id).or_default();
        match spill {
            Spill::Append(pieces) => {
                self.history.spills += 1;
                file.extend(pieces.concat());
            }
            Spill::Read(ranges) => {
                let parts = ranges.iter().flat_map(|it| &file[it.start as usize..it.end as usize]);
                host.events.push(Event::Spilled(id, Ok(parts.copied().collect())));
            }
            Spill::Delete => drop(host.files.remove(&id)),
        }
    }

    fn reply(&mut self, at: usize, request: RequestId, reply: Reply) {
        let unanswered = &mut self.hosts[at].unanswered;
        let is_awaited = match reply {
            Reply::Tuples(_) => unanswered.contains(&request),
            Reply::Done(_) | Reply::Refused(_) => unanswered.remove(&request),
        };
        self.verdict.require(is_awaited, Rule::Conversations, || format!("{reply:?} is unasked"));
        self.history.replies.push((self.now, reply));
    }

    fn finish(&mut self, at: usize, failure: Option<String>) {
        self.history.log.push(format!("{:?} h{at} ends: {failure:?}", self.now));
        let is_all_committed = self.is_all_committed();
        let host = &mut self.hosts[at];
        self.history.last_snapshot = host.engine.snapshot();
        let is_last = match failure {
            Some(_) if host.has_lost_a_close && host.is_signalled => false,
            Some(why) => {
                let is_explained = host.has_lost_a_close && is_all_committed;
                self.verdict.require(is_explained, Rule::RunSucceeds, || why.clone());
                self.history.failure = Some(why);
                true
            }
            None if host.is_signalled => false,
            None => {
                let left = (host.engine.footprint(), host.files.len(), host.unanswered.len());
                let is_clean = is_all_committed && left == ((0, 0), 0, 0);
                self.verdict.require(is_clean, Rule::NothingIsLeft, || {
                    format!("all committed: {is_all_committed}; held, files, requests: {left:?}")
                });
                true
            }
        };
        self.bury(at);
        if is_last {
            self.end();
        }
    }

    /// The host is gone. Others get its partitions and its lead, and a new one is started.
    pub(super) fn bury(&mut self, at: usize) {
        self.hosts[at].is_alive = false;
        self.leave_groups(at);
        self.depose(at);
        let boot_at = self.soon(100);
        self.agenda.add(boot_at, Job::Boot(at));
    }

    pub(super) fn describe_stall(&mut self) -> String {
        let lags: Vec<_> = self.topics.values().map(Topic::lag).collect();
        let last = self.history.log.last().map_or("", String::as_str);
        format!("nothing was finished since {:?}; lags {lags:?}; {last}", self.progressed_at)
    }
}
