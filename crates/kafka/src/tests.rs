//! What the mock broker can show. Transactions, rebalances and outages are tested against real Kafka, in `tests/e2e`.

mod faults;
mod holding;
mod order;

use std::fs;
use std::net::TcpListener;
use std::path::Path;
use std::sync::Arc;

use polybolt_config::testing::{self, id_of};
use polybolt_config::{Connector, Kafka, LetterStore, SinkConfig, Topology};
use polybolt_connector::testing::*;
use polybolt_connector::{Clock, RunOptions};
use polybolt_core::value::samples::{packed, written};
use polybolt_core::{HopRecord, Secret, SourceEvent};
use polybolt_formats::letters::{sample_of_tuple, sample_tuple};
use polybolt_formats::record::{Headers, Record};
use rdkafka::error::{KafkaError as ClientError, RDKafkaErrorCode as Code};

use crate::health::Health;
use crate::native::MockBroker;
use crate::{Clients, KafkaError, check_settings, probe_endpoint, settings};

fn topology(brokers: &str, properties: &str) -> Arc<Topology> {
    let yaml = format!(
        "
kafka: {{brokers: '{brokers}', properties: {{fetch.wait.max.ms: 10, {properties}}}}}
spouts:
  in: {{kafka: {{topics: [t]}}, outputs: [key, value, offset, headers], dead_letters: {{kafka: {{topic: dead}}}}}}
sinks:
  out: {{inputs: [in], kafka: {{topic: t, key: key, value: value}}}}"
    );
    testing::topology(&yaml, Path::new("/"))
}

/// The clients of the topology above.
struct Run {
    topology: Arc<Topology>,
    clients: Clients,
}

impl Run {
    fn spout(&self) -> TestSource {
        let (id, subscription) = self.topology.subscriptions().next().unwrap();
        let batcher = self.topology.batcher(id).unwrap();
        TestSource::start("in", self.clients.source(id, subscription, batcher))
    }

    fn redrive(&self) -> TestSource {
        let id = id_of(&self.topology, "in");
        let Some(LetterStore::Kafka(topic)) = self.topology.letter_store(id) else { panic!() };
        let batcher = self.topology.batcher(id).unwrap();
        TestSource::start("in", self.clients.redrive_source(id, topic, batcher))
    }

    fn sink(&self, name: &str) -> TestSink {
        let id = id_of(&self.topology, name);
        let sink = match &self.topology.connectors[&id] {
            Connector::Sink(SinkConfig::Kafka { topic, record }) => {
                self.clients.sink(id, topic, record)
            }
            Connector::DeadLetters(LetterStore::Kafka(topic)) => {
                self.clients.letter_sink(topic, "in")
            }
            other => panic!("{other:?} writes no topic"),
        };
        TestSink::start(name, sink, id_of(&self.topology, "in"))
    }
}

fn open(topology: &Arc<Topology>, options: RunOptions) -> Run {
    let clients = Clients::open(topology.clone(), options, Clock::start()).unwrap();
    Run { topology: topology.clone(), clients }
}

fn probe(topology: &Topology) -> Vec<KafkaError> {
    let errors = |(id, endpoint)| {
        probe_endpoint(endpoint).map(move |error| error.within(topology.name_of(id)))
    };
    Vec::from_iter(topology.endpoints().map(errors)).into_iter().flatten().collect()
}

fn broker() -> MockBroker {
    let broker = MockBroker::start().unwrap();
    for topic in ["t", "dead"] {
        broker.create_topic(topic, 1).unwrap();
    }
    broker
}

fn until_end() -> RunOptions {
    RunOptions { until_end: true, ..RunOptions::default() }
}

fn closed_port() -> String {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string()
}

#[test]
fn the_build_reads_every_codec_and_speaks_tls_and_scram() {
    let config = settings::consumer(&Kafka::default(), None).create_native_config().unwrap();
    let features = config.get("builtin.features").unwrap();
    for feature in ["gzip", "snappy", "lz4", "zstd", "ssl", "sasl_scram"] {
        assert!(features.split(',').any(|built| built == feature), "{feature} in {features}");
    }
}

#[test]
fn defaults_give_way_to_the_properties_that_would_clash_with_them() {
    for properties in [
        "group.protocol: consumer",
        "max.poll.interval.ms: 3000",
        "message.max.bytes: 20000000",
        "reconnect.backoff.ms: 5000",
        "acks: 1",
    ] {
        let errors = check_settings(&topology("127.0.0.1:1", properties));
        assert!(errors.is_empty(), "{properties}: {errors:?}");
    }
}

#[test]
fn a_bad_property_is_a_usage_error_that_hides_its_secret() {
    let plan = topology("127.0.0.1:1", "sasl.pasword: hunter2-hunter2");

    let error = Clients::open(plan, RunOptions::default(), Clock::start()).err().unwrap();

    assert!(error.is_usage());
    assert!(
        error.to_string().contains("sasl.pasword") && !format!("{error:?}").contains("hunter2")
    );
}

#[test]
fn an_outage_is_told_with_host_port_and_cause() {
    let health = Health::new("a:1");
    Secret::new("hunter2").register();
    let told = || health.explain("ask", Code::OperationTimedOut).to_string();
    assert_eq!(told(), "cannot reach Kafka at a:1: no answer");

    let refused =
        "Connect to ipv4#10.0.0.2:2 failed: Connection refused (after 0ms in state CONNECT)";
    health.handle_log("FAIL", &format!("GroupCoordinator: b:2: {refused}"));
    health.handle_log("FAIL", "ssl://a:1/bootstrap: Disconnected (after 3ms in state UP)");
    assert_eq!(told(), "cannot reach Kafka at a:1: Disconnected; and at b:2: Connection refused");

    let wrong = "sasl_ssl://a:1/1: SASL authentication error: hunter2 is wrong (after 3ms in state AUTH_REQ)";
    health.handle_error(&ClientError::Global(Code::Authentication), wrong);
    assert_eq!(
        told(),
        "authentication failed with Kafka at a:1: SASL authentication error: [redacted] is wrong"
    );
}

#[test]
fn a_sign_in_that_is_broken_off_is_an_outage_and_no_refusal() {
    let health = Health::new("a:1");
    let cut =
        "sasl_ssl://a:1/1: SASL PLAIN mechanism handshake failed: Local: Broker transport failure";

    health.handle_error(&ClientError::Global(Code::Authentication), cut);

    assert!(health.diagnose().is_outage() && !health.knows_a_cause());
}

#[test]
fn a_spout_with_no_broker_reports_an_outage_and_still_closes() {
    let nowhere = closed_port();
    let source = open(&topology(&nowhere, ""), RunOptions::default()).spout();

    let expected = format!("cannot reach Kafka at {nowhere}: Connection refused");
    assert!(matches!(source.next(), SourceEvent::Outage(why) if why == expected));
    assert!(source.close(Vec::new()).iter().all(|event| matches!(event, SourceEvent::Outage(_))));
}

#[test]
fn the_probe_names_the_one_address_that_fails() {
    let (broker, nowhere) = (broker(), closed_port());
    assert!(probe(&topology(&broker.address(), "")).is_empty());

    let errors = probe(&topology(&format!("{},{nowhere}", broker.address()), ""));

    let expected = format!("in: cannot reach Kafka at {nowhere}: Connection refused");
    assert!(errors.iter().any(|error| error.to_string() == expected), "{errors:?}");
}

#[test]
fn what_a_sink_writes_is_read_once() {
    let broker = broker();
    let run = open(&topology(&broker.address(), "message.max.bytes: 2000"), until_end());
    let large = format!(r#"[null,"{}",0,0]"#, "x".repeat(3000));
    let sent =
        [r#"["k","",0,0]"#, &large, r#"[7,{"a":[1.0]},0,0]"#, r#"[{"$bytes":"YQ=="},null,0,0]"#];

    let rejected = run.sink("out").write(tuples(&sent));

    assert_eq!(rejected, [1]);
    let expected = [r#"["k","",0,{}]"#, r#"["7","{\"a\":[1.0]}",1,{}]"#, r#"["a",null,2,{}]"#];
    assert_eq!(run.spout().drain().tuples, expected);
    assert!(run.spout().drain().tuples.is_empty());
}

#[test]
fn a_small_producer_queue_delays_records_and_keeps_their_order() {
    let broker = broker();
    let run = open(&topology(&broker.address(), "queue.buffering.max.messages: 7"), until_end());
    let row = |number| format!(r#"[null,"{number}",{number},{{}}]"#);

    let rejected = run.sink("out").write((0..30).map(|n| packed(&row(n))).collect());

    assert!(rejected.is_empty());
    assert_eq!(run.spout().drain().tuples, Vec::from_iter((0..30).map(row)));
}

#[test]
fn letters_in_a_topic_are_redriven_once_with_their_origin() {
    let broker = broker();
    let run = open(
        &topology(&broker.address(), "message.max.bytes: 2000"),
        RunOptions { redrive: true, ..RunOptions::default() },
    );
    let headers = written(|out| Headers::push(out, "h", None));
    let (key, value) = (Some(&b"k"[..]), Some(&b"v"[..]));
    let small = Record { offset: 40, key, value, headers: Headers(&headers), ..Record::default() };
    let large = Record { value: Some(&[b'x'; 3000]), ..small };

    let rejected =
        run.sink("in.dead_letters").write([large, small].iter().map(sample_tuple).collect());
    let first = run.redrive().drain();
    let second = run.redrive().drain();

    assert!(rejected.is_empty());
    assert_eq!((first.tuples, first.skipped), (vec![r#"["k","v",40,{"h":null}]"#.to_owned()], 1));
    assert_eq!((second.tuples.len(), second.skipped), (0, 0));
}

#[test]
fn tuples_in_a_topic_of_letters_are_returned_up_to_one_whose_receiver_is_gone() {
    let broker = broker();
    let run = open(
        &topology(&broker.address(), "message.max.bytes: 2000"),
        RunOptions { redrive: true, ..RunOptions::default() },
    );
    let letter = |(receiver, size)| {
        let tuple = &packed(&format!(r#"["k","{}",1,null]"#, "v".repeat(size)));
        let tuple = HopRecord { component: "in", stream: "default", tuple, origin: None };
        sample_of_tuple(receiver, &tuple)
    };
    let mut sink = run.sink("in.dead_letters");
    for one in [("out", 1), ("gone", 1), ("out", 2)] {
        assert!(sink.write([letter(one)].into_iter().collect()).is_empty());
    }

    let first = run.redrive().drain();

    assert_eq!(first.returned, [r#"0: in to out: ["k","v",1,null]"#]);
    assert_eq!(first.positions.last().unwrap().offset, 1);
    assert!(
        first.failure.unwrap().contains("offset 1 cannot be redriven: its tuple is for `gone`")
    );

    sink.send([letter(("out", 3000))].into_iter().collect());
    assert!(
        matches!(sink.next(), polybolt_core::SinkEvent::Failed(why) if why.contains("too large"))
    );
}

#[test]
fn a_feed_larger_than_the_local_broker_arrives_whole_and_in_order() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("feed");
    let line = |number: i32| format!("{number:01000}");
    fs::write(&path, Vec::from_iter((0..12_000).map(line)).join("\n")).unwrap();
    let plan = topology("127.0.0.1:1", "security.protocol: SASL_SSL, ssl.ca.location: /absent");
    let options =
        RunOptions { local: true, feeds: vec![("t".into(), path)], ..RunOptions::default() };

    let reading = open(&plan, options).spout().drain();

    assert_eq!(reading.failure, None);
    assert!(
        reading
            .tuples
            .into_iter()
            .eq((0..12_000).map(|n| format!(r#"[null,"{}",{n},{{}}]"#, line(n))))
    );
}

#[test]
fn a_growing_topic_s_end_is_told_without_credit() {
    let broker = broker();
    let run = open(&topology(&broker.address(), ""), RunOptions::default());
    let source = run.spout();
    source.await_end(0..1);

    run.sink("out").write(tuples(&[r#"["k","v",0,0]"#; 3]));

    source.await_end(3..4);
}
