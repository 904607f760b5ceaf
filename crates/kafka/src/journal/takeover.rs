//! Becoming the active host: checking the topics, winning the election, fencing, and finding each spout's offsets.

use std::collections::BTreeSet;
use std::ops::ControlFlow;
use std::thread;
use std::time::Duration;

use polybolt_config::{Kafka, Subscription, Topic};
use polybolt_connector::{Backoff, retry};
use polybolt_core::{ComponentId, Recovery};
use rdkafka::consumer::Consumer;

use super::contents::Contents;
use super::limits::Limits;
use super::producer::TransactionalProducer;
use super::{Journal, JournalSpec, TICK, topic};
use crate::background_close::CloseInBackground;
use crate::election::{Election, ElectionGroup, ElectionState};
use crate::error::{JournalError, KafkaError, Result};
use crate::fingerprint;
use crate::member::Member;
use crate::offsets::{Offsets, to_partition};
use crate::settings::{number, overridden};

/// librdkafka's `batch.size`.
const BATCH_BYTES: u64 = 1_000_000;
const EMPTY_GROUP_BACKOFF: Backoff =
    Backoff::new(Duration::from_millis(600), Duration::from_millis(600));

impl Journal {
    /// Checks for anything that would stop this host from leading, so that a standby fails now and not when it is
    /// needed.
    pub(super) fn prepare(&mut self) -> Result<()> {
        let Some(kafka) = self.spec.cluster() else { return Ok(()) };
        let (admin, client) = (self.admin(&kafka)?, Limits::of_client(&kafka));
        for index in 0..self.spec.sinks.len() {
            let prepared = self.prepare_sink(index, &kafka, &admin, &client);
            prepared.map_err(|error| error.within(self.spec.sinks[index].name()))?;
        }
        let Some(topic) = self.spec.topic.clone() else { return Ok(()) };
        let plan = &self.spec.plan;
        self.control.retry_request(admin.health(), |timeout| {
            topic::ensure(&admin, &topic.name, false, timeout)
        })?;
        self.limits = self.control.retry_request(admin.health(), |timeout| {
            super::inspect::validate(&admin, &topic, &client, plan, timeout)
        })?;
        let group = topic::standby_group(&topic);
        let Topic { kafka, name: topic } = topic;
        let kafka = fingerprint::with_fingerprint(&kafka, self.spec.fingerprint);
        let topics = vec![topic];
        let election_group = ElectionGroup { kafka, group: group.clone(), topics };
        self.control.election =
            Some((Election::enter(election_group, self.control.events.clone())?, group));
        Ok(())
    }

    fn prepare_sink(
        &mut self,
        index: usize,
        kafka: &Kafka,
        admin: &Member,
        client: &Limits,
    ) -> Result<()> {
        match self.spec.sinks[index].topic.own_name() {
            _ if self.spec.local => {}
            Some(topic) => {
                let limits = |timeout| client.of_topic(admin, topic, timeout);
                self.spec.sinks[index].limits =
                    self.control.retry_request(admin.health(), limits)?;
            }
            None => {
                let journal = self.spec.topic.as_ref().map(|topic| topic.name.clone());
                self.spec.sinks[index].admin = Some((self.admin(kafka)?, journal));
            }
        }
        self.spec.sinks[index].prepare(&mut self.control)
    }

    /// An admin client that sees each log's true end, past any open transaction.
    fn admin(&self, kafka: &Kafka) -> Result<CloseInBackground<Member>> {
        let settings =
            [("isolation.level", "read_uncommitted"), ("allow.auto.create.topics", "false")];
        Member::new(&overridden(kafka, settings), None).map(CloseInBackground::from)
    }

    pub(super) fn await_leadership(&mut self) -> Result<()> {
        loop {
            self.handle_while_idle()?;
            self.control.check()?;
            let Some((election, _)) = &self.control.election else { return Ok(()) };
            match election.leader_state() {
                ElectionState::Leading(term) if !self.awaits_confirmation => {
                    self.control.term = Some(term);
                    return Ok(());
                }
                ElectionState::Standby if self.spec.is_one_off => {
                    return Err(JournalError::AnotherLeads.into());
                }
                ElectionState::Standby if !self.has_logged_standby => {
                    self.has_logged_standby = true;
                    tracing::info!("another host is active: standing by");
                }
                _ => thread::park_timeout(TICK),
            }
        }
    }

    /// Fences every earlier host, and only then reads the journal that the last one has left.
    pub(super) fn fence_and_read(&mut self) -> Result<()> {
        self.connect()?;
        if let Some(topic) = self.spec.topic.clone() {
            let admin = self.admin(&topic.kafka)?;
            let stored = self.control.retry_request(admin.health(), |timeout| {
                let ends = admin.latest(&[(topic.name.clone(), 0)], timeout)?;
                topic::read(&topic, ends.into_values().next(), timeout)
            })?;
            if stored.is_none() {
                self.await_empty_groups(&admin)?;
            }
            self.contents = stored.unwrap_or_else(Contents::new);
        }
        Ok(self.contents.check_shards(&self.spec.plan)?)
    }

    /// Makes a new producer, if anything is written to Kafka.
    pub(super) fn connect(&mut self) -> Result<()> {
        let Some(kafka) = self.spec.cluster() else { return Ok(()) };
        // The broker's limit is on a whole batch of records.
        let limits = self.spec.sinks.iter().map(|sink| &sink.limits).chain([&self.limits]);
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
        let producer = TransactionalProducer::new(&Topic { kafka, name: self.spec.first_topic() })?;
        self.producer.insert(producer.into()).fence(&mut self.control)
    }

    /// Waits for the spouts' groups to be empty.
    ///
    /// Nothing fences a host that was started before `exactly_once` was turned on, and it would overwrite the offsets.
    fn await_empty_groups(&mut self, admin: &Member) -> Result<()> {
        for Subscription { group, .. } in self.spec.readers.values() {
            let has_members = || {
                let list = admin.consumer.fetch_group_list(Some(group), 2 * TICK);
                list.is_ok_and(|list| list.groups().iter().any(|it| !it.members().is_empty()))
            };
            retry(EMPTY_GROUP_BACKOFF, || {
                if !has_members() {
                    return ControlFlow::Break(Ok(()));
                }
                let error = KafkaError::GroupActive(group.clone());
                if self.spec.is_one_off {
                    return ControlFlow::Break(Err(error));
                }
                self.control.events.outage(&error);
                match self.control.check() {
                    Ok(()) => ControlFlow::Continue(()),
                    Err(error) => ControlFlow::Break(Err(error)),
                }
            })?;
        }
        Ok(())
    }

    /// Commits each spout's start offsets to the journal. That commit also proves that this host has not been fenced.
    pub(super) fn recover(&mut self) -> Result<Recovery> {
        let reads = |id, topic: &str| {
            self.spec
                .readers
                .get(&id)
                .is_some_and(|reader| reader.topics.iter().any(|t| t == topic))
        };
        let recovery = self.contents.recovery(&self.spec.plan, self.spec.topic.is_some(), reads)?;
        let mut starts = super::OffsetsBySpout::new();
        for (id, subscription) in self.spec.readers.clone() {
            let found = self.starts(id, &subscription);
            starts.insert(id, found.map_err(|error| self.within_spout(id, error))?);
        }
        self.begin()?;
        self.commit(self.contents.clone(), starts)?;
        Ok(recovery)
    }

    /// A consumer of the spout's group, which never joins it.
    pub(super) fn reader(&mut self, id: ComponentId) -> Result<CloseInBackground<Member>> {
        let Subscription { kafka, group, .. } = &self.spec.readers[&id];
        // Only under `read_committed` does a request for the group's offsets wait for a transaction that is ending.
        let kafka = overridden(kafka, [("isolation.level", "read_committed")]);
        let member = CloseInBackground::from(Member::new(&kafka, Some(group))?);
        self.groups.extend(member.consumer.group_metadata().map(|group| (id, group.into())));
        Ok(member)
    }

    fn starts(&mut self, id: ComponentId, subscription: &Subscription) -> Result<Offsets> {
        let (member, admin) = (self.reader(id)?, self.admin(&subscription.kafka)?);
        let (contents, name) = (&self.contents, &self.spec.plan.component(id).name);
        let JournalSpec { readers, is_one_off, .. } = &self.spec;
        let is_retired = |group: &str| !is_one_off && readers.values().all(|it| it.group != group);
        self.control.retry_request(member.health(), |timeout| {
            let mut starts = resume(&member, subscription, contents, is_retired, timeout)?;
            if subscription.reset_out_of_range {
                rewind_those_past_the_end(&admin, &mut starts, name, timeout)?;
            }
            Ok(starts)
        })
    }

    fn within_spout(&self, spout: ComponentId, error: KafkaError) -> KafkaError {
        match error {
            KafkaError::Journal(_) => error,
            _ => error.within(&self.spec.plan.component(spout).name),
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
    let mut partitions = member.partitions(topics, timeout)?;
    let journalled =
        partitions.iter().filter_map(|tp| Some((tp.clone(), contents.offset(group, &tp.0, tp.1)?)));
    let mut starts: Offsets = journalled.collect();
    starts.extend(member.committed(&partitions, timeout)?);
    partitions.retain(|tp| !starts.contains_key(tp));
    // If other partitions of a topic have an offset, one that has none is new. It starts at its beginning.
    let begun: BTreeSet<_> = starts.keys().map(|(topic, _)| topic.clone()).collect();
    let (new, unread): (Vec<_>, Vec<_>) =
        partitions.into_iter().partition(|tp| begun.contains(&tp.0));
    for (topic, _) in &unread {
        if let Some(former) = contents.readers_of(topic).find(|former| is_retired(former)) {
            let (topic, former, group) = (topic.clone(), former.clone(), group.clone());
            return Err(JournalError::GroupChanged { topic, former, group }.into());
        }
    }
    starts.extend(member.earliest(&new, timeout)?);
    starts.extend(member.resolve(start, &unread, timeout)?);
    Ok(starts)
}

/// Moves offsets that are past their partition's end to its beginning.
///
/// A spout cannot go back once it has begun, so this cannot wait for its first fetch.
fn rewind_those_past_the_end(
    admin: &Member,
    starts: &mut Offsets,
    spout: &str,
    timeout: Duration,
) -> Result<()> {
    let partitions: Vec<_> = starts.keys().cloned().collect();
    let (lows, highs) =
        (admin.earliest(&partitions, timeout)?, admin.latest(&partitions, timeout)?);
    for (tp, offset) in starts.iter_mut().filter(|(tp, offset)| **offset > highs[*tp]) {
        let (partition, low, high) = (to_partition(tp), lows[tp], highs[tp]);
        tracing::warn!(
            "{spout}: offset {offset} is past the end of {partition}, which is {high}; starting again from {low}"
        );
        *offset = low;
    }
    Ok(())
}
