//! Reads the state topic into a local copy.

use std::sync::Arc;
use std::time::{Duration, Instant};

use polybolt_config::Topic;
use polybolt_core::state::{Changes, Restoring};
use polybolt_store::LocalCopy;
use rdkafka::Offset;
use rdkafka::consumer::Consumer;
use rdkafka::error::RDKafkaErrorCode as Code;

use super::progress::{Checkpoint, Progress};
use super::topic::StateTopic;
use crate::background_close::CloseInBackground;
use crate::error::{ClientFailure, JournalError, KafkaError, Result, StateError, TopicFault};
use crate::member::Member;
use crate::native::{ClientQueue, RecordQueue};
use crate::offsets::list;
use crate::settings::overridden;

/// Between so many records the journal's thread looks at its other work.
const RECORDS_PER_STEP: usize = 20_000;
/// A copy that catches up sooner than this is not reported.
const FIRST_REPORT: Duration = Duration::from_millis(500);
const REPORT_PERIOD: Duration = Duration::from_secs(1);

pub struct Follower {
    // The queue is dropped first, so that the client closes in the background.
    records: RecordQueue,
    pub member: CloseInBackground<Member>,
    topic: String,
    pub progress: Progress,
    /// What has been read and not given to the copy. Records of the topic's own move only the checkpoint.
    unwritten: Option<Changes>,
    /// The last stable offset, if everything before it has been read.
    pub end: Option<i64>,
    pub rows_read: u64,
    backlog: Option<Backlog>,
}

/// The time since the follower was last at the end.
struct Backlog {
    since: Instant,
    from: i64,
    report_at: Instant,
}

impl Follower {
    /// `group` is never joined. Records unpark the calling thread.
    pub fn start(topic: &StateTopic, group: &str, from: Option<Checkpoint>) -> Result<Self> {
        let Topic { kafka, name } = &topic.topic;
        let settings = [
            ("isolation.level", "read_committed"),
            ("allow.auto.create.topics", "false"),
            ("fetch.queue.backoff.ms", "2"),
        ];
        let member =
            CloseInBackground::from(Member::new(&overridden(kafka, settings), Some(group))?);
        let records = RecordQueue::new(ClientQueue::new(&member.consumer));
        records.attach(name, 0).map_err(|code| member.explain(&format!("read {name}"), code))?;
        let start = from.as_ref().map_or(Offset::Beginning, |it| Offset::Offset(it.offset));
        let assigned = member.consumer.assign(&list([(&(name.clone(), 0), start)]));
        assigned.map_err(ClientFailure::Call)?;
        Ok(Self {
            records,
            member,
            topic: name.clone(),
            progress: Progress::new(from, topic.limits.delete_retention),
            unwritten: None,
            end: None,
            rows_read: 0,
            backlog: None,
        })
    }

    /// Reads what is waiting, as far as the copy keeps up. Returns whether it read anything.
    pub fn step(&mut self, copy: &LocalCopy) -> Result<bool> {
        self.member.serve();
        let is_full =
            |unwritten: &Option<Changes>| unwritten.as_ref().is_some_and(|it| copy.is_bulk(it));
        let mut count = 0;
        while count < RECORDS_PER_STEP
            && !is_full(&self.unwritten)
            && let Some(message) = self.records.advance()
        {
            let (offset, key, value) = (message.offset(), message.key(), message.value());
            let fault = |fault| StateError::Unfit { topic: self.topic.clone(), fault };
            match message.error() {
                None => {
                    count += 1;
                    let (key, now) = (key.unwrap_or_default(), super::now_ms);
                    let is_row = self.progress.note(offset, (key, value), now).map_err(fault)?;
                    let unwritten = self.unwritten.get_or_insert_default();
                    if is_row {
                        unwritten.push(key, value);
                        self.rows_read += 1;
                    }
                    self.end = None;
                    self.backlog.get_or_insert_with(|| Backlog::new(offset));
                }
                Some(Code::PartitionEOF) => self.end = Some(offset),
                Some(Code::AutoOffsetReset | Code::LogTruncation) => {
                    let offset = self.progress.checkpoint.as_ref().map_or(0, |it| it.offset);
                    return Err(fault(TopicFault::Truncated(offset)).into());
                }
                Some(code) => {
                    let error = self.member.explain(&format!("read {}", self.topic), code);
                    let may_pass =
                        error.is_outage() || matches!(error, KafkaError::Authentication { .. });
                    // librdkafka goes on after a corrupt batch, without its records.
                    if code == Code::BadMessage || !may_pass {
                        return Err(error);
                    }
                }
            }
        }
        let is_due = self.end.is_some() || is_full(&self.unwritten);
        if let Some(changes) = self.unwritten.take_if(|_| is_due && copy.is_idle()) {
            let checkpoint = serde_json::to_vec(&self.progress.checkpoint);
            copy.write(vec![Arc::new(changes)], checkpoint.map_err(JournalError::from)?, || ());
            if let Some(end) = self.end {
                tracing::debug!("the local copy has caught up with {} at offset {end}", self.topic);
            }
            return Ok(true);
        }
        Ok(count > 0)
    }

    /// Whether the copy has all that was read.
    pub fn is_written(&self, copy: &LocalCopy) -> bool {
        self.unwritten.is_none() && copy.is_idle()
    }

    /// How far it is behind, if that is due to be told or it has just caught up.
    pub fn report(&mut self) -> Option<Restoring> {
        let (backlog, now) = (self.backlog.as_mut()?, Instant::now());
        let at = self.progress.checkpoint.as_ref()?.offset;
        let done = u64::try_from(at - backlog.from).unwrap_or(0);
        if self.end.is_some() {
            self.backlog = None;
            return Some(Restoring { done, left: 0, time_left: Some(Duration::ZERO) });
        } else if now < backlog.report_at {
            return None;
        }
        backlog.report_at = now + REPORT_PERIOD;
        let high = self.records.high_watermark(&self.topic, 0).unwrap_or(at);
        let left = u64::try_from(high - at).unwrap_or(0).max(1);
        let seconds = (now - backlog.since).as_secs_f64() * left as f64 / done as f64;
        Some(Restoring { done, left, time_left: Duration::try_from_secs_f64(seconds).ok() })
    }
}

impl Backlog {
    fn new(from: i64) -> Self {
        let since = Instant::now();
        Self { since, from, report_at: since + FIRST_REPORT }
    }
}
