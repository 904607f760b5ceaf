namespace Polybolt.Topologies;

/// <summary>A topology's own keys.</summary>
public sealed class TopologyKeys : Keys
{
    /// <summary>The cluster that spouts and sinks inherit.</summary>
    public KafkaKeys? Kafka { get; init; }

    /// <summary>Settings handed to every process.</summary>
    public Dictionary<string, object?>? Config { get; init; }

    /// <summary>Runs it in batches.</summary>
    public ExactlyOnceKeys? ExactlyOnce { get; init; }

    /// <summary>Spreads its keyed edges over many hosts.</summary>
    public ClusterKeys? Cluster { get; init; }

    /// <summary>How long the end may take after a signal.</summary>
    public Setting<TimeSpan>? DrainTimeout { get; init; }

    /// <summary>The longest frame, message or line.</summary>
    public Setting<long>? MaxFrameBytes { get; init; }
}

/// <summary>How the input is cut into batches.</summary>
public sealed class ExactlyOnceKeys : Keys
{
    /// <summary>The most records in a batch.</summary>
    public Setting<long>? BatchSize { get; init; }

    /// <summary>The same in bytes.</summary>
    public Setting<long>? BatchBytes { get; init; }

    /// <summary>The longest time from one cut to the next.</summary>
    public Setting<TimeSpan>? Interval { get; init; }

    /// <summary>What may wait in memory for states and sinks.</summary>
    public Setting<long>? StagingBytes { get; init; }

    /// <summary>The journal's topic.</summary>
    public string? Topic { get; init; }
}

/// <summary>The internal topics between hosts.</summary>
public sealed class ClusterKeys : KafkaKeys
{
    /// <summary>Of each topic.</summary>
    public Setting<long>? Partitions { get; init; }

    /// <summary>How their names start.</summary>
    public string? TopicPrefix { get; init; }

    /// <summary>How long they keep a record.</summary>
    public Setting<TimeSpan>? Retention { get; init; }

    /// <summary>How far a stage may fall behind the one before it.</summary>
    public Setting<long>? MaxLag { get; init; }

    /// <summary>How a stage replays a failed tuple.</summary>
    public RetryKeys? Retry { get; init; }

    /// <summary>Where a stage puts a tuple that cannot be handled.</summary>
    public DeadLetterKeys? DeadLetters { get; init; }
}
