use std::time::Duration;

use super::*;

const READER: &str = "s: {kafka: {topics: [in]}, format: json, outputs: [value.k]}";

fn batched(settings: &str, rest: &str) -> String {
    format!("name: t\nexactly_once: {settings}\nspouts:\n  {READER}\n{rest}\n")
}

fn with_state(keys: &str) -> String {
    batched("true", &format!("bolts:\n  b: {{command: x, {keys}}}"))
}

const KEYED: &str = "inputs: [{from: s, grouping: {fields: [k]}}]";

#[test]
fn batches_have_defaults_and_a_journal_beside_the_spouts() {
    for on in ["true", "{}"] {
        let text = batched(on, "kafka: {brokers: 'one:9092'}");
        let ExactlyOnce { batch_size, interval, .. } = plan(&text).exactly_once.unwrap();
        let Topic { kafka, name } = checked(&text).journal.unwrap();
        assert_eq!((batch_size, interval), (10_000, Duration::from_secs(1)));
        assert_eq!((&*kafka.brokers, &*name), ("one:9092", "t-journal"));
    }
    let settings =
        "{batch_size: 5, batch_bytes: 2KiB, interval: 2s, staging_bytes: 3KiB, topic: j}";
    let set = plan(&batched(settings, "")).exactly_once.unwrap();
    assert_eq!((set.batch_size, set.batch_bytes, set.staging_bytes), (5, 2048, 3072));
    let journal = checked(&batched(settings, "")).journal.unwrap();
    assert_eq!((set.interval.as_secs(), &*journal.name), (2, "j"));

    assert!(plan(&batched("false", "")).exactly_once.is_none());
    let from_a_file = checked(&after_lines("exactly_once: true"));
    assert!(from_a_file.plan.exactly_once.is_some() && from_a_file.journal.is_none());
    warned(&batched("", ""), "`exactly_once` has no value, so it is off");
    refused(&batched("yes", ""), "`exactly_once` must be a map");
    refused(&batched("{batch_size: 0}", ""), "a whole number from 1");
}

#[test]
fn what_cannot_be_replayed_or_committed_together_is_refused() {
    refused(&batched("true", "  c: {command: x}"), "a `command` spout cannot");
    refused(&batched("true", "  f: {file: {path: f}}"), "cannot share a journal with spout `s`");
    let sink = |keys| batched("true", &format!("sinks:\n  o: {{inputs: [s], {keys}}}"));
    refused(&sink("kafka: {topic: o, brokers: 'two:9092'}"), "needs one Kafka cluster");
    plan(&sink("kafka: {topic: o, brokers: 'two:9092,localhost:9092'}"));
    refused(&sink("kafka: {topic: t-journal}"), "`t-journal`, is used by sink `o`");
    refused(&batched("{topic: in}", ""), "`in`, is used by spout `s`");
    warned(&sink("file: {path: o}"), "a `file` sink is at-least-once");
    let second = "  p: {inputs: [s], kafka: {topic: p, properties: {linger.ms: 1}}}";
    warned(&(sink("kafka: {topic: o}") + second), "one producer writes everything");
    warned(&after_lines("exactly_once: {topic: j}"), "`topic` has no effect");
}

#[test]
fn a_state_has_shards_and_keyed_inputs() {
    let shards = |keys: &str| match &named(&plan(&with_state(keys)), "b").kind {
        Kind::Bolt(bolt) => bolt.shards,
        other => panic!("not a bolt: {other:?}"),
    };
    assert_eq!(shards(KEYED), None);
    assert_eq!(shards(&format!("state: {{}}, {KEYED}")), Some(64));
    assert_eq!(shards("state: {shards: 4096}, inputs: [{from: s, grouping: global}]"), Some(4096));

    refused(&with_state(&format!("state: {{shards: 4097}}, {KEYED}")), "from 1 to 4096");
    refused(&with_state("state: true, inputs: [s]"), "must send each key to one shard");
    refused(&with_state("state: true, inputs: [{from: s, grouping: globl}]"), "`global`?");
    refused(&with_state(&format!("state: true, {KEYED}")).replacen("true", "false", 1), "need");
    warned(&with_state(&format!("state: {{shards: 2}}, parallelism: 3, {KEYED}")), "1 of 3 tasks");
    warned(&with_state(&format!("state: true, tick: 1s, {KEYED}")), "no effect on a state");
}

#[test]
fn event_time_is_the_timestamp_or_a_part_of_the_value() {
    let spout = |keys| with_spout(&format!("file: {{path: f}}\nformat: json\nevent_time: {keys}"));
    let on = |keys| spout(keys) + "exactly_once: true\n";
    let field = Some(Pick::Value(vec![PathSegment::Key("ts".into())]));
    let wanted = EventTime { field, idle: Some(Duration::from_secs(5)), ..EventTime::default() };
    assert_eq!(source(&on("{field: value.ts, idle: 5s}")).event_time, wanted);
    assert_eq!(source(&on("{field: timestamp}")).event_time, EventTime::default());
    refused(&on("{field: received_at}"), "must be `timestamp` or a part of the value");
    warned(&spout("{field: value.ts}"), "no effect without `exactly_once`");
}
