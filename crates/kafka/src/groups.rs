//! Who is in a consumer group.

use std::time::Duration;

use polybolt_config::Kafka;
use rdkafka::error::RDKafkaErrorCode as Code;

use crate::background_close::CloseInBackground;
use crate::error::Result;
use crate::member::Member;
use crate::native::{ClientQueue, GroupMember};

/// A group's members. It has none if the broker will not describe it, as some Kafka-compatible brokers will not.
pub fn members(kafka: &Kafka, group: &str, timeout: Duration) -> Result<Vec<GroupMember>> {
    // Only the end of its client ends a request that is given up.
    let client = CloseInBackground::from(Member::new(kafka, None)?);
    match ClientQueue::new(&client.consumer).describe_group(group, timeout) {
        Err(code) if is_unanswered(code) => {
            Err(client.explain(&format!("describe the group {group}"), code))
        }
        answer => Ok(answer.unwrap_or_default()),
    }
}

fn is_unanswered(code: Code) -> bool {
    matches!(
        code,
        Code::OperationTimedOut
            | Code::TimedOutQueue
            | Code::RequestTimedOut
            | Code::BrokerTransportFailure
            | Code::NetworkException
            | Code::AllBrokersDown
            | Code::BrokerDestroy
            | Code::DestroyBroker
            | Code::Resolve
            | Code::SSL
            | Code::Authentication
            | Code::NotCoordinator
            | Code::CoordinatorNotAvailable
            | Code::CoordinatorLoadInProgress
    )
}

#[cfg(test)]
mod tests {
    use std::thread;

    use super::*;
    use crate::native::MockBroker;

    #[test]
    fn a_description_may_be_given_up_at_any_step_and_its_client_closed() {
        let broker = MockBroker::start().unwrap();
        broker.delay_answers(Duration::from_millis(200));
        let kafka = &Kafka { brokers: broker.address(), ..Kafka::default() };
        let give_up_after = |timeout_ms| {
            let client = Member::new(kafka, None).unwrap();
            let timeout = Duration::from_millis(timeout_ms);
            let answer = ClientQueue::new(&client.consumer).describe_group("g", timeout);
            // Half of the clients stay until the coordinator has been found.
            if timeout_ms.is_multiple_of(200) {
                thread::sleep(4 * timeout);
            }
            answer.err()
        };

        let errors = thread::scope(|scope| {
            let tries = (1..8).map(|step| scope.spawn(move || give_up_after(100 * step)));
            Vec::from_iter(Vec::from_iter(tries).into_iter().map(|it| it.join().unwrap()))
        });

        assert_eq!(errors[0], Some(Code::OperationTimedOut));
        assert!(members(kafka, "g", Duration::from_secs(60)).unwrap().is_empty());
    }
}
