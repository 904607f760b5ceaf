//! The keys at the top of a topology, and those of `exactly_once` and `cluster`.

use super::components::{BOLT, RETRY, SINK, SPOUT};
use super::connectors::{DEAD_LETTERS, KAFKA, KAFKA_CLUSTER};
use super::spec::Presence::*;
use super::spec::ValueType::*;
use super::spec::{MapSpec, group, key, map};
use crate::limits::{MAX_COUNT, MAX_HOP_PARTITIONS};

pub(crate) const TOPOLOGY: MapSpec = map("Topology", &[group("topology", &[
    key("name", Text, Required,
        "Names the topology in commands, and its consumer groups. It has ASCII letters, digits, \
         `_`, `.` and `-`, and does not start with the last two"),
    key("kafka", Map(&KAFKA), Optional,
        "The [cluster](topology.md#kafka-clusters) that spouts, sinks and dead letters inherit"),
    key("config", MapOf(&Anything), Optional,
        "Settings handed to every process. [Storm's keys](topology.md#storms-keys) in it also set \
         their twins"),
    key("spouts", MapOf(&Map(&SPOUT)), Required,
        "[Spouts](topology.md#spouts) by name: where records come from"),
    key("bolts", MapOf(&Map(&BOLT)), DefaultIs("none"),
        "[Bolts](topology.md#bolts) by name: the programs, windows and joins that process tuples"),
    key("sinks", MapOf(&Map(&SINK)), DefaultIs("none"),
        "[Sinks](topology.md#sinks) by name: where tuples are written"),
    key("drain_timeout", Duration, DefaultIs("`25s`"),
        "How long the end may take after a signal"),
    key("max_frame_bytes", Size, DefaultIs("`64MiB`"),
        "The longest frame, message or line that the host reads"),
    key("exactly_once", AnyOf(&[Flag, Map(&EXACTLY_ONCE)]), DefaultIs("on with `add`, or [state](state.md)"),
        "Runs the topology in batches that commit once. It is `true`, `false`, or [its \
         settings](topology.md#exactly-once)"),
    key("state_dir", Path, DefaultIs("[a folder of the user's](state-storage.md)"),
        "Holds the local copy of the [state](state.md), which may be deleted at any time"),
    key("state_memory", Size, DefaultIs("`256MiB`"),
        "The memory for that state. The rest is read from the local copy"),
    key("cluster", AnyOf(&[Flag, Map(&CLUSTER)]), DefaultIs("off"),
        "Makes keyed inputs hold across hosts, through Kafka. It is `true`, or [its \
         settings](many-hosts.md#cluster)"),
])]);

pub(crate) const EXACTLY_ONCE: MapSpec = map("ExactlyOnce", &[group("exactly-once", &[
    key("batch_size", Count(MAX_COUNT), DefaultIs("`10000`"),
        "The most records in a batch, over all spouts"),
    key("batch_bytes", Size, DefaultIs("`64MiB`"),
        "A batch is also cut at this size"),
    key("interval", Duration, DefaultIs("`1s`"),
        "The time from one cut to the next. While records wait, a batch may fill for up to 5 s"),
    key("staging_bytes", Size, DefaultIs("`256MiB`"),
        "What may wait in memory for states and sinks; more goes to disk"),
    key("topic", Text, DefaultIs("`NAME-journal`"),
        "The journal's topic, on the spouts' cluster. Nothing else may use it"),
])]);

pub(crate) const CLUSTER: MapSpec = map("Cluster", &[group("cluster", &[
    key("partitions", Count(MAX_HOP_PARTITIONS), DefaultIs("`32`"),
        "The partitions of each internal topic, up to 4,096: the most hosts that can share a \
         later stage. A `global` input uses one"),
    key("topic_prefix", Text, DefaultIs("`NAME-hop-`"),
        "Followed by the bolt's name, it names an internal topic and its consumer group"),
    key("retention", Duration, DefaultIs("`7d`"),
        "The retention of an internal topic that the host creates. Tuples that expire unread stop \
         the run, as [any offset out of range](kafka.md#offsets-out-of-range) does"),
    key("max_lag", Count(MAX_COUNT), DefaultIs("`1000000`"),
        "With more records than this unfinished in an internal topic, the stage before it stops \
         reading until half are done. Hosts look twice a second, so it can be passed by that much \
         work"),
    key("retry", Map(&RETRY), DefaultIs("that of the first spout upstream"),
        "How every later stage replays a failed tuple, with [a spout's \
         keys](topology.md#kafka-and-file-spouts)"),
    key("dead_letters", Map(&DEAD_LETTERS), DefaultIs("that of the first spout upstream"),
        "Where every later stage puts a tuple that cannot succeed, with [a spout's \
         keys](topology.md#kafka-and-file-spouts)"),
]), KAFKA_CLUSTER]);
