//! The threads of a host's connectors, and the sinks among them.

use polybolt_core::plan::{Kind, SinkKind};
use polybolt_core::value::{self, Head};
use polybolt_core::{
    Action, ComponentId, DeadLetter, Delivery, Event, HopRecord, SinkEvent, SinkStep, push_id,
};

use super::World;
use super::agenda::{Job, Thread};
use crate::rules::{End, Letter, Rule};
use crate::scenario::Fault;
use crate::tuple::Tuple;

impl World<'_> {
    /// Hands an action to its connector's thread.
    pub(super) fn order(&mut self, at: usize, action: Action) {
        let is_exactly_once = self.scenario.is_exactly_once();
        let thread = match action {
            Action::Source(id, _) => Thread::Connector(id),
            Action::Write(id, _) | Action::Transact(id, _)
                if !is_exactly_once || self.is_table(id) =>
            {
                Thread::Connector(id)
            }
            _ => Thread::Journal(at),
        };
        let (due, life) = (self.soon(8), self.hosts[at].life);
        self.agenda.queue(thread, due, Job::Order { host: at, life, action });
    }

    pub(super) fn carry_out(&mut self, at: usize, action: Action) {
        match action {
            Action::Source(id, command) => self.tell_source(at, id, command),
            Action::Journal(command) => self.tell_journal(at, command),
            Action::Transact(sink, step) => self.transact(at, sink, step),
            Action::Write(sink, delivery) if self.scenario.is_exactly_once() => {
                self.write_in_transaction(at, sink, delivery);
            }
            Action::Write(sink, delivery) => {
                for tuple in self.answer(at, sink, &delivery) {
                    self.write(sink, tuple);
                }
            }
            other => panic!("no connector takes {other:?}"),
        }
    }

    /// Answers for each tuple, and returns those that the sink takes.
    fn answer<'d>(&mut self, at: usize, sink: ComponentId, given: &'d Delivery) -> Vec<&'d [u8]> {
        let (node, events) = (self.scenario.nodes.get(sink.0), &mut self.hosts[at].events);
        let (mut taken, mut ids) = (Vec::new(), Vec::new());
        for (id, tuple) in given.ids.clone().zip(given.tuples()) {
            let picky = node.filter(|node| !node.flaws.is_empty());
            if picky.is_some_and(|node| node.flaw(Tuple::decode(tuple).id).is_some()) {
                self.letters.note_failure(Tuple::decode(tuple).id);
                events.push(Event::Sink(sink, SinkEvent::Rejected(id, "it is too large".into())));
            } else {
                push_id(&mut ids, id);
                taken.push(tuple);
            }
        }
        events.extend((!ids.is_empty()).then_some(Event::Sink(sink, SinkEvent::Durable(ids))));
        taken
    }

    /// Makes a tuple durable at once.
    fn write(&mut self, sink: ComponentId, bytes: &[u8]) {
        let (end, tuple) = match &self.plan.component(sink).kind {
            Kind::DeadLetters(_) => {
                let letter = self.open_letter(sink, bytes);
                return self.letters.write(self.scenario, letter, &mut self.verdict);
            }
            Kind::Hop(hop) => {
                let mut parts = value::fields(bytes).map(|mut field| Head::read(&mut field));
                let (Some(Ok(Head::Bytes(key))), Some(Ok(Head::Bytes(record)))) =
                    (parts.next(), parts.next())
                else {
                    panic!("a hop was given {bytes:?}")
                };
                let key = u64::from_be_bytes(key.try_into().expect("a key of eight bytes"));
                let topic = self.topics.get_mut(&hop.reader).unwrap();
                (End::Hop(hop.to.0), topic.append(key, record, self.now, &mut self.rng))
            }
            _ => (End::Node(sink.0), Tuple::decode(bytes)),
        };
        if self.writes.write(self.scenario, end, tuple, &mut self.verdict) {
            self.progressed_at = self.now;
        }
    }

    pub(super) fn open_letter(&self, sink: ComponentId, bytes: &[u8]) -> Letter {
        let Kind::DeadLetters(letters) = &self.plan.component(sink).kind else {
            panic!("{sink:?} takes no letters")
        };
        let DeadLetter { receiver, raw, attempts, .. } =
            DeadLetter::decode(bytes).expect("a letter");
        let (receiver, tuple) = match receiver {
            Some(name) => (
                self.plan.components.iter().position(|component| component.name == name),
                HopRecord::decode(raw).expect("a tuple's letter holds a hop's record").tuple,
            ),
            None => (self.topics[&letters.spout].receiver, raw),
        };
        Letter { receiver, tuple: Tuple::decode(tuple).id, attempts }
    }

    fn write_in_transaction(&mut self, at: usize, sink: ComponentId, delivery: Delivery) {
        let (is_table, leads) = (self.is_table(sink), self.leader == Some(at));
        let host = &mut self.hosts[at];
        host.events.push(Event::Sink(sink, SinkEvent::Durable(vec![delivery.ids.clone()])));
        match (host.inserted.get_mut(&sink), &mut host.produced) {
            (Some((_, rows)), _) => rows.extend(delivery.tuples().map(Tuple::decode)),
            _ if !is_table && !leads => {}
            (_, Some(produced)) if !is_table => produced.push((sink, delivery)),
            _ => self.verdict.broke(Rule::Conversations, || format!("{sink:?} has no transaction")),
        }
    }

    fn transact(&mut self, at: usize, sink: ComponentId, step: SinkStep) {
        let host = &mut self.hosts[at];
        match step {
            SinkStep::Check(delivery) => drop(self.answer(at, sink, &delivery)),
            SinkStep::Begin(batch) => drop(host.inserted.insert(sink, (batch, Vec::new()))),
            SinkStep::Rollback => drop(host.inserted.remove(&sink)),
            SinkStep::Commit => {
                let (batch, rows) = host.inserted.remove(&sink).expect("an open transaction");
                let fault = self.armed.take();
                if fault != Some(Fault::Abort) {
                    self.stores.commit((sink.0, 0), &batch, &rows, &mut self.verdict);
                }
                let aborted = |_| SinkEvent::Aborted("it went away".into());
                host.events.push(Event::Sink(sink, fault.map_or(SinkEvent::Committed, aborted)));
            }
        }
    }

    fn is_table(&self, sink: ComponentId) -> bool {
        matches!(self.plan.component(sink).kind, Kind::Sink(SinkKind::Sql))
    }
}
