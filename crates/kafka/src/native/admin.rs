//! Admin requests: create a topic, and describe a topic or a group.
//!
//! They go through an existing client, which has its credentials already.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{CStr, CString, c_char};
use std::ptr;
use std::time::{Duration, Instant};

use rdkafka::bindings::*;
use rdkafka::error::RDKafkaErrorCode as Code;

use super::{ClientQueue, check, topic_name};
use crate::bookmarks::{TopicId, TopicIds};
use crate::wait;

/// Leaves the number of replicas to the broker.
const DEFAULT_REPLICAS: i32 = -1;
/// The most that librdkafka allows.
const LONGEST_TIMEOUT_MS: i32 = 3_600_000;

/// A consumer, as its group's coordinator knows it.
pub struct GroupMember {
    pub client_id: String,
    pub host: String,
    /// The topics in which it has partitions at present.
    pub topics: BTreeSet<String>,
}

/// Whether the broker has refused to create a topic for a reason that a retry will not cure.
pub fn is_refusal_to_create(code: Code) -> bool {
    matches!(
        code,
        Code::TopicAuthorizationFailed
            | Code::ClusterAuthorizationFailed
            | Code::PolicyViolation
            | Code::InvalidConfig
            | Code::InvalidArgument
            | Code::InvalidPartitions
            | Code::InvalidReplicationFactor
            | Code::UnsupportedFeature
    )
}

/// Whether the broker will not show a topic's settings, however often it is asked.
pub fn is_refusal_to_describe(code: Code) -> bool {
    matches!(
        code,
        Code::TopicAuthorizationFailed
            | Code::ClusterAuthorizationFailed
            | Code::InvalidRequest
            | Code::UnsupportedFeature
            | Code::UnsupportedVersion
    )
}

impl ClientQueue {
    /// Creates a topic, or with `validate_only` only asks whether it could.
    pub fn create_topic(
        self,
        name: &str,
        partitions: i32,
        settings: &[(&CStr, &CStr)],
        validate_only: bool,
        timeout: Duration,
    ) -> Result<(), Code> {
        let name = topic_name(name)?;
        // SAFETY: the request copies the topic, which is destroyed once. The results belong to the event.
        unsafe {
            let mut topic = rd_kafka_NewTopic_new(
                name.as_ptr(),
                partitions,
                DEFAULT_REPLICAS,
                ptr::null_mut(),
                0,
            );
            if topic.is_null() {
                return Err(Code::InvalidArgument);
            }
            for (key, value) in settings {
                rd_kafka_NewTopic_set_config(topic, key.as_ptr(), value.as_ptr());
            }
            let send = |options: *mut rd_kafka_AdminOptions_t| {
                rd_kafka_AdminOptions_set_validate_only(
                    options,
                    validate_only.into(),
                    ptr::null_mut(),
                    0,
                );
                rd_kafka_CreateTopics(self.client, &mut topic, 1, options, self.raw);
                rd_kafka_NewTopic_destroy(topic);
            };
            self.request(timeout, send, |event| {
                let (result, mut count) = (rd_kafka_event_CreateTopics_result(event), 0);
                let topics = rd_kafka_CreateTopics_result_topics(result, &mut count);
                (0..count).try_for_each(|at| check(rd_kafka_topic_result_error(*topics.add(at))))
            })
        }
    }

    /// The ids of those topics that exist, as one broker knows them.
    pub fn topic_ids(
        self,
        broker: i32,
        names: &[String],
        timeout: Duration,
    ) -> Result<TopicIds, Code> {
        // The request refuses a name that is given twice.
        let names: BTreeSet<_> = names.iter().map(|it| topic_name(it)).collect::<Result<_, _>>()?;
        let mut names: Vec<_> = names.iter().map(|name| name.as_ptr()).collect();
        // SAFETY: the collection copies the names, and is destroyed once. The results belong to the event.
        unsafe {
            let send = |options: *mut rd_kafka_AdminOptions_t| {
                let topics =
                    rd_kafka_TopicCollection_of_topic_names(names.as_mut_ptr(), names.len());
                rd_kafka_AdminOptions_set_broker(options, broker, ptr::null_mut(), 0);
                rd_kafka_DescribeTopics(self.client, topics, options, self.raw);
                rd_kafka_TopicCollection_destroy(topics);
            };
            self.request(timeout, send, |event| {
                let (result, mut count) = (rd_kafka_event_DescribeTopics_result(event), 0);
                let topics = rd_kafka_DescribeTopics_result_topics(result, &mut count);
                let mut ids = TopicIds::new();
                for topic in (0..count).map(|at| *topics.add(at)) {
                    let error = rd_kafka_TopicDescription_error(topic);
                    match check(rd_kafka_error_code(error)) {
                        Err(Code::UnknownTopicOrPartition) => continue,
                        outcome => outcome?,
                    }
                    let id = topic_id(rd_kafka_TopicDescription_topic_id(topic));
                    ids.insert(text(rd_kafka_TopicDescription_name(topic)), id);
                }
                Ok(ids)
            })
        }
    }

    /// A topic's settings, those that it inherits included.
    pub fn describe_topic(
        self,
        name: &str,
        timeout: Duration,
    ) -> Result<BTreeMap<String, String>, Code> {
        let (name, kind) = (topic_name(name)?, rd_kafka_ResourceType_t::RD_KAFKA_RESOURCE_TOPIC);
        // SAFETY: the request copies the resource, which is destroyed once. The results belong to the event.
        unsafe {
            let mut topic = rd_kafka_ConfigResource_new(kind, name.as_ptr());
            if topic.is_null() {
                return Err(Code::InvalidArgument);
            }
            let send = |options: *mut rd_kafka_AdminOptions_t| {
                rd_kafka_DescribeConfigs(self.client, &mut topic, 1, options, self.raw);
                rd_kafka_ConfigResource_destroy(topic);
            };
            self.request(timeout, send, |event| {
                let (result, mut count) = (rd_kafka_event_DescribeConfigs_result(event), 0);
                let topics = rd_kafka_DescribeConfigs_result_resources(result, &mut count);
                if count == 0 {
                    return Err(Code::BadMessage);
                }
                check(rd_kafka_ConfigResource_error(*topics))?;
                let entries = rd_kafka_ConfigResource_configs(*topics, &mut count);
                let settings = (0..count).map(|at| *entries.add(at)).map(|entry| {
                    (
                        text(rd_kafka_ConfigEntry_name(entry)),
                        text(rd_kafka_ConfigEntry_value(entry)),
                    )
                });
                Ok(settings.collect())
            })
        }
    }

    /// The members of a group. After a timeout the client must be dropped.
    ///
    /// librdkafka (2.16) aborts the process if this request times out before its coordinator is found. So it is given
    /// an hour, and `timeout` limits only the wait for it.
    pub fn describe_group(self, name: &str, timeout: Duration) -> Result<Vec<GroupMember>, Code> {
        let name = CString::new(name).map_err(|_| Code::InvalidGroupId)?;
        // SAFETY: the request copies the name. The results belong to the event.
        unsafe {
            let send = |options: *mut rd_kafka_AdminOptions_t| {
                rd_kafka_AdminOptions_set_request_timeout(
                    options,
                    LONGEST_TIMEOUT_MS,
                    ptr::null_mut(),
                    0,
                );
                rd_kafka_DescribeConsumerGroups(
                    self.client,
                    &mut name.as_ptr(),
                    1,
                    options,
                    self.raw,
                );
            };
            self.request(timeout, send, |event| {
                let (result, mut count) = (rd_kafka_event_DescribeConsumerGroups_result(event), 0);
                let groups = rd_kafka_DescribeConsumerGroups_result_groups(result, &mut count);
                if count == 0 {
                    return Err(Code::BadMessage);
                }
                let error = rd_kafka_ConsumerGroupDescription_error(*groups);
                if !error.is_null() {
                    check(rd_kafka_error_code(error))?;
                }
                let members = 0..rd_kafka_ConsumerGroupDescription_member_count(*groups);
                Ok(members
                    .map(|at| member(rd_kafka_ConsumerGroupDescription_member(*groups, at)))
                    .collect())
            })
        }
    }

    /// Sends one request, and reads its answer unless the request as a whole has failed.
    fn request<T>(
        &self,
        timeout: Duration,
        send: impl FnOnce(*mut rd_kafka_AdminOptions_t),
        read: impl FnOnce(*mut rd_kafka_event_t) -> Result<T, Code>,
    ) -> Result<T, Code> {
        let timeout_ms = timeout.as_millis().try_into().unwrap_or(LONGEST_TIMEOUT_MS);
        let deadline = Instant::now() + timeout;
        // SAFETY: the client and the queue are alive. The options and the event are destroyed once, after their last use.
        unsafe {
            let any = rd_kafka_admin_op_t::RD_KAFKA_ADMIN_OP_ANY;
            let options = rd_kafka_AdminOptions_new(self.client, any);
            rd_kafka_AdminOptions_set_request_timeout(options, timeout_ms, ptr::null_mut(), 0);
            send(options);
            rd_kafka_AdminOptions_destroy(options);
            let event = loop {
                let event = rd_kafka_queue_poll(self.raw, wait::STEP.as_millis() as i32);
                if !event.is_null() {
                    break event;
                } else if wait::is_over(deadline) {
                    return Err(Code::OperationTimedOut);
                }
            };
            let answer = check(rd_kafka_event_error(event)).and_then(|()| read(event));
            rd_kafka_event_destroy(event);
            answer
        }
    }
}

/// # Safety
/// `start` is null, or a C string.
unsafe fn text(start: *const c_char) -> String {
    // SAFETY: as the caller promises.
    let text = (!start.is_null()).then(|| unsafe { CStr::from_ptr(start) });
    text.unwrap_or_default().to_string_lossy().into_owned()
}

/// # Safety
/// `id` belongs to an event that is alive.
unsafe fn topic_id(id: *const rd_kafka_Uuid_t) -> Option<TopicId> {
    // SAFETY: as the caller promises. The id owns its text.
    let base64 = unsafe { text(rd_kafka_Uuid_base64str(id)) };
    let is_zero = base64.bytes().all(|digit| digit == b'A');
    (!is_zero).then(|| base64.replace('+', "-").replace('/', "_").into())
}

/// # Safety
/// `description` belongs to an event that is alive.
unsafe fn member(description: *const rd_kafka_MemberDescription_t) -> GroupMember {
    // SAFETY: as the caller promises; a list has `cnt` elements.
    unsafe {
        let assignment = rd_kafka_MemberDescription_assignment(description);
        let list = rd_kafka_MemberAssignment_partitions(assignment).as_ref();
        let partitions =
            list.into_iter().flat_map(|list| (0..list.cnt as usize).map(|at| list.elems.add(at)));
        GroupMember {
            client_id: text(rd_kafka_MemberDescription_client_id(description)),
            host: text(rd_kafka_MemberDescription_host(description)),
            topics: partitions.map(|tp| text((*tp).topic)).collect(),
        }
    }
}
