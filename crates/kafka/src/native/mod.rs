//! The few calls of librdkafka that the `rdkafka` crate does not wrap, behind safe types.
//!
//! Each type keeps its client alive, since nothing of librdkafka's may outlive the client that made it.

#![allow(unsafe_code)]

mod admin;
mod login;
mod mock;
mod queue;
mod records;
mod topic;

use std::ffi::CString;

pub use admin::{GroupMember, is_refusal_to_create};
pub use login::Login;
pub use mock::MockBroker;
pub use queue::Queue;
use rdkafka::error::RDKafkaErrorCode;
use rdkafka::types::RDKafkaRespErr;
pub use records::{Message, RecordQueue};
pub use topic::{Outgoing, TopicWriter};

fn check(code: RDKafkaRespErr) -> Result<(), RDKafkaErrorCode> {
    match code {
        RDKafkaRespErr::RD_KAFKA_RESP_ERR_NO_ERROR => Ok(()),
        code => Err(code.into()),
    }
}

fn topic_name(name: &str) -> Result<CString, RDKafkaErrorCode> {
    CString::new(name).map_err(|_| RDKafkaErrorCode::InvalidTopic)
}
