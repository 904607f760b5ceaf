//! A consumer, and its dealings with its group.
//!
//! librdkafka's callbacks only take notes here. The group waits for [`Member::assign`] or [`Member::unassign`]
//! whenever they come, so the source can go on serving the client while the engine finishes its records.

use std::collections::VecDeque;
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

use crate::error::{KafkaError, Result};
use crate::health::{Health, code_of};
use crate::native::{Login, Queue};
use crate::oauth::{self, Supply};
use crate::offsets::{Offsets, Place, list, list_of, read_list};
use crate::settings;

const WAIT_STEP: Duration = Duration::from_millis(50);

/// A change that the group waits for us to make.
#[derive(Debug)]
pub enum Change {
    Assign(Vec<Place>),
    Revoke(Vec<Place>),
}

/// What serving the client has brought.
#[derive(Default)]
pub struct Notes {
    pub changes: VecDeque<Change>,
    /// What the periodic commits have made durable.
    pub committed: Offsets,
    pub commit_error: Option<Code>,
    /// Other errors; each kind once.
    pub errors: Vec<Code>,
    /// A record came by the client's own queue, so its partition is no longer attached to ours.
    pub stray_record: bool,
}

pub struct GroupContext {
    pub health: Health,
    notes: Mutex<Notes>,
    leaving: AtomicBool,
}

impl GroupContext {
    pub fn is_leaving(&self) -> bool {
        self.leaving.load(Ordering::Relaxed)
    }
}

impl ClientContext for GroupContext {
    fn log(&self, _: RDKafkaLogLevel, facility: &str, line: &str) {
        self.health.hear_log(facility, line);
    }

    fn error(&self, error: ClientError, reason: &str) {
        self.health.hear_error(&error, reason);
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
        let places = entries.iter().map(|entry| (entry.topic().to_owned(), entry.partition()));
        let change = match kind {
            RDKafkaRespErr::RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS => {
                Change::Assign(places.collect())
            }
            _ => Change::Revoke(places.collect()),
        };
        if self.is_leaving() {
            comply(consumer, &change);
        } else {
            lock(&self.notes).changes.push_back(change);
        }
    }

    fn commit_callback(&self, result: KafkaResult<()>, offsets: &TopicPartitionList) {
        let mut notes = lock(&self.notes);
        match result.and_then(|()| read_list(offsets)) {
            Ok(offsets) => notes.committed.extend(offsets),
            Err(error) => notes.commit_error = Some(code_of(&error)),
        }
    }
}

pub struct Member {
    _tokens: Option<Supply>,
    main: Queue,
    pub consumer: Arc<BaseConsumer<GroupContext>>,
    pub group: String,
}

impl Member {
    /// With no group it can only ask about topics.
    pub fn new(kafka: &Kafka, group: Option<&str>) -> Result<Self> {
        let context = GroupContext {
            health: Health::new(&kafka.brokers),
            notes: Mutex::default(),
            leaving: AtomicBool::new(false),
        };
        let consumer = settings::consumer(kafka, group).create_with_context(context);
        let consumer: Arc<BaseConsumer<GroupContext>> =
            Arc::new(consumer.map_err(|error| settings::refusal(error))?);
        let login = Login::new(&consumer, Consumer::client);
        let _tokens = oauth::supply(kafka, &consumer.context().health, login)?;
        let group = group.unwrap_or_default().to_owned();
        Ok(Self { _tokens, main: Queue::of_consumer(&consumer), consumer, group })
    }

    pub(super) fn health(&self) -> &Health {
        &self.consumer.context().health
    }

    pub(super) fn notes(&self) -> MutexGuard<'_, Notes> {
        lock(&self.consumer.context().notes)
    }

    pub(super) fn wake_this_thread(&mut self) {
        self.main.wake_this_thread();
    }

    /// Runs the client's callbacks. It also shows the group that this member is alive.
    pub(super) fn serve(&self) {
        loop {
            match self.consumer.poll(Duration::ZERO) {
                Some(Ok(_)) => self.notes().stray_record = true,
                Some(Err(error)) => {
                    let (code, mut notes) = (code_of(&error), self.notes());
                    if !notes.errors.contains(&code) {
                        notes.errors.push(code);
                    }
                }
                None => {}
            }
            if self.main.is_empty() {
                return;
            }
        }
    }

    pub(super) fn explain(&self, action: &str, code: Code) -> KafkaError {
        self.serve();
        self.health().explain(action, code)
    }

    /// Whether any broker answers.
    pub(super) fn reach(&self, timeout: Duration) -> Result<()> {
        let answer = self.consumer.fetch_metadata(None, timeout);
        self.serve();
        answer.map(drop).map_err(|error| self.explain("list the topics", code_of(&error)))
    }

    pub(super) fn subscribe(&self, topics: &[String]) -> Result<()> {
        let topics: Vec<_> = topics.iter().map(String::as_str).collect();
        self.consumer.subscribe(&topics).map_err(|error| self.dead(&error))
    }

    pub(super) fn assign(&self, starts: &Offsets) -> Result<()> {
        assign(&self.consumer, &list_of(starts)).map_err(|error| self.dead(&error))
    }

    pub(super) fn unassign(&self, places: &[Place]) -> Result<()> {
        unassign(&self.consumer, places).map_err(|error| self.dead(&error))
    }

    fn dead(&self, error: &ClientError) -> KafkaError {
        KafkaError::ClientDead(error.to_string())
    }

    /// Whether the partitions may have another owner already.
    pub(super) fn has_lost_its_place(&self) -> bool {
        self.consumer.assignment_lost()
    }

    /// Leaves offsets for the next periodic commit.
    pub(super) fn store(&self, offsets: &Offsets) {
        if let Err(error) = self.consumer.store_offsets(&list_of(offsets)) {
            self.notes().commit_error = Some(code_of(&error));
        }
    }

    /// Commits once, and waits for the answer.
    pub(super) fn commit(&self, offsets: &Offsets, timeout: Duration) -> Result<()> {
        if offsets.is_empty() {
            return Ok(());
        }
        let (answers, deadline) = (Queue::new(&self.consumer), Instant::now() + timeout);
        let committed = answers.begin_commit(&list_of(offsets)).and_then(|()| {
            while Instant::now() < deadline {
                if let Some(answer) = answers.await_commit(WAIT_STEP) {
                    return answer;
                }
                self.serve();
            }
            Err(Code::OperationTimedOut)
        });
        committed.map_err(|code| self.explain(&self.committing(), code))
    }

    pub(super) fn committing(&self) -> String {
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
        let changes = std::mem::take(&mut self.notes().changes);
        changes.iter().for_each(|change| comply(&self.consumer, change));
    }
}

impl Drop for Member {
    /// The consumer closes when dropped, which it cannot while the group waits for an answer.
    fn drop(&mut self) {
        self.stop_deferring();
    }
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

/// Answers the group for a member that is leaving, and so reads nothing.
fn comply(consumer: &BaseConsumer<GroupContext>, change: &Change) {
    let answered = match change {
        Change::Assign(places) => {
            assign(consumer, &list(places.iter().map(|place| (place, Offset::End))))
        }
        Change::Revoke(places) => unassign(consumer, places),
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

fn unassign(consumer: &BaseConsumer<GroupContext>, places: &[Place]) -> KafkaResult<()> {
    match consumer.rebalance_protocol() {
        RebalanceProtocol::Cooperative => consumer
            .incremental_unassign(&list(places.iter().map(|place| (place, Offset::Invalid)))),
        RebalanceProtocol::Eager | RebalanceProtocol::None => consumer.unassign(),
    }
}
