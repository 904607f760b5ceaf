//! The keys under `kafka`, `file`, `sql` and `dead_letters`.

use super::formats::TEST;
use super::spec::Presence::*;
use super::spec::ValueType::*;
use super::spec::{KeyGroup, MapSpec, group, key, map};

/// The top-level `kafka`.
pub(crate) const KAFKA: MapSpec = map("Kafka", &[KAFKA_CLUSTER]);

pub(super) const KAFKA_CLUSTER: KeyGroup = group("kafka-cluster", &[
    key("brokers", ListOf(&Text), DefaultIs("inherited, or `localhost:9092`"),
        "`HOST:PORT`, comma-separated or in a list"),
    key("properties", MapOf(&Text), Optional,
        "[librdkafka's settings](kafka.md)"),
    key("oauth", Map(&OAUTH), Optional,
        "Where OAUTHBEARER [tokens](kafka.md#tokens) come from. It is not inherited where \
         properties choose another `sasl.mechanism`, or a protocol with no SASL"),
]);

pub(crate) const OAUTH: MapSpec = map("Oauth", &[group("oauth", &[
    key("command", Command, Required,
        "A command that prints a token and its expiry, as JSON"),
    key("timeout", Duration, DefaultIs("`30s`"),
        "How long the command may take"),
])]);

pub(crate) const KAFKA_SPOUT: MapSpec = map("KafkaSpout", &[group("kafka-spout", &[
    key("topics", ListOf(&Text), Required,
        "The topics to read: names, not patterns"),
    key("group", Text, DefaultIs("`NAME-SPOUT`"),
        "The consumer group. Two spouts may not share a group and a topic"),
    key("start", AnyOf(&[Word(&["earliest", "latest"]), Text, MapOf(&Anything)]),
        DefaultIs("`earliest`"),
        "Where to begin when the group has no offset: `earliest`, `latest`, a time, `{PARTITION: \
         OFFSET}`, or `{TOPIC: {PARTITION: OFFSET}}`. A partition that is not listed starts at its \
         earliest"),
    key("on_out_of_range", Word(&["fail", "earliest"]), DefaultIs("`fail`"),
        "When the group's offset is gone from the log: `fail` (exit 1), or `earliest`, which logs \
         how much was lost"),
]), KAFKA_CLUSTER]);

pub(crate) const KAFKA_SINK: MapSpec = map("KafkaSink", &[group("kafka-sink", &[
    key("topic", AnyOf(&[Text, Map(&TOPIC_FIELD)]), Required,
        "The topic's name, or `{field: FIELD}`"),
    key("key", Text, DefaultIs("no key"),
        "The field with the record's key"),
    key("value", Text, DefaultIs("the whole tuple, as a map"),
        "The field with the record's value. nil writes a tombstone"),
    key("headers", Text, DefaultIs("none"),
        "The field with the headers: a map, or a list of `[name, value]` pairs"),
    key("timestamp", Text, DefaultIs("the time of writing"),
        "The field with epoch milliseconds or an RFC 3339 time"),
    key("type", Text, DefaultIs("[as it was read](formats.md#relays)"),
        "The field that names the value's Avro branch or Protobuf message"),
    key("key_type", Text, DefaultIs("as it was read"),
        "The same for the key"),
]), KAFKA_CLUSTER]);

pub(crate) const TOPIC_FIELD: MapSpec = map("TopicField", &[group("topic-field", &[
    key("field", Text, Required,
        "The field that names each record's topic"),
])]);

pub(crate) const FILE: MapSpec = map("File", &[group("file", &[
    key("path", Path, Required,
        "The file, from the topology's folder. `-` is standard input for a spout, and otherwise \
         standard output"),
])]);

pub(crate) const DEAD_LETTERS: MapSpec = map("DeadLetter", &[group("dead-letters", &[
    key("file", Map(&FILE), Exclusive,
        "A file of JSON lines: `{path: …}`"),
    key("kafka", Map(&DEAD_LETTER_TOPIC), Exclusive,
        "A topic, on the topology's [cluster](topology.md#kafka-clusters) or another"),
])]);

pub(crate) const DEAD_LETTER_TOPIC: MapSpec = map("DeadLetterTopic", &[group("dead-letter-topic", &[
    key("topic", Text, Required,
        "The topic's name"),
]), KAFKA_CLUSTER]);

pub(crate) const SQL: MapSpec = map("Sql", &[group("sql", &[
    key("url", Text, Required,
        "[The database](sql.md#the-url): `sqlite:PATH`, `postgres://…` or `mysql://…`"),
    key("table", Text, Required,
        "An existing table: `TABLE` or `SCHEMA.TABLE`, without quotes. PostgreSQL also finds it \
         in lower case"),
    key("schema", Text, Optional,
        "The schema, if the table's own name has a dot"),
    key("key", ListOf(&Text), Optional,
        "The columns of a primary key or unique index. Rows are \
         [upserted](sql.md#upserts-and-deletes)"),
    key("add", ListOf(&Text), Optional,
        "Columns that an upsert adds to, instead of replacing them. It turns \
         [`exactly_once`](topology.md#exactly-once) on"),
    key("cast", MapOf(&Word(&["epoch_ms", "epoch_us", "epoch_ns", "epoch_days", "epoch_s"])), Optional,
        "For each column that is given times as numbers, what they count: `epoch_ms`, `epoch_us`, \
         `epoch_ns`, `epoch_s` or `epoch_days`"),
    key("round", ListOf(&Text), Optional,
        "Columns, outside the key, whose values may lose digits"),
    key("delete_when", MapOf(&TEST), Optional,
        "[Tests](topology.md#where) by field. A tuple that passes them all deletes its key's row"),
    key("decimals", Word(&["base64", "text"]), Optional,
        "For change events in [JSON without its schema](debezium.md#without-a-schema), how \
         decimals are written: `base64`, with the scale of their columns here, or `text`"),
    key("timeout", Duration, DefaultIs("`30s`"),
        "How long one answer may take before the sink connects and tries again"),
])]);
