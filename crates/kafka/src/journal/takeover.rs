//! Becoming the active host: the topics, the election, the fence, and where each spout is to go on.

use std::collections::BTreeSet;
use std::thread;
use std::time::Duration;

use polybolt_config::{Kafka, Subscription, Topic};
use polybolt_core::{ComponentId, Recovery};
use rdkafka::consumer::Consumer;

use super::contents::Contents;
use super::limits::Limits;
use super::producer::Producer;
use super::{Job, Journal, TICK, topic};
use crate::aside::Aside;
use crate::company;
use crate::error::{JournalError, KafkaError, Result};
use crate::member::Member;
use crate::offsets::{Offsets, partition};
use crate::settings::{number, overridden};
use crate::standby::{Ballot, Election, Standing};

/// librdkafka's `batch.size`.
const BATCH_BYTES: u64 = 1_000_000;

impl Journal {
    /// Finds what would stop this host from leading, so that a standby hears of it now and not when it is needed.
    pub(super) fn prepare(&mut self) -> Result<()> {
        let Some(kafka) = self.job.cluster() else { return Ok(()) };
        let (scout, client) = (self.scout(&kafka)?, Limits::of_client(&kafka));
        for index in 0..self.job.sinks.len() {
            let prepared = self.prepare_sink(index, &kafka, &scout, &client);
            prepared.map_err(|error| error.within(self.job.sinks[index].name()))?;
        }
        let Some(topic) = self.job.topic.clone() else { return Ok(()) };
        let plan = &self.job.plan;
        self.watch.persist(scout.health(), |timeout| {
            topic::provide(&scout, &topic.name, false, timeout)
        })?;
        self.limits = self.watch.persist(scout.health(), |timeout| {
            super::inspect::examine(&scout, &topic, &client, plan, timeout)
        })?;
        let group = topic::standby_group(&topic);
        let Topic { kafka, name: topic } = topic;
        let kafka = company::shaped(&kafka, self.job.fingerprint);
        let topics = vec![topic];
        let ballot = Ballot { kafka, group: group.clone(), topics };
        self.watch.election = Some((Election::enter(ballot, self.watch.events.clone())?, group));
        Ok(())
    }

    fn prepare_sink(
        &mut self,
        index: usize,
        kafka: &Kafka,
        scout: &Member,
        client: &Limits,
    ) -> Result<()> {
        match self.job.sinks[index].topic.own_name() {
            _ if self.job.local => {}
            Some(topic) => {
                let limits = |timeout| client.within(scout, topic, timeout);
                self.job.sinks[index].limits = self.watch.persist(scout.health(), limits)?;
            }
            None => {
                let journal = self.job.topic.as_ref().map(|topic| topic.name.clone());
                self.job.sinks[index].scout = Some((self.scout(kafka)?, journal));
            }
        }
        self.job.sinks[index].prepare(&mut self.watch)
    }

    /// A client that sees where each log really ends.
    fn scout(&self, kafka: &Kafka) -> Result<Aside<Member>> {
        let settings =
            [("isolation.level", "read_uncommitted"), ("allow.auto.create.topics", "false")];
        Member::new(&overridden(kafka, settings), None).map(Aside::from)
    }

    pub(super) fn await_turn(&mut self) -> Result<()> {
        loop {
            self.answer_while_idle()?;
            self.watch.check()?;
            let Some((election, _)) = &self.watch.election else { return Ok(()) };
            match election.standing() {
                Standing::Leading(term) if !self.awaits_engine => {
                    self.watch.term = Some(term);
                    return Ok(());
                }
                Standing::Behind if self.job.is_errand => {
                    return Err(JournalError::AnotherLeads.into());
                }
                Standing::Behind if !std::mem::replace(&mut self.has_spoken, true) => {
                    tracing::info!("another host is active: standing by");
                }
                _ => thread::park_timeout(TICK),
            }
        }
    }

    /// Shuts out every earlier host, and only then reads what the last one has left.
    pub(super) fn fence_and_read(&mut self) -> Result<()> {
        self.connect()?;
        if let Some(topic) = self.job.topic.clone() {
            let scout = self.scout(&topic.kafka)?;
            let stored = self.watch.persist(scout.health(), |timeout| {
                let ends = scout.latest(&[(topic.name.clone(), 0)], timeout)?;
                topic::read(&topic, ends.into_values().next(), timeout)
            })?;
            if stored.is_none() {
                self.await_empty_groups(&scout)?;
            }
            self.contents = stored.unwrap_or_else(Contents::new);
        }
        Ok(self.contents.admit_states(&self.job.plan)?)
    }

    /// Makes a new producer, if anything is written to Kafka.
    pub(super) fn connect(&mut self) -> Result<()> {
        let Some(kafka) = self.job.cluster() else { return Ok(()) };
        // The broker's limit is on a whole batch of records.
        let limits = self.job.sinks.iter().map(|sink| &sink.limits).chain([&self.limits]);
        let batch_bytes = number(&kafka, "batch.size").unwrap_or(BATCH_BYTES) as usize;
        let batch_bytes = limits.fold(batch_bytes, |least, limits| least.min(limits.bytes)).max(1);
        let (id, size) = (&self.transactional_id, batch_bytes.to_string());
        let kafka = overridden(
            &kafka,
            [
                ("transactional.id", &**id),
                ("enable.idempotence", "true"),
                ("batch.size", &size),
                ("delivery.report.only.error", "true"),
            ],
        );
        let producer = Producer::new(&Topic { kafka, name: self.job.first_topic() })?;
        self.producer.insert(producer.into()).fence(&mut self.watch)
    }

    /// Hosts from before `exactly_once` was turned on are fenced by nothing, and would overwrite the offsets.
    fn await_empty_groups(&mut self, scout: &Member) -> Result<()> {
        for Subscription { group, .. } in self.job.readers.values() {
            let has_members = || {
                let list = scout.consumer.fetch_group_list(Some(group), 2 * TICK);
                list.is_ok_and(|list| list.groups().iter().any(|it| !it.members().is_empty()))
            };
            while has_members() {
                let error = KafkaError::GroupActive(group.clone());
                if self.job.is_errand {
                    return Err(error);
                }
                self.watch.events.outage(&error);
                self.watch.check()?;
                thread::sleep(TICK / 2);
            }
        }
        Ok(())
    }

    /// Journals where every spout starts, and with that proves the fence.
    pub(super) fn recover(&mut self) -> Result<Recovery> {
        let reads = |id, topic: &str| {
            self.job.readers.get(&id).is_some_and(|reader| reader.topics.iter().any(|t| t == topic))
        };
        let recovery = self.contents.recovery(&self.job.plan, reads)?;
        let mut starts = super::Bookmarks::new();
        for (id, subscription) in self.job.readers.clone() {
            let found = self.starts(id, &subscription);
            starts.insert(id, found.map_err(|error| self.blame(id, error))?);
        }
        self.begin()?;
        self.commit(self.contents.clone(), starts)?;
        Ok(recovery)
    }

    /// A consumer of the spout's group, which never joins it.
    pub(super) fn reader(&mut self, id: ComponentId) -> Result<Aside<Member>> {
        let Subscription { kafka, group, .. } = &self.job.readers[&id];
        // Only so does a question about the group's offsets wait for those of a transaction that is ending.
        let kafka = overridden(kafka, [("isolation.level", "read_committed")]);
        let member = Aside::from(Member::new(&kafka, Some(group))?);
        self.groups.extend(member.consumer.group_metadata().map(|group| (id, group.into())));
        Ok(member)
    }

    fn starts(&mut self, id: ComponentId, subscription: &Subscription) -> Result<Offsets> {
        let (member, scout) = (self.reader(id)?, self.scout(&subscription.kafka)?);
        let (contents, name) = (&self.contents, &self.job.plan.component(id).name);
        let Job { readers, is_errand, .. } = &self.job;
        let is_retired = |group: &str| !is_errand && readers.values().all(|it| it.group != group);
        self.watch.persist(member.health(), |timeout| {
            let mut starts = resume(&member, subscription, contents, is_retired, timeout)?;
            if subscription.reset_out_of_range {
                rewind_those_past_the_end(&scout, &mut starts, name, timeout)?;
            }
            Ok(starts)
        })
    }

    fn blame(&self, spout: ComponentId, error: KafkaError) -> KafkaError {
        match error {
            KafkaError::Journal(_) => error,
            _ => error.within(&self.job.plan.component(spout).name),
        }
    }
}

/// The group's offsets, or else the journal's, or else the spout's `start`.
///
/// A renamed spout has a new group, and must not start again in a topic that its retired one has read.
fn resume(
    member: &Member,
    Subscription { topics, group, start, .. }: &Subscription,
    contents: &Contents,
    is_retired: impl Fn(&str) -> bool,
    timeout: Duration,
) -> Result<Offsets> {
    let mut places = member.places(topics, timeout)?;
    let journalled =
        places.iter().filter_map(|at| Some((at.clone(), contents.offset(group, &at.0, at.1)?)));
    let mut starts: Offsets = journalled.collect();
    starts.extend(member.committed(&places, timeout)?);
    places.retain(|place| !starts.contains_key(place));
    // Beside partitions that have an offset, one that has none is new, and starts at its beginning.
    let begun: BTreeSet<_> = starts.keys().map(|(topic, _)| topic.clone()).collect();
    let (new, unread): (Vec<_>, Vec<_>) = places.into_iter().partition(|at| begun.contains(&at.0));
    for (topic, _) in &unread {
        if let Some(former) = contents.readers_of(topic).find(|former| is_retired(former)) {
            let (topic, former, group) = (topic.clone(), former.clone(), group.clone());
            return Err(JournalError::Regrouped { topic, former, group }.into());
        }
    }
    starts.extend(member.earliest(&new, timeout)?);
    starts.extend(member.resolve(start, &unread, timeout)?);
    Ok(starts)
}

/// A spout cannot go back once it has begun, so this is not left for its first fetch to find.
fn rewind_those_past_the_end(
    scout: &Member,
    starts: &mut Offsets,
    spout: &str,
    timeout: Duration,
) -> Result<()> {
    let places: Vec<_> = starts.keys().cloned().collect();
    let (lows, highs) = (scout.earliest(&places, timeout)?, scout.latest(&places, timeout)?);
    for (place, offset) in starts.iter_mut().filter(|(place, offset)| **offset > highs[*place]) {
        let (partition, low, high) = (partition(place), lows[place], highs[place]);
        tracing::warn!(
            "{spout}: offset {offset} is past the end of {partition}, which is {high}; starting again from {low}"
        );
        *offset = low;
    }
    Ok(())
}
