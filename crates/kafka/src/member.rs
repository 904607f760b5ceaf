//! A consumer, and its membership of a group.
//!
//! librdkafka's callbacks only record what has happened. The group then waits for [`Member::assign`] or
//! [`Member::unassign`], however late they come. So the source can keep serving the client while the engine finishes
//! its records.

use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;
use std::time::{Duration, Instant};

use polybolt_config::Kafka;
use polybolt_connector::lock;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext, RebalanceProtocol};
use rdkafka::error::{KafkaError as ClientError, KafkaResult, RDKafkaErrorCode as Code};
use rdkafka::types::RDKafkaRespErr;
use rdkafka::{ClientContext, Offset, TopicPartitionList};

use crate::bookmarks::{Bookmark, Bookmarks, list_of};
use crate::error::{ClientFailure, KafkaError, Result};
use crate::health::{Health, code_of};
use crate::native::{ClientQueue, OAuthHandle};
use crate::oauth::{self, TokenRegistration};
use crate::offsets::{Offsets, TopicPartition, list, read_list};
use crate::{settings, wait};

/// An assignment or a revocation that the group waits for us to carry out.
#[derive(Debug)]
pub enum Rebalance {
    Assign(Vec<TopicPartition>),
    Revoke(Vec<TopicPartition>),
}

/// What the client's callbacks have recorded, and nobody has handled yet.
#[derive(Default)]
pub struct GroupEvents {
    pub rebalances: VecDeque<Rebalance>,
    /// What the periodic commits have made durable.
    pub committed: Offsets,
    pub commit_error: Option<Code>,
    /// Other errors; each kind once.
    pub errors: Vec<Code>,
    /// A record came by the client's own queue, so its partition is no longer attached to ours.
    pub stray_record: bool,
}

/// What a consumer's callbacks write to.
pub struct GroupContext {
    pub health: Health,
    group_events: Mutex<GroupEvents>,
    leaving: AtomicBool,
}

impl GroupContext {
    pub fn is_leaving(&self) -> bool {
        self.leaving.load(Ordering::Relaxed)
    }
}

impl ClientContext for GroupContext {
    fn log(&self, _: RDKafkaLogLevel, facility: &str, line: &str) {
        self.health.handle_log(facility, line);
    }

    fn error(&self, error: ClientError, reason: &str) {
        self.health.handle_error(&error, reason);
    }
}

impl ConsumerContext for GroupContext {
    fn rebalance(
        &self,
        consumer: &BaseConsumer<Self>,
        kind: RDKafkaRespErr,
        list: &mut TopicPartitionList,
    ) {
        let entries = list.elements();
        let partitions = entries.iter().map(|entry| (entry.topic().to_owned(), entry.partition()));
        let rebalance = match kind {
            RDKafkaRespErr::RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS => {
                Rebalance::Assign(partitions.collect())
            }
            _ => Rebalance::Revoke(partitions.collect()),
        };
        if self.is_leaving() {
            answer_while_leaving(consumer, &rebalance);
        } else {
            lock(&self.group_events).rebalances.push_back(rebalance);
        }
    }

    fn commit_callback(&self, result: KafkaResult<()>, offsets: &TopicPartitionList) {
        let mut group_events = lock(&self.group_events);
        match result.and_then(|()| read_list(offsets)) {
            Ok(offsets) => group_events.committed.extend(offsets),
            Err(error) => group_events.commit_error = Some(code_of(&error)),
        }
    }
}

/// A consumer. One that never subscribes serves as an admin client.
pub struct Member {
    _tokens: Option<TokenRegistration>,
    main: ClientQueue,
    pub consumer: Arc<BaseConsumer<GroupContext>>,
    pub group: String,
    /// The broker that last gave the ids of topics.
    pub(super) describer: Mutex<Option<i32>>,
}

impl Member {
    /// With no group it can only ask about topics.
    pub fn new(kafka: &Kafka, group: Option<&str>) -> Result<Self> {
        let context = GroupContext {
            health: Health::new(&kafka.brokers),
            group_events: Mutex::default(),
            leaving: AtomicBool::new(false),
        };
        let consumer = settings::consumer(kafka, group).create_with_context(context);
        let consumer: Arc<BaseConsumer<GroupContext>> =
            Arc::new(consumer.map_err(settings::creation_error)?);
        let oauth_handle = OAuthHandle::new(&consumer, Consumer::client);
        let _tokens = oauth::register(kafka, &consumer.context().health, oauth_handle)?;
        let group = group.unwrap_or_default().to_owned();
        Ok(Self {
            _tokens,
            main: ClientQueue::of_consumer(&consumer),
            consumer,
            group,
            describer: Mutex::default(),
        })
    }

    pub(super) fn health(&self) -> &Health {
        &self.consumer.context().health
    }

    pub(super) fn group_events(&self) -> MutexGuard<'_, GroupEvents> {
        lock(&self.consumer.context().group_events)
    }

    pub(super) fn wake_this_thread(&mut self) {
        self.main.wake_this_thread();
    }

    /// Runs the client's callbacks. It also shows the group that this member is alive.
    pub(super) fn serve(&self) {
        loop {
            match self.consumer.poll(Duration::ZERO) {
                Some(Ok(_)) => self.group_events().stray_record = true,
                Some(Err(error)) => {
                    let (code, mut group_events) = (code_of(&error), self.group_events());
                    if !group_events.errors.contains(&code) {
                        group_events.errors.push(code);
                    }
                }
                None => {}
            }
            if self.main.is_empty() {
                return;
            }
        }
    }

    /// Serves the client first, so that the error can name the latest cause.
    pub(super) fn explain(&self, action: &str, code: Code) -> KafkaError {
        self.serve();
        self.health().explain(action, code)
    }

    /// Whether any broker answers.
    pub(super) fn reach(&self, timeout: Duration) -> Result<()> {
        let consumer = self.consumer.clone();
        let fetch = move || consumer.fetch_metadata(None, timeout).map_err(|error| code_of(&error));
        let answer = wait::for_call(self.health(), timeout, || self.serve(), fetch);
        self.serve();
        answer.map_err(|code| self.explain("list the topics", code))?;
        Ok(())
    }

    pub(super) fn subscribe(&self, topics: &[String]) -> Result<()> {
        let topics: Vec<_> = topics.iter().map(String::as_str).collect();
        self.consumer.subscribe(&topics).map_err(call_failed)
    }

    pub(super) fn assign(
        &self,
        starts: &BTreeMap<TopicPartition, impl Into<Bookmark> + Clone>,
    ) -> Result<()> {
        assign(&self.consumer, &list_of(starts)).map_err(call_failed)
    }

    pub(super) fn unassign(&self, partitions: &[TopicPartition]) -> Result<()> {
        unassign(&self.consumer, partitions).map_err(call_failed)
    }

    /// Whether the group waits for this member to carry out a rebalance.
    pub(super) fn has_rebalance(&self) -> bool {
        !self.group_events().rebalances.is_empty()
    }

    /// Whether the partitions may have another owner already.
    pub(super) fn is_assignment_lost(&self) -> bool {
        self.consumer.assignment_lost()
    }

    /// Stores offsets for the next periodic commit.
    pub(super) fn store(&self, offsets: &Bookmarks) {
        if let Err(error) = self.consumer.store_offsets(&list_of(offsets)) {
            self.group_events().commit_error = Some(code_of(&error));
        }
    }

    /// Takes back what is stored for these partitions and not committed yet.
    pub(super) fn forget_stored(&self, partitions: &[TopicPartition]) {
        let nothing = list(partitions.iter().map(|tp| (tp, Offset::Invalid)));
        // It fails only for partitions that the client does not know, which have nothing stored.
        let _ = self.consumer.store_offsets(&nothing);
    }

    /// Commits once, and waits for the answer.
    pub(super) fn commit(&self, offsets: &Bookmarks, timeout: Duration) -> Result<()> {
        if offsets.is_empty() {
            return Ok(());
        }
        let (answers, deadline) = (ClientQueue::new(&self.consumer), Instant::now() + timeout);
        let committed = answers.begin_commit(&list_of(offsets)).and_then(|()| {
            while !wait::is_over(deadline) {
                if let Some(answer) = answers.await_commit(wait::STEP) {
                    return answer;
                }
                self.serve();
            }
            Err(Code::OperationTimedOut)
        });
        committed.map_err(|code| self.explain(&self.commit_action(), code))
    }

    /// How an error names the action of committing.
    pub(super) fn commit_action(&self) -> String {
        format!("commit the offsets of the group {}", self.group)
    }

    /// Leaves the group, so that it need not wait for this member's session to time out.
    pub(super) fn leave(&self, timeout: Duration) {
        let deadline = Instant::now() + timeout;
        self.stop_deferring();
        if self.consumer.close_queue().is_ok() {
            while !self.consumer.closed() && Instant::now() < deadline {
                self.serve();
                thread::park_timeout(Duration::from_millis(1));
            }
        }
    }

    fn stop_deferring(&self) {
        self.consumer.context().leaving.store(true, Ordering::Relaxed);
        let rebalances = std::mem::take(&mut self.group_events().rebalances);
        for rebalance in &rebalances {
            answer_while_leaving(&self.consumer, rebalance);
        }
    }
}

impl Drop for Member {
    /// The consumer closes when dropped, which it cannot while the group waits for an answer.
    fn drop(&mut self) {
        self.stop_deferring();
    }
}

fn call_failed(error: ClientError) -> KafkaError {
    ClientFailure::Call(error).into()
}

/// Whether a commit was refused because the group is changing, or has moved on without this member.
pub fn is_membership_error(code: Code) -> bool {
    matches!(
        code,
        Code::RebalanceInProgress
            | Code::IllegalGeneration
            | Code::UnknownMemberId
            | Code::StaleMemberEpoch
            | Code::FencedMemberEpoch
            | Code::AssignmentLost
    )
}

/// Carries out a rebalance for a member that is leaving, and so reads nothing.
fn answer_while_leaving(consumer: &BaseConsumer<GroupContext>, rebalance: &Rebalance) {
    let answered = match rebalance {
        Rebalance::Assign(partitions) => {
            assign(consumer, &list(partitions.iter().map(|tp| (tp, Offset::End))))
        }
        Rebalance::Revoke(partitions) => unassign(consumer, partitions),
    };
    if let Err(error) = answered {
        tracing::debug!("while leaving the group: {error}");
    }
}

fn assign(consumer: &BaseConsumer<GroupContext>, starts: &TopicPartitionList) -> KafkaResult<()> {
    match consumer.rebalance_protocol() {
        RebalanceProtocol::Cooperative => consumer.incremental_assign(starts),
        RebalanceProtocol::Eager | RebalanceProtocol::None => consumer.assign(starts),
    }
}

fn unassign(
    consumer: &BaseConsumer<GroupContext>,
    partitions: &[TopicPartition],
) -> KafkaResult<()> {
    match consumer.rebalance_protocol() {
        RebalanceProtocol::Cooperative => {
            consumer.incremental_unassign(&list(partitions.iter().map(|tp| (tp, Offset::Invalid))))
        }
        RebalanceProtocol::Eager | RebalanceProtocol::None => consumer.unassign(),
    }
}
