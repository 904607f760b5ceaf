namespace Polybolt.Topologies;

/// <summary>The keys of a component that is a child process.</summary>
public abstract class ProcessKeys : Keys
{
    /// <summary>The program and its arguments, in place of a class.</summary>
    public IReadOnlyList<string>? Command { get; init; }

    /// <summary>Tasks, or <c>"auto"</c>.</summary>
    public Setting<long>? Parallelism { get; init; }

    /// <summary>The working folder.</summary>
    public string? Cwd { get; init; }

    /// <summary>Variables added to the host's.</summary>
    public Dictionary<string, object?>? Env { get; init; }

    /// <summary>Settings laid over the topology's.</summary>
    public Dictionary<string, object?>? Config { get; init; }

    /// <summary><c>"json"</c> or <c>"msgpack"</c>.</summary>
    public string? Serializer { get; init; }

    /// <summary>What one task handles at once, or <c>"auto"</c>.</summary>
    public Setting<long>? Concurrency { get; init; }

    /// <summary>When a batching bolt handles a group.</summary>
    public BatchKeys? Batch { get; init; }

    /// <summary>Silence allowed from a task that has unread work.</summary>
    public Setting<TimeSpan>? Timeout { get; init; }

    /// <summary>How long a task may keep a tuple.</summary>
    public Setting<TimeSpan>? HoldTimeout { get; init; }

    /// <summary>Time allowed from start to ready.</summary>
    public Setting<TimeSpan>? StartupTimeout { get; init; }

    /// <summary>Its fields or a spout's picks, or its fields by stream.</summary>
    public OutputList? Outputs { get; init; }
}

/// <summary>A spout's keys.</summary>
public sealed class SpoutKeys : ProcessKeys
{
    /// <summary>The topics to read.</summary>
    public KafkaSpoutKeys? Kafka { get; init; }

    /// <summary>The file to read.</summary>
    public FileKeys? File { get; init; }

    /// <summary><c>"text"</c>, <c>"bytes"</c>, <c>"json"</c>, or a map such as <c>new { Avro = new { Registry = url } }</c>.</summary>
    public object? Format { get; init; }

    /// <summary>The same for keys.</summary>
    public object? KeyFormat { get; init; }

    /// <summary>Tests that a record must pass, by pick.</summary>
    public Dictionary<string, object?>? Where { get; init; }

    /// <summary><c>"dead_letter"</c> or <c>"skip"</c>.</summary>
    public string? OnDecodeError { get; init; }

    /// <summary>How a failed record is replayed.</summary>
    public RetryKeys? Retry { get; init; }

    /// <summary>Where a record goes that cannot be handled.</summary>
    public DeadLetterKeys? DeadLetters { get; init; }

    /// <summary>What watermarks go by.</summary>
    public EventTimeKeys? EventTime { get; init; }

    /// <summary><c>"key"</c> keeps one unfinished record for each key.</summary>
    public string? Ordered { get; init; }

    /// <summary>What bolts see of a record's origin.</summary>
    public IReadOnlyList<string>? Carry { get; init; }

    /// <summary>The most unfinished records.</summary>
    public Setting<long>? MaxPending { get; init; }

    /// <summary>The same in bytes.</summary>
    public Setting<long>? MaxPendingBytes { get; init; }
}

/// <summary>A bolt's keys.</summary>
public sealed class BoltKeys : ProcessKeys
{
    /// <summary>What it subscribes to.</summary>
    public IReadOnlyList<Input>? Inputs { get; init; }

    /// <summary>The period of its ticks.</summary>
    public Setting<TimeSpan>? Tick { get; init; }

    /// <summary>Makes it a state.</summary>
    public StateKeys? State { get; init; }

    /// <summary>Such as <c>"100/s"</c>.</summary>
    public string? RateLimit { get; init; }

    /// <summary>The most tasks that it may be given.</summary>
    public Setting<long>? MaxParallelism { get; init; }

    /// <summary>The bound on <c>"auto"</c> concurrency.</summary>
    public Setting<long>? MaxConcurrency { get; init; }
}

/// <summary>A sink's keys.</summary>
public sealed class SinkKeys : Keys
{
    /// <summary>What it subscribes to.</summary>
    public IReadOnlyList<Input>? Inputs { get; init; }

    /// <summary>The file to append to.</summary>
    public FileKeys? File { get; init; }

    /// <summary>The topic to write to.</summary>
    public KafkaSinkKeys? Kafka { get; init; }

    /// <summary>The table to write to.</summary>
    public SqlKeys? Sql { get; init; }

    /// <summary><c>"text"</c>, <c>"bytes"</c>, <c>"json"</c>, or a map such as <c>new { Avro = new { Registry = url } }</c>.</summary>
    public object? Format { get; init; }

    /// <summary>The same for keys.</summary>
    public object? KeyFormat { get; init; }
}

/// <summary>When a batching bolt handles a group.</summary>
public sealed class BatchKeys : Keys
{
    /// <summary>At this many tuples.</summary>
    public Setting<long>? Size { get; init; }

    /// <summary>Or at this age.</summary>
    public Setting<TimeSpan>? Age { get; init; }
}

/// <summary>A state's keys.</summary>
public sealed class StateKeys : Keys
{
    /// <summary>Fixed for the life of its data.</summary>
    public Setting<long>? Shards { get; init; }
}

/// <summary>How a failed record is replayed.</summary>
public sealed class RetryKeys : Keys
{
    /// <summary>Tries in all.</summary>
    public Setting<long>? Attempts { get; init; }

    /// <summary>The first wait.</summary>
    public Setting<TimeSpan>? Backoff { get; init; }

    /// <summary>The longest wait.</summary>
    public Setting<TimeSpan>? MaxBackoff { get; init; }

    /// <summary>Records that may fail in a row before the spout pauses.</summary>
    public Setting<long>? Breaker { get; init; }
}

/// <summary>What watermarks go by.</summary>
public sealed class EventTimeKeys : Keys
{
    /// <summary>The pick that holds a record's time.</summary>
    public string? Field { get; init; }

    /// <summary>How long to wait for a quiet partition.</summary>
    public Setting<TimeSpan>? Idle { get; init; }
}
