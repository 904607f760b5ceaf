// Generated from crates/config/src/keys by `make keys`.

namespace Polybolt.Topologies;

/// <summary>A topology's own keys.</summary>
public sealed class TopologyKeys : Keys
{
    /// <summary>The cluster that spouts, sinks and dead letters inherit.</summary>
    public KafkaKeys? Kafka { get; init; }

    /// <summary>Settings handed to every process. Storm's keys in it also set their twins.</summary>
    public Dictionary<string, object?>? Config { get; init; }

    /// <summary>How long the end may take after a signal. Default: <c>25s</c>.</summary>
    public Setting<TimeSpan>? DrainTimeout { get; init; }

    /// <summary>The longest frame, message or line that the host reads. Default: <c>64MiB</c>.</summary>
    public Setting<long>? MaxFrameBytes { get; init; }

    /// <summary>
    /// Runs the topology in batches that commit once. It is <c>true</c>, <c>false</c>, or its settings. Default: on with
    /// <c>add</c>, or state.
    /// </summary>
    public ExactlyOnceKeys? ExactlyOnce { get; init; }

    /// <summary>Holds the local copy of the state, which may be deleted at any time. Default: a folder of the user's.</summary>
    public string? StateDir { get; init; }

    /// <summary>The memory for that state. The rest is read from the local copy. Default: <c>256MiB</c>.</summary>
    public Setting<long>? StateMemory { get; init; }

    /// <summary>Makes keyed inputs hold across hosts, through Kafka. It is <c>true</c>, or its settings. Default: off.</summary>
    public ClusterKeys? Cluster { get; init; }
}

/// <summary>The keys that spouts and bolts share.</summary>
public abstract class ProcessKeys : Keys
{
    /// <summary>
    /// The program and its arguments: a list, or a string that is split as a shell would. No shell runs. In a string, a substituted
    /// value stays in its word, unless it is the whole command. On a spout: Reads whatever a child process emits. Such a spout
    /// takes the process keys, and retries its own tuples.
    /// </summary>
    public IReadOnlyList<string>? Command { get; init; }

    /// <summary>Tasks, each one process. A bolt may say <c>auto</c>. Default: <c>1</c>.</summary>
    public Setting<long>? Parallelism { get; init; }

    /// <summary>Variables added to the host's.</summary>
    public Dictionary<string, object?>? Env { get; init; }

    /// <summary>The working folder. Default: the topology's folder.</summary>
    public string? Cwd { get; init; }

    /// <summary>Settings laid over the top level's, key by key.</summary>
    public Dictionary<string, object?>? Config { get; init; }

    /// <summary>
    /// <c>json</c> or <c>msgpack</c>: the handshake's encoding, and the only codec offered. A classic msgpack component needs it.
    /// Default: both are offered.
    /// </summary>
    public string? Serializer { get; init; }

    /// <summary>Tuples, or batches, that one task of a bolt handles at once; or <c>auto</c>. Default: <c>1</c>.</summary>
    public Setting<long>? Concurrency { get; init; }

    /// <summary>When a batching bolt handles a group.</summary>
    public BatchKeys? Batch { get; init; }

    /// <summary>Silence allowed from a task that has unread work, or whose handler has a tuple. Default: <c>30s</c>.</summary>
    public Setting<TimeSpan>? Timeout { get; init; }

    /// <summary>How long a task may keep a tuple that it has read. Default: <c>10m</c>.</summary>
    public Setting<TimeSpan>? HoldTimeout { get; init; }

    /// <summary>Time allowed from start to ready. Default: <c>2m</c>.</summary>
    public Setting<TimeSpan>? StartupTimeout { get; init; }

    /// <summary>
    /// The memory that one task may hold, with its child processes. Past it the task is killed, as a crash. Default: a share of the
    /// cgroup's limit.
    /// </summary>
    public Setting<long>? MaxMemory { get; init; }

    /// <summary>
    /// The fields of the stream <c>default</c>, or fields by stream: <c>{default: [word], rejects: [line, why]}</c>. A stream needs
    /// no subscriber. Default: none. On a spout: Picks, such as <c>key</c> and <c>value.user.id</c>. A <c>command</c> spout
    /// declares its fields as a bolt does. Default: <c>[value]</c>; with <c>debezium</c>, <c>key</c> and <c>change</c>.
    /// </summary>
    public OutputList? Outputs { get; init; }
}

/// <summary>A spout's keys.</summary>
public sealed class SpoutKeys : ProcessKeys
{
    /// <summary>Reads topics, as a member of a consumer group.</summary>
    public KafkaSpoutKeys? Kafka { get; init; }

    /// <summary>
    /// Reads a record a line, the whole file on each run. Lines end in LF or CRLF (a lone CR is part of the record); blank lines
    /// are passed over. It may be UTF-16.
    /// </summary>
    public FileKeys? File { get; init; }

    /// <summary>
    /// The most unfinished records; for a <c>command</c> spout, of each task. Retries count, and records that only wait for their
    /// order do not. Default: <c>100000</c>.
    /// </summary>
    public Setting<long>? MaxPending { get; init; }

    /// <summary>The most bytes in unfinished records, counted in the same way. Default: <c>64MiB</c>.</summary>
    public Setting<long>? MaxPendingBytes { get; init; }

    /// <summary>
    /// How a record's value is encoded: <c>text</c> (UTF-8), <c>bytes</c>, <c>json</c>, or a map for Avro, Protobuf or framed JSON,
    /// or for Debezium's change events. Default: <c>text</c>. A map is written as an anonymous object or a dictionary.
    /// </summary>
    public object? Format { get; init; }

    /// <summary>
    /// How a record's key is encoded, with the choices of <c>format</c>. Default: <c>text</c>; with <c>debezium</c>, as
    /// <c>format</c>. A map is written as an anonymous object or a dictionary.
    /// </summary>
    public object? KeyFormat { get; init; }

    /// <summary>Tests by pick. A record that misses one is skipped and acked.</summary>
    public Dictionary<string, object?>? Where { get; init; }

    /// <summary>
    /// What becomes of a record that cannot be decoded: <c>dead_letter</c> or <c>skip</c>. Default: <c>dead_letter</c>.
    /// </summary>
    public string? OnDecodeError { get; init; }

    /// <summary>How a failed record is replayed.</summary>
    public RetryKeys? Retry { get; init; }

    /// <summary>
    /// Where records go that cannot succeed: a <c>file</c> or a <c>kafka</c> topic. Without it, a dead letter stops the run with
    /// exit 1.
    /// </summary>
    public DeadLetterKeys? DeadLetters { get; init; }

    /// <summary>When its records happened, for windows, joins and timers. It needs <c>exactly_once</c>.</summary>
    public EventTimeKeys? EventTime { get; init; }

    /// <summary>
    /// How far each key's records keep their order. <c>key</c> also keeps it in bolts, with one unfinished record for each key.
    /// <c>none</c> keeps it nowhere. Default: at sinks with a <c>key</c>.
    /// </summary>
    public string? Ordered { get; init; }

    /// <summary>
    /// Which of <c>topic</c>, <c>partition</c>, <c>offset</c> and <c>headers</c> every bolt downstream sees as a tuple's origin.
    /// Default: none.
    /// </summary>
    public IReadOnlyList<string>? Carry { get; init; }
}

/// <summary>A bolt's keys.</summary>
public sealed class BoltKeys : ProcessKeys
{
    /// <summary>
    /// What it reads: a list of components' names, or of <c>{from, stream, grouping, scope}</c>. Cycles are refused. Default: none.
    /// </summary>
    public IReadOnlyList<Input>? Inputs { get; init; }

    /// <summary>The period of its ticks. Default: none.</summary>
    public Setting<TimeSpan>? Tick { get; init; }

    /// <summary>
    /// <c>true</c>, or its settings, makes it a state. It needs <c>exactly_once</c>, takes only <c>fields</c> and <c>global</c>
    /// inputs, and has no ticks. Default: off.
    /// </summary>
    public StateKeys? State { get; init; }

    /// <summary>
    /// The most tuples in a span of time, over all its tasks on one host: <c>100/s</c>, <c>30/10s</c>. Default: none.
    /// </summary>
    public string? RateLimit { get; init; }

    /// <summary>The most tasks that <c>auto</c> or <c>scale</c> may give it. Default: <c>16</c> under <c>auto</c>.</summary>
    public Setting<long>? MaxParallelism { get; init; }

    /// <summary>The bound of <c>concurrency: auto</c>. Default: <c>1024</c>.</summary>
    public Setting<long>? MaxConcurrency { get; init; }

    /// <summary>
    /// Aggregates by the name of the field that each gives: <c>{clicks: count, cents: {sum: cents}}</c>. With no <c>window</c> they
    /// are running totals.
    /// </summary>
    public Dictionary<string, object?>? Aggregate { get; init; }

    /// <summary>Passes on each key's first tuple.</summary>
    public DedupeKeys? Dedupe { get; init; }

    /// <summary>Joins a stream to a table, or two streams.</summary>
    public JoinKeys? Join { get; init; }

    /// <summary>
    /// Puts tuples into windows of event time, for <c>aggregate</c> or for a <c>command</c> that is a <c>WindowBolt</c>.
    /// </summary>
    public WindowKeys? Window { get; init; }

    /// <summary><c>true</c>, or its settings, for a <c>command</c> that is a <c>KeyedBolt</c>. Default: off.</summary>
    public KeyedKeys? Keyed { get; init; }

    /// <summary>A running total forgets a key this long after its latest tuple, in event time. Default: for ever.</summary>
    public Setting<TimeSpan>? Ttl { get; init; }

    /// <summary>
    /// <c>final</c> emits a window once, when it closes. <c>updates</c> also emits it after each batch that changes it. Default:
    /// <c>final</c>.
    /// </summary>
    public string? Emit { get; init; }

    /// <summary>
    /// <c>drop</c> discards late tuples, which are still counted. Default: the stream <c>late</c>, or dead letters.
    /// </summary>
    public string? Late { get; init; }
}

/// <summary>A sink's keys.</summary>
public sealed class SinkKeys : Keys
{
    /// <summary>What it reads, written as a bolt's are.</summary>
    public IReadOnlyList<Input>? Inputs { get; init; }

    /// <summary>
    /// Appends one JSON object a tuple to a file. No other sink, spout or store of dead letters may use the file.
    /// </summary>
    public FileKeys? File { get; init; }

    /// <summary>Writes one record a tuple.</summary>
    public KafkaSinkKeys? Kafka { get; init; }

    /// <summary>Writes one row a tuple to a SQL table.</summary>
    public SqlKeys? Sql { get; init; }

    /// <summary>
    /// How a record's value is encoded: <c>text</c> (UTF-8), <c>bytes</c>, <c>json</c>, or a map for Avro, Protobuf or framed JSON,
    /// or for Debezium's change events. Default: <c>text</c>. A map is written as an anonymous object or a dictionary.
    /// </summary>
    public object? Format { get; init; }

    /// <summary>
    /// How a record's key is encoded, with the choices of <c>format</c>. Default: <c>text</c>; with <c>debezium</c>, as
    /// <c>format</c>. A map is written as an anonymous object or a dictionary.
    /// </summary>
    public object? KeyFormat { get; init; }
}

/// <summary>The keys under <c>kafka</c>.</summary>
public class KafkaKeys : Keys
{
    /// <summary><c>HOST:PORT</c>, comma-separated or in a list. Default: inherited, or <c>localhost:9092</c>.</summary>
    public string? Brokers { get; init; }

    /// <summary>librdkafka's settings.</summary>
    public Dictionary<string, object?>? Properties { get; init; }

    /// <summary>
    /// Where OAUTHBEARER tokens come from. It is not inherited where properties choose another <c>sasl.mechanism</c>, or a protocol
    /// with no SASL.
    /// </summary>
    public OauthKeys? Oauth { get; init; }
}

/// <summary>The keys under <c>batch</c>.</summary>
public sealed class BatchKeys : Keys
{
    /// <summary>Tuples in a full batch, for each group key. Default: <c>100</c>.</summary>
    public Setting<long>? Size { get; init; }

    /// <summary>The age at which a partial batch is handled. Default: <c>1s</c>.</summary>
    public Setting<TimeSpan>? Age { get; init; }
}

/// <summary>The keys under <c>exactly_once</c>.</summary>
public sealed class ExactlyOnceKeys : Keys
{
    /// <summary>The most records in a batch, over all spouts. Default: <c>10000</c>.</summary>
    public Setting<long>? BatchSize { get; init; }

    /// <summary>A batch is also cut at this size. Default: <c>64MiB</c>.</summary>
    public Setting<long>? BatchBytes { get; init; }

    /// <summary>
    /// The time from one cut to the next. While records wait, a batch may fill for up to 5 s. Default: <c>1s</c>.
    /// </summary>
    public Setting<TimeSpan>? Interval { get; init; }

    /// <summary>What may wait in memory for states and sinks; more goes to disk. Default: <c>256MiB</c>.</summary>
    public Setting<long>? StagingBytes { get; init; }

    /// <summary>The journal's topic, on the spouts' cluster. Nothing else may use it. Default: <c>NAME-journal</c>.</summary>
    public string? Topic { get; init; }

    /// <summary><c>true</c> is every default, and <c>false</c> is off.</summary>
    public static implicit operator ExactlyOnceKeys(bool on) => new() { IsOff = !on };
}

/// <summary>The keys under <c>cluster</c>.</summary>
public sealed class ClusterKeys : KafkaKeys
{
    /// <summary>
    /// The partitions of each internal topic, up to 4,096: the most hosts that can share a later stage. A <c>global</c> input uses
    /// one. Default: <c>32</c>.
    /// </summary>
    public Setting<long>? Partitions { get; init; }

    /// <summary>
    /// Followed by the bolt's name, it names an internal topic and its consumer group. Default: <c>NAME-hop-</c>.
    /// </summary>
    public string? TopicPrefix { get; init; }

    /// <summary>
    /// The retention of an internal topic that the host creates. Tuples that expire unread stop the run, as any offset out of range
    /// does. Default: <c>7d</c>.
    /// </summary>
    public Setting<TimeSpan>? Retention { get; init; }

    /// <summary>
    /// With more records than this unfinished in an internal topic, the stage before it stops reading until half are done. Hosts
    /// look twice a second, so it can be passed by that much work. Default: <c>1000000</c>.
    /// </summary>
    public Setting<long>? MaxLag { get; init; }

    /// <summary>
    /// How every later stage replays a failed tuple, with a spout's keys. Default: that of the first spout upstream.
    /// </summary>
    public RetryKeys? Retry { get; init; }

    /// <summary>
    /// Where every later stage puts a tuple that cannot succeed, with a spout's keys. Default: that of the first spout upstream.
    /// </summary>
    public DeadLetterKeys? DeadLetters { get; init; }

    /// <summary><c>true</c> is every default, and <c>false</c> is off.</summary>
    public static implicit operator ClusterKeys(bool on) => new() { IsOff = !on };
}

/// <summary>The keys under a spout's <c>kafka</c>.</summary>
public sealed class KafkaSpoutKeys : KafkaKeys
{
    /// <summary>The topics to read: names, not patterns.</summary>
    public IReadOnlyList<string>? Topics { get; init; }

    /// <summary>The consumer group. Two spouts may not share a group and a topic. Default: <c>NAME-SPOUT</c>.</summary>
    public string? Group { get; init; }

    /// <summary>
    /// Where to begin when the group has no offset: <c>earliest</c>, <c>latest</c>, a time, <c>{PARTITION: OFFSET}</c>, or
    /// <c>{TOPIC: {PARTITION: OFFSET}}</c>. A partition that is not listed starts at its earliest. Default: <c>earliest</c>. A map
    /// is written as an anonymous object or a dictionary.
    /// </summary>
    public object? Start { get; init; }

    /// <summary>
    /// When the group's offset is gone from the log: <c>fail</c> (exit 1), or <c>earliest</c>, which logs how much was lost.
    /// Default: <c>fail</c>.
    /// </summary>
    public string? OnOutOfRange { get; init; }
}

/// <summary>The keys under <c>file</c>.</summary>
public sealed class FileKeys : Keys
{
    /// <summary>
    /// The file, from the topology's folder. <c>-</c> is standard input for a spout, and otherwise standard output.
    /// </summary>
    public string? Path { get; init; }
}

/// <summary>The keys under <c>retry</c>.</summary>
public sealed class RetryKeys : Keys
{
    /// <summary>Tries in all, before a record becomes a dead letter. Default: for ever.</summary>
    public Setting<long>? Attempts { get; init; }

    /// <summary>The first wait, which doubles. Default: <c>100ms</c>.</summary>
    public Setting<TimeSpan>? Backoff { get; init; }

    /// <summary>The longest wait. Default: <c>10s</c>.</summary>
    public Setting<TimeSpan>? MaxBackoff { get; init; }

    /// <summary>
    /// Different records that may fail in a row, each at its first attempt, before the spout pauses and probes. Default:
    /// <c>100</c>.
    /// </summary>
    public Setting<long>? Breaker { get; init; }

    /// <summary>
    /// How long failures are taken for an outage, and cost no attempt: a record's connection errors and timeouts, and those of a
    /// paused spout to which nothing new comes. Default: <c>1m</c>.
    /// </summary>
    public Setting<TimeSpan>? BreakerTimeout { get; init; }
}

/// <summary>The keys under <c>dead_letters</c>.</summary>
public sealed class DeadLetterKeys : Keys
{
    /// <summary>A file of JSON lines: <c>{path: …}</c>.</summary>
    public FileKeys? File { get; init; }

    /// <summary>A topic, on the topology's cluster or another.</summary>
    public KafkaSinkKeys? Kafka { get; init; }
}

/// <summary>The keys under <c>event_time</c>.</summary>
public sealed class EventTimeKeys : Keys
{
    /// <summary>
    /// The pick that holds a record's time, such as <c>value.created_at</c>: epoch milliseconds or RFC 3339 text. A record with
    /// neither cannot be decoded. Default: <c>timestamp</c>.
    /// </summary>
    public string? Field { get; init; }

    /// <summary>How far a record may be behind an earlier one of its partition, and not be late. Default: <c>0s</c>.</summary>
    public Setting<TimeSpan>? Lag { get; init; }

    /// <summary>
    /// How long the watermark waits for a quiet partition. With <c>never</c> only records move it. Default: <c>1m</c>.
    /// </summary>
    public Setting<TimeSpan>? Idle { get; init; }

    /// <summary>A longer jump ahead moves the watermark only once the next record confirms it. Default: <c>1h</c>.</summary>
    public Setting<TimeSpan>? MaxSkew { get; init; }
}

/// <summary>The keys under <c>state</c>.</summary>
public sealed class StateKeys : Keys
{
    /// <summary>The number of shards, which is fixed for the life of the state's data. Default: <c>64</c>.</summary>
    public Setting<long>? Shards { get; init; }

    /// <summary><c>true</c> is every default, and <c>false</c> is off.</summary>
    public static implicit operator StateKeys(bool on) => new() { IsOff = !on };
}

/// <summary>The keys under <c>dedupe</c>.</summary>
public sealed class DedupeKeys : Keys
{
    /// <summary>How long a key's later tuples are dropped, in event time from its first.</summary>
    public Setting<TimeSpan>? Within { get; init; }
}

/// <summary>The keys under <c>join</c>.</summary>
public sealed class JoinKeys : Keys
{
    /// <summary>The input that is a table, by its <c>from</c>; or by its <c>stream</c>, if both have one <c>from</c>.</summary>
    public string? Table { get; init; }

    /// <summary>A tuple meets the table's row of its own time, and not the present one. Default: <c>false</c>.</summary>
    public Setting<bool>? AsOf { get; init; }

    /// <summary>In place of <c>table</c>: tuples of two streams match if their times are at most this far apart.</summary>
    public Setting<TimeSpan>? Within { get; init; }

    /// <summary>
    /// <c>left</c> also emits a tuple that has no partner, with nils. <c>inner</c> drops it. Default: <c>left</c> for a table,
    /// <c>inner</c> for streams.
    /// </summary>
    public string? Type { get; init; }
}

/// <summary>The keys under <c>window</c>.</summary>
public sealed class WindowKeys : Keys
{
    /// <summary>The length of each window.</summary>
    public Setting<TimeSpan>? Size { get; init; }

    /// <summary>The time from one window's start to the next, so that they overlap. Default: <c>size</c>.</summary>
    public Setting<TimeSpan>? Every { get; init; }

    /// <summary>In place of <c>size</c>: a session ends this long after its last tuple.</summary>
    public Setting<TimeSpan>? Gap { get; init; }

    /// <summary>Where windows of whole days begin at midnight, such as <c>Europe/Berlin</c>. Default: <c>UTC</c>.</summary>
    public string? TimeZone { get; init; }

    /// <summary>
    /// <c>final</c> emits a window once, when it closes. <c>updates</c> also emits it after each batch that changes it. Default:
    /// <c>final</c>.
    /// </summary>
    public string? Emit { get; init; }

    /// <summary>
    /// <c>drop</c> discards late tuples, which are still counted. Default: the stream <c>late</c>, or dead letters.
    /// </summary>
    public string? Late { get; init; }
}

/// <summary>The keys under <c>keyed</c>.</summary>
public sealed class KeyedKeys : Keys
{
    /// <summary>
    /// <c>offset</c> gives a key's tuples as they are read. <c>time</c> gives its tuples and timers in the order of their times,
    /// once the watermark has passed them. Default: <c>offset</c>.
    /// </summary>
    public string? Order { get; init; }

    /// <summary>A key with no timer is forgotten this long after its latest tuple, in event time. Default: for ever.</summary>
    public Setting<TimeSpan>? Ttl { get; init; }

    /// <summary><c>true</c> is every default, and <c>false</c> is off.</summary>
    public static implicit operator KeyedKeys(bool on) => new() { IsOff = !on };
}

/// <summary>The keys under the <c>kafka</c> of a sink or of dead letters.</summary>
public sealed class KafkaSinkKeys : KafkaKeys
{
    /// <summary>The topic's name, or <c>{field: FIELD}</c>. A map is written as an anonymous object or a dictionary.</summary>
    public object? Topic { get; init; }

    /// <summary>The field with the record's key. Default: no key.</summary>
    public string? Key { get; init; }

    /// <summary>The field with the record's value. nil writes a tombstone. Default: the whole tuple, as a map.</summary>
    public string? Value { get; init; }

    /// <summary>The field with the headers: a map, or a list of <c>[name, value]</c> pairs. Default: none.</summary>
    public string? Headers { get; init; }

    /// <summary>The field with epoch milliseconds or an RFC 3339 time. Default: the time of writing.</summary>
    public string? Timestamp { get; init; }

    /// <summary>The field that names the value's Avro branch or Protobuf message. Default: as it was read.</summary>
    public string? Type { get; init; }

    /// <summary>The same for the key. Default: as it was read.</summary>
    public string? KeyType { get; init; }
}

/// <summary>The keys under <c>sql</c>.</summary>
public sealed class SqlKeys : Keys
{
    /// <summary>The database: <c>sqlite:PATH</c>, <c>postgres://…</c> or <c>mysql://…</c>.</summary>
    public string? Url { get; init; }

    /// <summary>
    /// An existing table: <c>TABLE</c> or <c>SCHEMA.TABLE</c>, without quotes. PostgreSQL also finds it in lower case.
    /// </summary>
    public string? Table { get; init; }

    /// <summary>The schema, if the table's own name has a dot.</summary>
    public string? Schema { get; init; }

    /// <summary>The columns of a primary key or unique index. Rows are upserted.</summary>
    public IReadOnlyList<string>? Key { get; init; }

    /// <summary>Columns that an upsert adds to, instead of replacing them. It turns <c>exactly_once</c> on.</summary>
    public IReadOnlyList<string>? Add { get; init; }

    /// <summary>
    /// For each column that is given times as numbers, what they count: <c>epoch_ms</c>, <c>epoch_us</c>, <c>epoch_ns</c>,
    /// <c>epoch_s</c> or <c>epoch_days</c>.
    /// </summary>
    public Dictionary<string, object?>? Cast { get; init; }

    /// <summary>Columns, outside the key, whose values may lose digits.</summary>
    public IReadOnlyList<string>? Round { get; init; }

    /// <summary>Tests by field. A tuple that passes them all deletes its key's row.</summary>
    public Dictionary<string, object?>? DeleteWhen { get; init; }

    /// <summary>
    /// For change events in JSON without its schema, how decimals are written: <c>base64</c>, with the scale of their columns here,
    /// or <c>text</c>.
    /// </summary>
    public string? Decimals { get; init; }

    /// <summary>How long one answer may take before the sink connects and tries again. Default: <c>30s</c>.</summary>
    public Setting<TimeSpan>? Timeout { get; init; }
}

/// <summary>The keys under <c>oauth</c>.</summary>
public sealed class OauthKeys : Keys
{
    /// <summary>A command that prints a token and its expiry, as JSON.</summary>
    public IReadOnlyList<string>? Command { get; init; }

    /// <summary>How long the command may take. Default: <c>30s</c>.</summary>
    public Setting<TimeSpan>? Timeout { get; init; }
}
