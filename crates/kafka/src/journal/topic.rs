//! The journal's topic: making it and the state topic, and finding the last copy of the journal in it.
//!
//! A copy is cut into parts that fit a record. They go to partition 0 in one transaction, with the keys `part-0`,
//! `part-1` and so on. So the last copy is the last `part-0` and whatever follows it.

use std::ffi::CStr;
use std::thread;
use std::time::{Duration, Instant};

use polybolt_config::Topic;
use rdkafka::error::RDKafkaErrorCode as Code;

use super::contents::Contents;
use super::limits::Limits;
use crate::background_close::CloseInBackground;
use crate::error::{InternalTopic, JournalError, KafkaError, Result};
use crate::member::Member;
use crate::native::{ClientQueue, RecordQueue, is_refusal_to_create};
use crate::offsets::{Offsets, TopicPartition};
use crate::settings::overridden;
use crate::wait;

pub const KEY_PREFIX: &str = "part-";
const COMPACT: (&CStr, &CStr) = (c"cleanup.policy", c"compact");
/// Kafka compacts only the segments that it has closed, so small ones keep the topic short.
const SETTINGS: &[(&CStr, &CStr)] = &[
    COMPACT,
    (c"segment.ms", c"600000"),
    (c"segment.bytes", c"52428800"),
    (c"delete.retention.ms", c"3600000"),
];
/// The last copy is looked for among this many offsets first.
const TAIL: i64 = 256;
const POLL: Duration = Duration::from_millis(50);
/// An open transaction is reported after this long.
const MARKER_WAIT: Duration = Duration::from_millis(700);

/// The group in which the hosts of a journal elect the active one.
pub fn standby_group(topic: &Topic) -> String {
    format!("{}-standby", topic.name)
}

/// Creates the topic if it is missing, or with `validate_only` asks whether it could. Returns whether it was there.
pub fn ensure(
    member: &Member,
    kind: InternalTopic,
    name: &str,
    validate_only: bool,
    timeout: Duration,
) -> Result<bool> {
    match member.partitions(&[name.to_owned()], timeout) {
        Err(KafkaError::MissingTopic { .. }) => {}
        found => return found.map(|_| true),
    }
    let create = |settings| {
        ClientQueue::new(&member.consumer).create_topic(name, 1, settings, validate_only, timeout)
    };
    // Managed services such as MSK Serverless refuse the settings for segments, which the journal can do without.
    let created = create(SETTINGS).or_else(|code| match code {
        Code::InvalidConfig | Code::PolicyViolation | Code::InvalidRequest => create(&[COMPACT]),
        _ => Err(code),
    });
    match created {
        Ok(()) | Err(Code::TopicAlreadyExists) => Ok(false),
        Err(code) if is_refusal_to_create(code) => {
            Err(JournalError::Uncreatable { kind, topic: name.to_owned(), code }.into())
        }
        Err(code) => Err(member.explain(&format!("create the topic {name}"), code)),
    }
}

/// The limits of a topic that exists. It must be compacted.
pub fn limits(
    member: &Member,
    kind: InternalTopic,
    name: &str,
    client: &Limits,
    timeout: Duration,
) -> Result<Limits> {
    let limits = client.of_topic(member, name, timeout)?;
    if let Some(policy) = limits.policy.clone().filter(|policy| policy != "compact") {
        return Err(JournalError::NotCompacted { kind, topic: name.to_owned(), policy }.into());
    }
    Ok(limits)
}

/// The last copy that was committed, if there is one. It waits until every transaction before `end` has ended.
pub fn read(topic: &Topic, end: Option<i64>, timeout: Duration) -> Result<Option<Contents>> {
    let settings = [("isolation.level", "read_committed"), ("fetch.wait.max.ms", "10")];
    let (kafka, group) = (overridden(&topic.kafka, settings), standby_group(topic));
    let connect = || Member::new(&kafka, Some(&group)).map(CloseInBackground::from);
    let (member, tp) = (connect()?, (topic.name.clone(), 0));
    let one = std::slice::from_ref(&tp);
    let low = member.earliest(one, timeout)?[&tp];
    let end = end.map_or_else(|| member.latest(one, timeout).map(|ends| ends[&tp]), Ok)?;
    if low >= end {
        return Ok(None);
    }
    let mut json = last_copy(&member, &tp, low.max(end - TAIL), end, timeout)?;
    if json.is_none() && end - TAIL > low {
        json = last_copy(&*connect()?, &tp, low, end, timeout)?;
    }
    Ok(json.map(|json| Contents::decode(&json)).transpose()?)
}

/// `timeout` limits the wait for each record and not the whole read, since a topic that is seldom compacted may be
/// long.
fn last_copy(
    member: &Member,
    tp: &TopicPartition,
    from: i64,
    end: i64,
    timeout: Duration,
) -> Result<Option<Vec<u8>>> {
    let failed = |code| member.explain(&format!("read the journal in {}", tp.0), code);
    let mut records = RecordQueue::new(ClientQueue::new(&member.consumer));
    records.attach(&tp.0, tp.1).map_err(failed)?;
    member.assign(&Offsets::from([(tp.clone(), from)]))?;
    let mut copy: Option<Vec<u8>> = None;
    let mut received_at = Instant::now();
    let mut open_transaction_at = None;
    while !wait::is_over(received_at + open_transaction_at.map_or(timeout, |_| MARKER_WAIT)) {
        let Some(message) = records.advance() else {
            member.serve();
            thread::park_timeout(POLL);
            continue;
        };
        received_at = Instant::now();
        let part = message.key().and_then(|key| key.strip_prefix(KEY_PREFIX.as_bytes()));
        match (message.error(), part, message.value()) {
            (Some(Code::PartitionEOF), ..) if message.offset() >= end => return Ok(copy),
            (Some(Code::PartitionEOF), ..) => open_transaction_at = Some(message.offset()),
            (Some(code), ..) => return Err(failed(code)),
            // A slow reader might never catch up with the active host.
            (None, Some(b"0"), _) if message.offset() >= end && copy.is_some() => return Ok(copy),
            (None, Some(b"0"), Some(first)) => copy = Some(first.to_vec()),
            (None, Some(_), Some(more)) => {
                if let Some(copy) = &mut copy {
                    copy.extend(more);
                }
            }
            (None, ..) => {
                let (topic, offset) = (tp.0.clone(), message.offset());
                return Err(JournalError::NotAJournal { topic, offset }.into());
            }
        }
    }
    let undecided = |offset| {
        JournalError::OpenTransaction { kind: InternalTopic::Journal, topic: tp.0.clone(), offset }
            .into()
    };
    Err(open_transaction_at.map_or_else(|| failed(Code::OperationTimedOut), undecided))
}
