//! The sources of all hosts: their commands, their commits, and the partitions that move.

use polybolt_core::{
    AssignmentId, ComponentId, Event, Position, SinkEvent, SourceCommand, SourceEvent,
};

use super::World;
use super::reader::Reader;
use crate::rules::Rule;

impl World<'_> {
    pub(super) fn poll_sources(&mut self, at: usize) {
        let host = &mut self.hosts[at];
        for ((&id, reader), topic) in host.readers.iter_mut().zip(self.topics.values_mut()) {
            if reader.wake_at(topic).is_some_and(|due| due <= self.now) {
                let events = reader.poll(self.scenario, topic, self.now, &mut self.rng);
                host.events.extend(events.into_iter().map(|event| Event::Source(id, event)));
            }
        }
    }

    pub(super) fn tell_source(&mut self, at: usize, id: ComponentId, command: SourceCommand) {
        match command {
            SourceCommand::Hold(_) => {}
            SourceCommand::Credit(pages) => self.reader(at, id).credit += pages,
            SourceCommand::Commit(positions) => self.commit(at, id, &positions),
            SourceCommand::Release(positions) => {
                self.commit(at, id, &positions);
                let revoked = self.reader(at, id).revoking.clone();
                self.free(at, id, &revoked);
            }
            SourceCommand::Lead(ranges) if self.scenario.is_exactly_once() => {
                let (host, topic) = (&mut self.hosts[at], self.topics.get_mut(&id).unwrap());
                let events = host.readers.get_mut(&id).unwrap().lead(self.scenario, topic, &ranges);
                host.events.extend(events.map(|event| Event::Source(id, event)));
            }
            SourceCommand::Lead(_) => self.reader(at, id).is_member = true,
            SourceCommand::StandBy => {
                let lost = self.leave_group(at, id);
                if self.scenario.is_exactly_once() || !lost.is_empty() {
                    self.hosts[at].events.push(Event::Source(id, SourceEvent::Lost(lost)));
                }
            }
            SourceCommand::Close(positions) => {
                if !self.scenario.is_exactly_once() {
                    self.commit(at, id, &positions);
                }
                self.leave_group(at, id);
                self.hosts[at].events.push(Event::Source(id, SourceEvent::Closed));
            }
        }
    }

    /// Takes some partitions from a host, with or without warning.
    pub(super) fn rebalance(&mut self, at: usize) {
        let id = *self.rng.choice(self.topics.keys()).unwrap();
        let reader = self.hosts[at].readers.get_mut(&id).unwrap();
        let mut chosen = reader.assignments();
        chosen.retain(|_| self.rng.bool());
        if chosen.is_empty() || reader.has_ended || !reader.revoking.is_empty() {
            return;
        }
        let event = if self.rng.bool() {
            reader.revoking.clone_from(&chosen);
            SourceEvent::Revoking(chosen)
        } else {
            self.free(at, id, &chosen);
            SourceEvent::Lost(chosen)
        };
        self.hosts[at].events.push(Event::Source(id, event));
    }

    /// The host's sessions have ended.
    pub(super) fn leave_groups(&mut self, at: usize) {
        for id in self.topics.keys().copied().collect::<Vec<_>>() {
            let lost = self.leave_group(at, id);
            let event = (!lost.is_empty()).then_some(Event::Source(id, SourceEvent::Lost(lost)));
            self.hosts[at].events.extend(event);
        }
    }

    pub(super) fn report_ends(&mut self) {
        for host in self.hosts.iter_mut().filter(|host| host.is_alive) {
            for (&id, reader) in host.readers.iter().filter(|it| !it.1.owned.is_empty()) {
                host.events.push(Event::Source(id, reader.ends(&self.topics[&id])));
            }
        }
    }

    pub(super) fn report_lags(&mut self) {
        for (writer, hop) in self.plan.hops() {
            let lag = self.topics[&hop.reader].lag() as u64;
            for host in self.hosts.iter_mut().filter(|host| host.is_alive) {
                host.events.push(Event::Sink(writer, SinkEvent::Lag(lag)));
            }
        }
    }

    fn leave_group(&mut self, at: usize, id: ComponentId) -> Vec<AssignmentId> {
        let reader = self.reader(at, id);
        reader.is_member = false;
        let owned = reader.assignments();
        self.free(at, id, &owned);
        owned
    }

    fn free(&mut self, at: usize, id: ComponentId, assignments: &[AssignmentId]) {
        let since = Some(self.soon(500));
        for number in self.reader(at, id).give_up(assignments) {
            self.topics.get_mut(&id).unwrap().logs[number].free_since = since;
        }
    }

    fn commit(&mut self, at: usize, id: ComponentId, positions: &[Position]) {
        // A record that is retried for ever fills a later stage's hop for ever, which is no progress.
        let is_first_stage_left = self.topics.range(..id).all(|(_, topic)| topic.lag() == 0);
        let (topic, verdict) = (self.topics.get_mut(&id).unwrap(), &mut self.verdict);
        let owned = &self.hosts[at].readers[&id].owned;
        for position in positions {
            let owned = owned.iter().find(|owned| owned.assignment == position.assignment);
            let log = owned.map(|owned| &mut topic.logs[owned.partition]).filter(|log| {
                (log.committed..=log.end).contains(&position.offset)
                    && !self.scenario.is_exactly_once()
            });
            let Some(log) = log else {
                verdict.broke(Rule::Conversations, || format!("{position:?} cannot be committed"));
                continue;
            };
            for entry in log.within(log.committed..position.offset) {
                let record = (topic.receiver, entry.tuple.id);
                self.writes.check_finished(self.scenario, &self.letters, record, verdict);
            }
            if is_first_stage_left && position.offset > log.committed {
                self.progressed_at = self.now;
            }
            log.committed = position.offset;
        }
    }

    fn reader(&mut self, at: usize, id: ComponentId) -> &mut Reader {
        self.hosts[at].readers.get_mut(&id).unwrap()
    }
}
