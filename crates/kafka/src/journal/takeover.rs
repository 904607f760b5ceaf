//! What a takeover asks of Kafka: checking the topics, fencing, reading the journal, and finding each spout's offsets.

use std::ops::ControlFlow;
use std::time::Duration;

use polybolt_config::{Kafka, Subscription, Topic};
use polybolt_connector::{Backoff, retry};
use polybolt_core::ComponentId;
use rdkafka::consumer::Consumer;

use super::contents::Contents;
use super::limits::Limits;
use super::producer::TransactionalProducer;
use super::sinks::TopicLookup;
use super::{Journal, JournalSpec, OffsetsBySpout, Purpose, topic};
use crate::background_close::CloseInBackground;
use crate::election::ElectionGroup;
use crate::error::{InternalTopic, JournalError, KafkaError, Result, StateError};
use crate::member::Member;
use crate::offsets::{Offsets, TopicPartition};
use crate::retry::{TopicWait, Waiter};
use crate::settings::{self, overridden};
use crate::starts::Starts;
use crate::survey::Survey;
use crate::{fingerprint, groups};

const EMPTY_GROUP_BACKOFF: Backoff =
    Backoff::new(Duration::from_millis(600), Duration::from_millis(600));

impl Journal {
    /// Checks for anything that would stop this host from leading, so that a standby fails now and not when it is
    /// needed.
    pub(super) fn prepare(&mut self) -> Result<()> {
        let Some(kafka) = self.spec.cluster() else { return self.open_state(None) };
        let (admin, client) = (self.admin(&kafka)?, Limits::of_client(&kafka));
        for index in 0..self.spec.sinks.len() {
            let prepared = self.prepare_sink(index, &kafka, &admin, &client);
            prepared.map_err(|error| error.within(self.spec.sinks[index].name()))?;
        }
        let Some(topic) = self.spec.topic.clone() else { return self.open_state(None) };
        let (limits, mut stored) = self.control.retry_request(admin.health(), |timeout| {
            topic::ensure(&admin, InternalTopic::Journal, &topic.name, false, timeout)?;
            let read = super::inspect::read(&admin, &topic, &client, timeout);
            read.map_err(|error| admin.not_known_yet(error))
        })?;
        self.limits = limits;
        if let Some(contents) = &mut stored {
            contents.check_shards(&self.spec.plan)?;
            self.check_runnable(contents)?;
        }
        self.open_state(stored.as_ref())?;
        let group = topic::standby_group(&topic);
        let Topic { kafka, name: topic } = topic;
        let kafka = fingerprint::with_fingerprint(&kafka, self.spec.fingerprint);
        let topics = vec![topic];
        self.control.enter_election(ElectionGroup { kafka, group, topics, topics_exist: true })
    }

    /// The commands that edit a journal are the way out of what this refuses.
    fn check_runnable(&self, contents: &Contents) -> Result<()> {
        if self.spec.purpose.is_command() {
            return Ok(());
        }
        contents.check_runnable(&self.spec.plan, self.spec.flushes)
    }

    fn prepare_sink(
        &mut self,
        index: usize,
        kafka: &Kafka,
        admin: &Member,
        client: &Limits,
    ) -> Result<()> {
        match self.spec.sinks[index].sink.topic.own_name() {
            Some(_) if self.spec.local => {}
            Some(topic) => {
                let limits = |timeout| client.of_topic(admin, topic, timeout);
                self.spec.sinks[index].limits =
                    self.control.retry_request(admin.health(), limits)?;
            }
            None => {
                let state = self.spec.state.iter().flat_map(|state| &state.topic);
                let own = self.spec.topic.iter().chain(state);
                let reserved = own.map(|topic| topic.name.clone()).collect();
                let (admin, is_local) = (self.admin(kafka)?, self.spec.local);
                self.spec.sinks[index].lookup = Some(TopicLookup { admin, reserved, is_local });
            }
        }
        self.spec.sinks[index].sink.prepare(&mut self.control)
    }

    /// An admin client that sees each log's true end, past any open transaction.
    pub(super) fn admin(&self, kafka: &Kafka) -> Result<CloseInBackground<Member>> {
        let settings =
            [("isolation.level", "read_uncommitted"), ("allow.auto.create.topics", "false")];
        Member::new(&overridden(kafka, settings), None).map(CloseInBackground::from)
    }

    /// The journal that the last host has left, if there is one.
    pub(super) fn read(&mut self) -> Result<Option<Contents>> {
        let Some(topic) = self.spec.topic.clone() else { return Ok(None) };
        let admin = self.admin(&topic.kafka)?;
        let stored = self.control.retry_request(admin.health(), |timeout| {
            let ends = admin.latest(&[(topic.name.clone(), 0)], timeout)?;
            topic::read(&topic, ends.into_values().next(), timeout)
        })?;
        if stored.is_none() {
            self.await_empty_groups(&admin)?;
        }
        Ok(stored)
    }

    /// Makes a new producer, if anything is written to Kafka.
    pub(super) fn connect(&mut self) -> Result<()> {
        let Some(kafka) = self.spec.cluster() else { return Ok(()) };
        // The broker's limit is on a whole batch of records.
        let limits = self.spec.sinks.iter().map(|sink| &sink.limits).chain([&self.limits]);
        let state = self.state.as_ref().and_then(|state| state.topic());
        let limits = limits.chain(state.map(|state| &state.limits));
        let batch_bytes = settings::batch_bytes(&kafka);
        let batch_bytes = limits.fold(batch_bytes, |least, limits| least.min(limits.bytes)).max(1);
        let (id, size) = (&self.transactional_id, batch_bytes.to_string());
        // The producer must hear of every request that it gives up, and only this log tells of them all.
        let debug =
            kafka.properties.get("debug").map_or("broker".to_owned(), |it| format!("{it},broker"));
        let kafka = overridden(
            &kafka,
            [
                ("transactional.id", &**id),
                ("debug", &debug),
                ("socket.max.fails", "1"),
                ("enable.idempotence", "true"),
                ("batch.size", &size),
                ("delivery.report.only.error", "true"),
            ],
        );
        let mut producer =
            TransactionalProducer::new(&Topic { kafka, name: self.spec.first_topic() })?;
        // The client looks each topic up now, so that a slow answer does not use up a transaction's time.
        let written = self.spec.sinks.iter().map(|it| &it.sink.topic);
        for topic in written.chain(state.map(|it| &it.topic)).filter_map(Topic::own_name) {
            producer.writer(topic)?;
        }
        self.producer.insert(producer.into()).fence(&mut self.control)
    }

    /// Takes a new epoch within a term. That would also fence a host that has taken over meanwhile, so the journal
    /// must still be as this host left it.
    pub(super) fn reconnect(&mut self) -> Result<()> {
        self.connect()?;
        if self.spec.topic.is_none() {
            return Ok(());
        }
        let stored = self.read()?.map(|contents| contents.encode()).transpose()?;
        if stored != Some(self.tenure.contents().encode()?) {
            return Err(JournalError::Overtaken.into());
        }
        Ok(())
    }

    /// Waits for the spouts' groups to be empty.
    ///
    /// Nothing fences a host that was started before `exactly_once` was turned on, and it would overwrite the offsets.
    fn await_empty_groups(&mut self, admin: &Member) -> Result<()> {
        for Subscription { kafka, group, .. } in self.spec.readers.values() {
            retry(EMPTY_GROUP_BACKOFF, || {
                let request = |timeout| groups::members(kafka, group, timeout);
                match self.control.await_answer(TopicWait::default(), admin.health(), request) {
                    Ok(members) if !members.is_empty() => {}
                    answer => return ControlFlow::Break(answer.map(drop)),
                }
                let error = KafkaError::GroupActive(group.clone());
                if self.spec.purpose != Purpose::Run {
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

    pub(super) fn find_starts(&mut self) -> Result<OffsetsBySpout> {
        self.check_runnable(self.tenure.contents())?;
        if let (Purpose::Redrive, [(join, _), ..]) = (self.spec.purpose, &self.new_tables()[..]) {
            return Err(StateError::TableUnread((*join).to_owned()).into());
        }
        self.restore_state()?;
        let mut starts = OffsetsBySpout::new();
        if self.spec.purpose == Purpose::Edit {
            return Ok(starts);
        }
        for (id, subscription) in self.spec.readers.clone() {
            let found = self.starts(id, &subscription);
            starts.insert(id, found.map_err(|error| self.within_spout(id, error))?);
        }
        Ok(starts)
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

    /// A spout cannot go back once it has begun, so its offsets are checked here and not at its first fetch.
    fn starts(&mut self, id: ComponentId, subscription: &Subscription) -> Result<Offsets> {
        let member = self.reader(id)?;
        let (contents, name) = (self.tenure.contents(), &self.spec.plan.component(id).name);
        let JournalSpec { readers, purpose, .. } = &self.spec;
        let Subscription { kafka, group, .. } = subscription;
        let is_retired =
            |group: &str| *purpose == Purpose::Run && readers.values().all(|it| it.group != group);
        let (found, survey) = self.control.retry_request(member.health(), |timeout| {
            contents.lineage(group).check_replay(
                &member,
                kafka,
                &contents.ranges(name),
                timeout,
            )?;
            let found = resume(&member, subscription, contents, is_retired, timeout)?;
            let wanted = found.resumed.clone().into_iter().chain(found.placed.clone()).collect();
            let survey = Survey::take(&member, kafka, &found.partitions, &wanted, timeout)?;
            Ok((found, survey))
        })?;
        let starts = survey.starts(subscription)?;
        let is_past_oldest = |tp| starts.get(tp).map(|start| &start.offset) > survey.lows.get(tp);
        if let Some((join, _)) = self.new_tables().into_iter().find(|table| table.1 == id)
            && found.resumed.keys().any(is_past_oldest)
        {
            return Err(
                StateError::TableBegun { join: join.to_owned(), spout: name.clone() }.into()
            );
        }
        found.report(name, group);
        survey.report(name, |_| true);
        self.admins.insert(id, member);
        Ok(self.begin_term(id, &starts))
    }

    fn within_spout(&self, spout: ComponentId, error: KafkaError) -> KafkaError {
        match error {
            KafkaError::Journal(_) | KafkaError::State(_) => error,
            // The journal's errors are logged under the first spout's name.
            _ if self.spec.readers.len() == 1 => error,
            _ => error.within(&self.spec.plan.component(spout).name),
        }
    }
}

/// The group's offsets, or else the journal's, or else the spout's `start`.
///
/// A renamed spout has a new group, and must not start again in a topic that its retired one has read.
fn resume(
    member: &Member,
    subscription: &Subscription,
    contents: &Contents,
    is_retired: impl Fn(&str) -> bool,
    timeout: Duration,
) -> Result<Starts> {
    let Subscription { topics, group, .. } = subscription;
    let lineage = contents.lineage(group);
    let remembered =
        |tp: &TopicPartition| Some(lineage.bookmark(tp, contents.offset(group, &tp.0, tp.1)?));
    let starts = Starts::find(member, subscription, remembered, timeout)?;
    for topic in topics.iter().filter(|topic| !starts.has_begun(topic)) {
        if let Some(former) = contents.readers_of(topic).find(|former| is_retired(former)) {
            let (topic, former, group) = (topic.clone(), former.clone(), group.clone());
            return Err(JournalError::GroupChanged { topic, former, group }.into());
        }
    }
    Ok(starts)
}
