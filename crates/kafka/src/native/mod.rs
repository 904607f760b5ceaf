//! The few calls of librdkafka that the `rdkafka` crate does not wrap, behind safe types.
//!
//! Each type keeps its client alive, since nothing of librdkafka's may outlive the client that made it.

#![allow(unsafe_code)]

mod admin;
mod lists;
mod mock;
mod oauth_handle;
mod pause;
mod prefetch;
mod queue;
mod records;
mod topic;

use std::ffi::{CStr, CString};

pub use admin::{GroupMember, is_refusal_to_create, is_refusal_to_describe};
pub use lists::{epochs_and_metadata, set_leader_epochs};
pub use mock::MockBroker;
pub use oauth_handle::OAuthHandle;
pub use pause::Pause;
pub use prefetch::{Backlogs, PrefetchLimits};
pub use queue::ClientQueue;
use rdkafka::bindings::rd_kafka_err2str;
use rdkafka::error::RDKafkaErrorCode;
use rdkafka::types::RDKafkaRespErr;
pub use records::{Message, RecordQueue};
pub use topic::{ANY_PARTITION, Outgoing, TopicWriter};

/// librdkafka's own text for an error code.
pub fn describe_code(code: RDKafkaRespErr) -> String {
    // SAFETY: the call always returns a C string, which is copied before this thread can call it again.
    unsafe { CStr::from_ptr(rd_kafka_err2str(code)) }.to_string_lossy().into_owned()
}

fn check(code: RDKafkaRespErr) -> Result<(), RDKafkaErrorCode> {
    match code {
        RDKafkaRespErr::RD_KAFKA_RESP_ERR_NO_ERROR => Ok(()),
        code => Err(code.into()),
    }
}

fn topic_name(name: &str) -> Result<CString, RDKafkaErrorCode> {
    CString::new(name).map_err(|_| RDKafkaErrorCode::InvalidTopic)
}
