//! Faults that are not a record's: a leader that is away, and a wrong clock.

use std::thread;
use std::time::{Duration, Instant};

use polybolt_core::SinkEvent;
use rdkafka::mocking::{MockCluster, MockCoordinator};
use rdkafka::producer::DefaultProducerContext;
use rdkafka::types::RDKafkaRespErr::RD_KAFKA_RESP_ERR_INVALID_TIMESTAMP;

use super::*;

const PATIENCE: Duration = Duration::from_secs(40);
const PACE: Duration = Duration::from_millis(50);

/// A run whose sink has these keys besides.
fn run_with(brokers: &str, sink: &str) -> Run {
    let yaml = format!(
        "
kafka: {{brokers: '{brokers}', properties: {{fetch.wait.max.ms: 10}}}}
spouts: {{in: {{kafka: {{topics: [t], group: g}}, outputs: [key, timestamp]}}}}
sinks: {{out: {{inputs: [in], kafka: {{topic: t, key: key, {sink}}}}}}}"
    );
    open(&testing::topology(&yaml, Path::new("/")), RunOptions::default())
}

/// The second broker leads one partition of `t`, and nothing else.
fn two_brokers() -> MockCluster<'static, DefaultProducerContext> {
    let cluster = MockCluster::new(2).unwrap();
    cluster.create_topic("t", 2, 1).unwrap();
    cluster.partition_leader("t", 0, Some(1)).unwrap();
    cluster.partition_leader("t", 1, Some(2)).unwrap();
    cluster.coordinator(MockCoordinator::Group("g".into()), 1).unwrap();
    cluster
}

fn keyed(keys: impl IntoIterator<Item = u64>) -> polybolt_core::value::Tuples {
    keys.into_iter().map(|key| packed(&format!(r#"["{key}",1]"#))).collect()
}

#[test]
fn a_spout_reports_one_leader_that_is_away_while_another_broker_answers() {
    let cluster = two_brokers();
    let source = run_with(&cluster.bootstrap_servers(), "").spout();
    assert!(matches!(source.next(), SourceEvent::Assigned(_)));

    cluster.broker_down(2).unwrap();

    assert!(matches!(source.next(), SourceEvent::Outage(_)));
}

#[test]
fn a_sink_reports_one_leader_that_is_away_while_another_takes_records() {
    let cluster = two_brokers();
    let mut sink = run_with(&cluster.bootstrap_servers(), "").sink("out");
    sink.write(keyed(0..20));
    cluster.broker_down(2).unwrap();
    sink.send(keyed(0..20));
    let SinkEvent::Durable(ids) = sink.next() else { panic!("the first broker took nothing") };
    let (reachable_key, began) = (ids[0].start - 20, Instant::now());

    loop {
        assert!(began.elapsed() < PATIENCE, "no outage was reported");
        sink.send(keyed([reachable_key]));
        match sink.next() {
            SinkEvent::Durable(_) => thread::sleep(PACE),
            event => break assert!(matches!(event, SinkEvent::Outage(_)), "{event:?}"),
        }
    }
}

#[test]
fn a_refused_timestamp_rejects_a_tuple_that_gave_it_and_else_fails_the_run() {
    let answer = |keys| {
        let broker = broker();
        broker.answer_produce_requests(&[RD_KAFKA_RESP_ERR_INVALID_TIMESTAMP]);
        let mut sink = run_with(&broker.address(), keys).sink("out");
        sink.send(keyed([0]));
        sink.next()
    };

    let (own_time, host_clock) = (answer("timestamp: timestamp"), answer(""));

    assert!(matches!(own_time, SinkEvent::Rejected(0, _)), "{own_time:?}");
    assert!(
        matches!(&host_clock, SinkEvent::Failed(why) if why.contains("timestamp")),
        "{host_clock:?}"
    );
}

#[test]
fn a_sink_that_has_waited_for_a_leader_connects_when_it_is_back() {
    let cluster = two_brokers();
    let mut sink = run_with(&cluster.bootstrap_servers(), "").sink("out");
    sink.write(keyed(0..20));
    cluster.broker_down(2).unwrap();
    sink.send(keyed(0..20));
    while !matches!(sink.next(), SinkEvent::Outage(_)) {}

    cluster.broker_up(2).unwrap();

    let began = Instant::now();
    while !matches!(sink.next(), SinkEvent::Durable(_)) {
        assert!(began.elapsed() < PATIENCE, "the records were never written");
    }
}
