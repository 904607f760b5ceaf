//! The keys of spouts, bolts and sinks.

use super::connectors::{DEAD_LETTERS, FILE, KAFKA_SINK, KAFKA_SPOUT, SQL};
use super::formats::{FORMATS, TEST};
use super::spec::Presence::*;
use super::spec::ValueType::{self, *};
use super::spec::{KeyGroup, MapSpec, group, key, map};
use super::state::{HOST_STATE, RESULTS};
use crate::limits::{MAX_CONCURRENCY, MAX_COUNT, MAX_SHARDS, MAX_TASKS};

pub(crate) const SPOUT: MapSpec = map("Spout", &[SPOUT_KINDS, EVERY_SPOUT, FORMATS, SOURCE, PROCESS]);

const SPOUT_KINDS: KeyGroup = group("spout-kinds", &[
    key("kafka", Map(&KAFKA_SPOUT), Exclusive,
        "Reads topics, as a member of a consumer group"),
    key("file", Map(&FILE), Exclusive,
        "Reads a record a line, the whole file on each run. Lines end in LF or CRLF (a lone CR is \
         part of the record); blank lines are passed over. It may be \
         [UTF-16](topology.md#encodings)"),
    key("command", Command, Exclusive,
        "Reads whatever a child process emits. Such a spout takes the [process \
         keys](topology.md#processes), and retries its own tuples"),
]);

const PICKS: ValueType = ListOf(&AnyOf(&[Text, MapOf(&Text)]));

const EVERY_SPOUT: KeyGroup = group("every-spout", &[
    key("outputs", AnyOf(&[PICKS, MapOf(&PICKS)]), DefaultIs("`[value]`; with `debezium`, `key` and `change`"),
        "[Picks](topology.md#picks), such as `key` and `value.user.id`. A `command` spout \
         declares its fields as a bolt does"),
    key("max_pending", Count(MAX_COUNT), DefaultIs("`100000`"),
        "The most unfinished records; for a `command` spout, of each task. Retries count, and records that only wait for their [order](#order) do not"),
    key("max_pending_bytes", Size, DefaultIs("`64MiB`"),
        "The most bytes in unfinished records, counted in the same way"),
]);

/// Only a Kafka or file spout takes these.
pub(crate) const SOURCE: KeyGroup = group("source", &[
    key("where", MapOf(&TEST), Optional,
        "[Tests](topology.md#where) by pick. A record that misses one is skipped and acked"),
    key("on_decode_error", Word(&["dead_letter", "skip"]), DefaultIs("`dead_letter`"),
        "What becomes of a record that cannot be decoded: `dead_letter` or `skip`"),
    key("retry", Map(&RETRY), Optional,
        "How a failed record is replayed"),
    key("dead_letters", Map(&DEAD_LETTERS), Optional,
        "Where records go that cannot succeed: a `file` or a `kafka` topic. Without it, a [dead \
         letter](dead-letters.md) stops the run with exit 1"),
    key("event_time", Map(&EVENT_TIME), Optional,
        "When its records happened, for [windows, joins and timers](state.md#event-time). It needs \
         `exactly_once`"),
    key("ordered", Word(&["key", "none"]), DefaultIs("at sinks with a `key`"),
        "How far each key's records [keep their order](topology.md#order). `key` also keeps it in \
         bolts, with one unfinished record for each key. `none` keeps it nowhere"),
    key("carry", ListOf(&Word(&["topic", "partition", "offset", "headers"])), DefaultIs("none"),
        "Which of `topic`, `partition`, `offset` and `headers` every bolt downstream sees as a \
         tuple's [origin](everyday-jobs.md#carry)"),
]);

pub(crate) const RETRY: MapSpec = map("Retry", &[group("retry", &[
    key("attempts", Count(MAX_COUNT), DefaultIs("for ever"),
        "Tries in all, before a record becomes a dead letter"),
    key("backoff", Duration, DefaultIs("`100ms`"),
        "The first wait, which doubles"),
    key("max_backoff", Duration, DefaultIs("`10s`"),
        "The longest wait"),
    key("breaker", Count(MAX_COUNT), DefaultIs("`100`"),
        "Different records that may fail in a row, each at its first attempt, before the spout \
         pauses and probes"),
    key("breaker_timeout", Duration, DefaultIs("`1m`"),
        "How long failures are taken for an outage, and cost no attempt: a record's connection \
         errors and timeouts, and those of a paused spout to which nothing new comes"),
])]);

pub(crate) const EVENT_TIME: MapSpec = map("EventTime", &[group("event-time", &[
    key("field", Text, DefaultIs("`timestamp`"),
        "The pick that holds a record's time, such as `value.created_at`: epoch milliseconds or \
         RFC 3339 text. A record with neither cannot be decoded"),
    key("lag", Duration, DefaultIs("`0s`"),
        "How far a record may be behind an earlier one of its partition, and not be late"),
    key("idle", AnyOf(&[Duration, Word(&["never"])]), DefaultIs("`1m`"),
        "How long the watermark waits for a quiet partition. With `never` only records move it"),
    key("max_skew", Duration, DefaultIs("`1h`"),
        "A longer jump ahead moves the watermark only once the next record confirms it"),
])]);

/// A bolt and a `command` spout take these.
pub(crate) const PROCESS: KeyGroup = group("process", &[
    key("parallelism", AnyOf(&[Count(MAX_TASKS), Word(&["auto"])]), DefaultIs("`1`"),
        "Tasks, each one process. A bolt may say [`auto`](steering.md#auto)"),
    key("env", MapOf(&Text), Optional,
        "Variables added to the host's"),
    key("cwd", Path, DefaultIs("the topology's folder"),
        "The working folder"),
    key("config", MapOf(&Anything), Optional,
        "Settings laid over the top level's, key by key"),
    key("serializer", Word(&["json", "msgpack"]), DefaultIs("both are offered"),
        "`json` or `msgpack`: the handshake's encoding, and the only codec offered. A classic \
         msgpack component needs it"),
    key("concurrency", AnyOf(&[Count(MAX_CONCURRENCY), Word(&["auto"])]), DefaultIs("`1`"),
        "Tuples, or batches, that one task of a bolt handles at once; or \
         [`auto`](steering.md#auto)"),
    key("batch", Map(&BATCH), Optional,
        "When a batching bolt handles a group"),
    key("timeout", Duration, DefaultIs("`30s`"),
        "Silence allowed from a task that has unread work, or whose handler has a tuple"),
    key("hold_timeout", Duration, DefaultIs("`10m`"),
        "How long a task may keep a tuple that it has read"),
    key("startup_timeout", Duration, DefaultIs("`2m`"),
        "Time allowed from start to ready"),
    key("max_memory", Size, DefaultIs("a share of the cgroup's limit"),
        "The [memory](guarantees.md#memory) that one task may hold, with its child processes. \
         Past it the task is killed, as a crash"),
]);

pub(crate) const BATCH: MapSpec = map("Batch", &[group("batch", &[
    key("size", Count(MAX_COUNT), DefaultIs("`100`"),
        "Tuples in a full batch, for each group key"),
    key("age", Duration, DefaultIs("`1s`"),
        "The age at which a partial batch is handled"),
])]);

pub(crate) const BOLT: MapSpec =
    MapSpec { takes_auto: true, ..map("Bolt", &[BOLT_COMMAND, PROCESS, EVERY_BOLT, HOST_STATE, RESULTS]) };

const BOLT_COMMAND: KeyGroup = group("command", &[
    key("command", Command, Exclusive,
        "The program and its arguments: a list, or a string that is split as a shell would. No \
         shell runs. In a string, a substituted value stays in its word, unless it is the whole \
         command"),
]);

const EVERY_BOLT: KeyGroup = group("bolt", &[
    key("inputs", INPUTS, DefaultIs("none"),
        "What it reads: a list of components' names, or of `{from, stream, grouping, scope}`. \
         Cycles are refused"),
    key("outputs", AnyOf(&[ListOf(&Text), MapOf(&ListOf(&Text))]), DefaultIs("none"),
        "The fields of the stream `default`, or fields by stream: `{default: [word], rejects: \
         [line, why]}`. A stream needs no subscriber"),
    key("tick", Duration, DefaultIs("none"),
        "The period of its ticks"),
    key("state", AnyOf(&[Flag, Map(&STATE)]), DefaultIs("off"),
        "`true`, or its settings, makes it a [state](exactly-once.md#writing-a-state). It needs \
         `exactly_once`, takes only `fields` and `global` inputs, and has no ticks"),
    key("rate_limit", Text, DefaultIs("none"),
        "[The most tuples in a span of time](everyday-jobs.md#rate_limit), over all its tasks on \
         one host: `100/s`, `30/10s`"),
    key("max_parallelism", Count(MAX_TASKS), DefaultIs("`16` under `auto`"),
        "The most tasks that [`auto` or `scale`](steering.md) may give it"),
    key("max_concurrency", Count(MAX_CONCURRENCY), DefaultIs("`1024`"),
        "The bound of `concurrency: auto`"),
]);

pub(crate) const STATE: MapSpec = map("State", &[group("state", &[
    key("shards", Count(MAX_SHARDS), DefaultIs("`64`"),
        "The number of shards, which is fixed for the life of the state's data"),
])]);

const INPUTS: ValueType = ListOf(&AnyOf(&[Text, Map(&INPUT)]));
const PLAIN_GROUPINGS: ValueType =
    Word(&["shuffle", "all", "global", "direct", "none", "local_or_shuffle"]);

pub(crate) const INPUT: MapSpec = map("Input", &[group("input", &[
    key("from", Text, Required,
        "A spout or a bolt"),
    key("stream", Text, DefaultIs("`default`"),
        "The stream to read"),
    key("grouping", AnyOf(&[PLAIN_GROUPINGS, Map(&KEYED_GROUPING)]), DefaultIs("`shuffle`"),
        "Which task gets a tuple"),
    key("scope", Word(&["topology", "host"]), DefaultIs("`topology`"),
        "`topology`, or `host` for a grouping that need hold [only within each \
         host](many-hosts.md#sharing-a-group)"),
])]);

pub(crate) const KEYED_GROUPING: MapSpec = map("Grouping", &[group("keyed-grouping", &[
    key("fields", ListOf(&Text), Exclusive,
        "Equal values of these fields go to one task"),
    key("partial_key", ListOf(&Text), Exclusive,
        "Equal values of these fields go to the less used of two tasks"),
])]);

pub(crate) const SINK: MapSpec = map("Sink", &[group("sink", &[
    key("inputs", INPUTS, Required,
        "What it reads, written as [a bolt's](topology.md#bolts) are"),
    key("file", Map(&FILE), Exclusive,
        "Appends one JSON object a tuple to a file. No other sink, spout or store of dead letters \
         may use the file"),
    key("kafka", Map(&KAFKA_SINK), Exclusive,
        "Writes one [record](kafka.md#sinks) a tuple"),
    key("sql", Map(&SQL), Exclusive,
        "Writes one row a tuple to [a SQL table](sql.md)"),
]), FORMATS]);
