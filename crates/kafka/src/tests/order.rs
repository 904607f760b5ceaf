//! What the engine needs to keep each key's order: keys from a source, and a sink that lets no record overtake.

use polybolt_core::plan::{Kind, Ordered};
use polybolt_core::{AssignmentId, Partition, Records, SourceCommand};
use rdkafka::types::RDKafkaRespErr::*;

use super::*;

fn row(number: usize) -> String {
    format!(r#"["k","{number:03}",0,{{}}]"#)
}

/// The values in the topic, and those of `count` tuples that its sink did not reject.
fn relayed(run: &Run, count: usize) -> [Vec<usize>; 2] {
    let rejected = run.sink("out").write((0..count).map(|n| packed(&row(n))).collect());
    let read = run.spout().drain().tuples;
    let values = read.iter().map(|tuple| tuple[6..9].parse().unwrap()).collect();
    [values, (0..count).filter(|&n| !rejected.contains(&(n as u64))).collect()]
}

#[test]
fn records_that_follow_a_refused_batch_do_not_overtake_it() {
    let broker = broker();
    let run = open(&topology(&broker.address(), "batch.num.messages: 20"), until_end());
    broker.answer_produce_requests(&[
        RD_KAFKA_RESP_ERR_NO_ERROR,
        RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE,
        RD_KAFKA_RESP_ERR_NO_ERROR,
        RD_KAFKA_RESP_ERR_INVALID_RECORD,
        RD_KAFKA_RESP_ERR_NOT_ENOUGH_REPLICAS,
        RD_KAFKA_RESP_ERR_POLICY_VIOLATION,
    ]);

    let [values, accepted] = relayed(&run, 200);

    assert!(accepted.len() >= 198);
    assert_eq!(values, accepted);
}

#[test]
fn without_idempotence_a_key_s_last_record_is_still_its_latest() {
    let broker = broker();
    let run = open(&topology(&broker.address(), "batch.num.messages: 20, acks: 1"), until_end());
    broker.answer_produce_requests(&[RD_KAFKA_RESP_ERR_POLICY_VIOLATION]);

    let [values, accepted] = relayed(&run, 200);

    assert_eq!(values[values.len() - 200..], accepted);
}

fn keeping_order(mut topology: Topology) -> Arc<Topology> {
    for component in &mut Arc::make_mut(&mut topology.plan).components {
        if let Kind::Source(source) = &mut component.kind {
            source.ordered = Ordered::AtSinks;
        }
    }
    Arc::new(topology)
}

/// A topology over `t`, which holds four records with the keys a, b, a and none.
fn over_keyed_records(broker: &MockBroker, more: &str) -> Topology {
    let keyed = ["\"a\"", "\"b\"", "\"a\"", "null"].map(|key| format!(r#"[{key},"v",0,0]"#));
    let run = open(&topology(&broker.address(), ""), RunOptions::default());
    assert!(run.sink("out").write(keyed.iter().map(|text| packed(text)).collect()).is_empty());
    let yaml = format!(
        "{more}
kafka: {{brokers: '{}', properties: {{fetch.wait.max.ms: 10}}}}
spouts: {{in: {{kafka: {{topics: [t]}}}}}}
bolts: {{t: {{command: x, inputs: [{{from: in, grouping: {{fields: [value]}}}}]}}}}",
        broker.address()
    );
    Topology::clone(&testing::topology(&yaml, Path::new("/")))
}

/// The id that the source next gives its partition, and the pages that it sends from then until it ends.
fn next_reading(source: &TestSource) -> (AssignmentId, Vec<Records>) {
    let mut events = std::iter::repeat_with(|| source.next());
    let assigned = events.find_map(|event| match event {
        SourceEvent::Assigned(partitions) => Some(partitions[0].0),
        SourceEvent::Failed(why) => panic!("{why}"),
        _ => None,
    });
    let events = events.take_while(|event| !matches!(event, SourceEvent::Ended));
    let pages = events.filter_map(|event| match event {
        SourceEvent::Records(records) => Some(records),
        _ => None,
    });
    (assigned.unwrap(), pages.collect())
}

fn assert_keys(pages: &[Records]) {
    let keys = Vec::from_iter(pages.iter().flat_map(|page| page.keys.clone()));
    assert!(matches!(keys[..], [Some(a), Some(b), Some(c), None] if a == c && a != b), "{keys:?}");
}

#[test]
fn the_reader_of_a_hop_gives_each_record_s_key() {
    let broker = broker();
    let mut topology = over_keyed_records(&broker, "cluster: {partitions: 1}");
    topology.cluster.as_mut().unwrap().topic_prefix.clear();
    let topology = keeping_order(topology.in_stages());
    let (_, hop) = topology.plan.hops().next().unwrap();
    let (id, subscription) = topology.subscriptions().find(|&(id, _)| id == hop.reader).unwrap();
    let clients = open(&topology, until_end()).clients;
    let source = clients.source(id, subscription, topology.batcher(id).unwrap());
    let source = TestSource::start("hop", source);

    source.handle.send(SourceCommand::Credit(100));

    assert_keys(&next_reading(&source).1);
}

#[test]
fn a_source_that_leads_already_begins_again_with_new_ids_and_its_replay_first() {
    let broker = broker();
    let topology = keeping_order(over_keyed_records(&broker, "exactly_once: true"));
    let run = open(&topology, until_end());
    let source = run.spout();
    source.handle.send(SourceCommand::Credit(100));
    source.handle.send(SourceCommand::Lead(Vec::new()));
    let (first_id, pages) = next_reading(&source);
    assert_keys(&pages);
    let journal = run.clients.journal_offsets(id_of(&topology, "in")).unwrap();
    journal.advance([(("t".into(), 0), 1)].into());
    let offsets = |pages: &[Records], id| {
        let origins = pages.iter().flat_map(|page| &page.origins);
        Vec::from_iter(origins.filter(|it| it.assignment == id).map(|it| it.offset))
    };

    source.handle.send(SourceCommand::Lead(Vec::new()));
    let (second_id, pages) = next_reading(&source);
    assert_eq!(offsets(&pages, second_id), [1, 2, 3]);

    source.handle.send(SourceCommand::Lead(vec![(Partition::Kafka("t".into(), 0), 1..3)]));
    let (third_id, pages) = next_reading(&source);
    assert_eq!(offsets(&pages, third_id), [1, 2, 3]);
    assert_eq!(offsets(&pages[pages.len() - 1..], third_id), [3], "a replay ends its page");
    assert!(first_id < second_id && second_id < third_id);
}
