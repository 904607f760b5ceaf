use std::time::Duration;

use polybolt_formats::Literal;
use serde_json::json;

use super::*;

fn subscription(text: &str) -> Subscription {
    match source_config(text).from {
        ReadFrom::Kafka(subscription) => subscription,
        ReadFrom::File(_) => panic!("not a Kafka spout"),
    }
}

fn json_spout(keys: &str) -> String {
    with_spout(&format!("file: {{path: in}}\nformat: json\n{keys}"))
}

fn path(steps: &[&str]) -> Pick {
    let step = |step: &&str| {
        step.parse().map_or_else(|_| PathSegment::Key((*step).into()), PathSegment::Index)
    };
    Pick::Value(steps.iter().map(step).collect())
}

#[test]
fn a_bare_kafka_spout_gets_the_defaults() {
    let text = with_spout("kafka: {topics: [a]}");
    let Subscription { kafka, group, start, reset_out_of_range, .. } = subscription(&text);
    assert_eq!((kafka.brokers.as_str(), group.as_str()), ("localhost:9092", "t-s"));
    assert_eq!((start, reset_out_of_range), (Start::Earliest, false));
    let (source, decoding) = (source(&text), source_config(&text).decoding);
    assert!(matches!(decoding.formats, Formats { key: Format::Text, value: Format::Text, .. }));
    assert_eq!(source.picks, [path(&[])]);
    assert_eq!(source.pending, PendingLimit { count: 100_000, bytes: 64 << 20 });
    let (backoff, max_backoff) = (Duration::from_millis(100), Duration::from_secs(10));
    assert_eq!(
        source.retry,
        Retry { attempts: None, backoff, max_backoff, breaker: 100, ..Retry::default() }
    );
    assert_eq!((decoding.skip_undecodable, source.dead_letters), (false, None));
}

#[test]
fn a_spout_overrides_the_shared_cluster_property_by_property() {
    let text =
        with_spout("kafka: {topics: a, on_out_of_range: earliest, properties: {b: 2, c: true}}")
            + "kafka: {brokers: ['one:1, SSL://two:2', '[::1]:3', four], properties: {a: 1, b: 1}}";
    let read = subscription(&text);
    assert_eq!(read.kafka.brokers, "one:1,SSL://two:2,[::1]:3,four");
    assert_eq!(json!(read.kafka.properties), json!({"a": "1", "b": "2", "c": "true"}));
    assert!(read.reset_out_of_range);
}

#[test]
fn properties_that_would_break_the_guarantees_are_refused() {
    let with = |property| with_spout(&format!("kafka: {{topics: a, properties: {{{property}}}}}"));
    for property in [
        "group.id: g",
        "enable.auto.commit: true",
        "enable.auto.offset.store: true",
        "auto.offset.reset: latest",
        "topic.auto.offset.reset: latest",
        "enable.partition.eof: false",
        "transactional.id: x",
        "bootstrap.servers: x",
        "acks: 0",
        "request.required.acks: '0'",
    ] {
        refused(&with(property), "` cannot be ");
    }
    warned(&with("acks: 1"), "only its leader");
    warned(&with("isolation.level: read_uncommitted"), "aborted");
    assert_eq!(subscription(&with("acks: all")).kafka.properties["acks"], "all");
}

#[test]
fn start_is_a_word_a_time_or_offsets() {
    let with = |topics, start| with_spout(&format!("kafka: {{topics: {topics}, start: {start}}}"));
    let offsets =
        |topic: &str| Start::Offsets([((topic.into(), 0), 5), ((topic.into(), 3), 0)].into());
    assert_eq!(subscription(&with("a", "latest")).start, Start::Latest);
    assert_eq!(
        subscription(&with("a", "2026-01-01T00:00:00Z")).start,
        Start::Time(1_767_225_600_000)
    );
    assert_eq!(subscription(&with("a", "{0: 5, 3: 0}")).start, offsets("a"));
    assert_eq!(subscription(&with("[a, b]", "{b: {0: 5, 3: 0}}")).start, offsets("b"));
    refused(&with("[a, b]", "{0: 5}"), "must name its topic");
    refused(&with("a", "{c: {0: 5}}"), "does not read the topic `c`");
    refused(&with("a", "{0: -1}"), "a whole number from 0");
    refused(&with("a", "earlyest"), "did you mean `earliest`?");
    refused(&with("a", "2026-01-01T00:00:00"), "has no zone");
    warned(&with("a", "500"), "for an offset, write");
}

#[test]
fn a_time_is_read_only_when_it_is_unambiguous() {
    for text in ["2026-01-01T02:00:00+02:00", "2026-01-01 00:00:00Z", "2026-01-01", "1767225600000"]
    {
        assert_eq!(parse_time(text), Ok(1_767_225_600_000), "{text}");
    }
    assert_eq!(parse_time("2026-01-01 09:00"), Err(TimeError::NoZone));
    assert_eq!(parse_time("1767225600"), Err(TimeError::Seconds));
    assert_eq!(parse_time("1969-12-31"), Err(TimeError::BeforeEpoch));
    for text in ["01/02/2026", "2026-02-30", "", "9223372036854775807"] {
        assert_eq!(parse_time(text), Err(TimeError::Unreadable), "{text}");
    }
}

#[test]
fn picks_are_named_after_their_last_key_unless_renamed() {
    let text = json_spout(
        r#"outputs:
  - offset
  - value.user.id
  - value["http://a.b/\"c"]
  - value['x y'].tags[2]
  - {uid: value.id, at: received_at}"#,
    );
    let fields = &plan(&text).components[0].outputs[0].fields;
    assert_eq!(*fields, ["offset", "id", "http://a.b/\"c", "tags", "uid", "at"]);
    let picks = [
        Pick::Offset,
        path(&["user", "id"]),
        path(&["http://a.b/\"c"]),
        path(&["x y", "tags", "2"]),
        path(&["id"]),
        Pick::ReceivedAt,
    ];
    assert_eq!(source(&text).picks, picks);
    assert_eq!(source(&json_spout("outputs: {default: [key]}")).picks, [Pick::Key]);
}

#[test]
fn where_reads_each_kind_of_test() {
    let text = json_spout(
        "where:
  value.name: [A, 1, '1', null]
  value: 404
  partition: '3'
  value.id: {exists: true, not: {matches: '^x'}}",
    );
    let conditions = source_config(&text).decoding.conditions;
    let tests: Vec<&Predicate> = conditions.iter().map(|condition| &condition.test).collect();
    let [
        Predicate::OneOf(name),
        Predicate::OneOf(whole),
        Predicate::OneOf(partition),
        Predicate::Exists(true),
        Predicate::Not(not),
    ] = tests[..]
    else {
        panic!("{tests:?}")
    };
    let (text, number) =
        (|it: &str| Literal::Text(it.into()), |it: &str| Literal::Number(it.into()));
    assert_eq!(name[..], [text("A"), number("1"), text("1"), Literal::Nil]);
    assert_eq!([&whole[..], partition], [[text("404")], [number("3")]]);
    assert!(matches!(&**not, Predicate::Matches(pattern) if pattern.as_str() == "^x"));
    assert_eq!((&conditions[1].pick, &conditions[4].pick), (&path(&[]), &path(&["id"])));
}

#[test]
fn a_spout_and_a_cluster_take_a_breaker_timeout() {
    let spout = |keys| with_spout(&format!("kafka: {{topics: [t]}}\nretry: {{{keys}}}"));
    let seconds = |keys| source(&spout(keys)).retry.breaker_timeout.as_secs();
    assert_eq!(["attempts: 3", "breaker_timeout: 5s"].map(seconds), [60, 5]);
    refused(&spout("breaker_timeout: 0s"), "a duration from 1ms");
    let cluster = checked(&(spout("") + "cluster: {retry: {breaker_timeout: 2m}}")).cluster;
    assert_eq!(cluster.unwrap().retry.unwrap().breaker_timeout.as_secs(), 120);
}

#[test]
fn retry_and_bounds_are_read_and_a_default_gives_way() {
    let keys = "retry: {attempts: 3, backoff: 1m, breaker: 5}\nmax_pending: 10\nmax_pending_bytes: 1.5 MiB\non_decode_error: skip";
    let read = source(&json_spout(keys));
    let minute = Duration::from_secs(60);
    assert_eq!(
        read.retry,
        Retry {
            attempts: Some(3),
            backoff: minute,
            max_backoff: minute,
            breaker: 5,
            ..Retry::default()
        }
    );
    assert_eq!(
        (read.pending, source_config(&json_spout(keys)).decoding.skip_undecodable),
        (PendingLimit { count: 10, bytes: 3 << 19 }, true)
    );
    assert_eq!(source(&json_spout("retry: {max_backoff: 5ms}")).retry.backoff.as_millis(), 5);
}

#[test]
fn spout_keys_that_cannot_work_are_refused() {
    for (keys, wanted) in [
        ("outputs: [value.a.id, value.b.id]", "two fields are named `id` / rename one"),
        ("outputs: [vaule]", "did you mean `value`?"),
        ("outputs: [user]", "did you mean `value.user`?"),
        ("outputs: [key.id]", "`key.id` needs a decoded key"),
        ("outputs: [topic.id]", "`topic` has no parts"),
        ("outputs: [value..a]", "is not a path"),
        ("outputs: value.a, value.b", "is not a path"),
        ("outputs: []", "`outputs` is empty"),
        ("outputs: {other: [value]}", "has one stream"),
        ("where: {value.a: {matches: '('}}", "unclosed group"),
        ("where: {value.a: {exist: true}}", "did you mean `exists`?"),
        ("where: {value.a: []}", "is empty"),
        ("where: {value.a: [[1]]}", "a value or a list of values"),
        ("where: {attempt: 1}", "cannot test `attempt`"),
        ("retry: {attempts: 0}", "from 1 to"),
        ("retry: {backoff: 2s, max_backoff: 1s}", "longer than `max_backoff`"),
        ("max_pending_bytes: 64", "a size from 1KiB to 64GiB"),
        ("parallelism: 2", "only a `command` spout takes `parallelism`"),
        ("kafka: {topics: a}", "has both `kafka` and `file`"),
        ("dead_letters: {}", "needs `file` or `kafka`"),
    ] {
        let text = json_spout(keys);
        refused(&text, wanted);
    }
    for (keys, wanted) in [
        ("format: text", "needs `kafka`, `file` or `command`"),
        ("file: {path: in}\noutputs: [value.a]", "set the spout's `format: json`"),
        ("file: {path: in}\nformat: {avro: {}}", "name no schema: give `schema`"),
        ("command: x\nretry: {attempts: 2}", "only a Kafka or file spout takes `retry`"),
        ("kafka: {topics: []}", "`topics` is empty"),
        ("kafka: {topics: [a, a]}", "listed twice"),
        ("kafka: {topics: 'a,b'}", "the name of a topic"),
        ("kafka: {topics: a, brokers: 'x:99999'}", "`HOST:PORT`"),
    ] {
        refused(&with_spout(keys), wanted);
    }
}
