namespace Polybolt.Topologies;

/// <summary>A Kafka cluster.</summary>
public class KafkaKeys : Keys
{
    /// <summary><c>HOST:PORT</c>, comma-separated.</summary>
    public string? Brokers { get; init; }

    /// <summary>librdkafka's settings.</summary>
    public Dictionary<string, object?>? Properties { get; init; }

    /// <summary>Where tokens come from.</summary>
    public OauthKeys? Oauth { get; init; }
}

/// <summary>A command that prints tokens.</summary>
public sealed class OauthKeys : Keys
{
    /// <summary>The program and its arguments.</summary>
    public IReadOnlyList<string>? Command { get; init; }

    /// <summary>How long it may run.</summary>
    public Setting<TimeSpan>? Timeout { get; init; }
}

/// <summary>The topics that a spout reads.</summary>
public sealed class KafkaSpoutKeys : KafkaKeys
{
    /// <summary>Their names.</summary>
    public IReadOnlyList<string>? Topics { get; init; }

    /// <summary>The consumer group.</summary>
    public string? Group { get; init; }

    /// <summary><c>"earliest"</c>, <c>"latest"</c>, a <see cref="DateTimeOffset"/>, or offsets by partition.</summary>
    public object? Start { get; init; }

    /// <summary><c>"fail"</c> or <c>"earliest"</c>.</summary>
    public string? OnOutOfRange { get; init; }
}

/// <summary>The topic that a sink, or a store of dead letters, writes.</summary>
public sealed class KafkaSinkKeys : KafkaKeys
{
    /// <summary>Its name, or <c>new { Field = "topic" }</c>.</summary>
    public object? Topic { get; init; }

    /// <summary>The field that is a record's key.</summary>
    public string? Key { get; init; }

    /// <summary>The field that is its value.</summary>
    public string? Value { get; init; }

    /// <summary>The field that holds its headers.</summary>
    public string? Headers { get; init; }

    /// <summary>The field that is its time.</summary>
    public string? Timestamp { get; init; }
}

/// <summary>A file.</summary>
public sealed class FileKeys : Keys
{
    /// <summary>Relative to the program's folder; <c>"-"</c> is standard input or output.</summary>
    public string? Path { get; init; }
}

/// <summary>Where dead letters go.</summary>
public sealed class DeadLetterKeys : Keys
{
    /// <summary>To a file.</summary>
    public FileKeys? File { get; init; }

    /// <summary>Or to a topic.</summary>
    public KafkaSinkKeys? Kafka { get; init; }
}

/// <summary>The table that a sink writes.</summary>
public sealed class SqlKeys : Keys
{
    /// <summary>The database.</summary>
    public string? Url { get; init; }

    /// <summary>The table's name.</summary>
    public string? Table { get; init; }

    /// <summary>The schema that holds it.</summary>
    public string? Schema { get; init; }

    /// <summary>The columns that make a write an upsert.</summary>
    public IReadOnlyList<string>? Key { get; init; }

    /// <summary>The columns that an upsert sums.</summary>
    public IReadOnlyList<string>? Add { get; init; }

    /// <summary>How numbers become times, by column.</summary>
    public Dictionary<string, object?>? Cast { get; init; }

    /// <summary>The columns in which a number may be rounded to fit.</summary>
    public IReadOnlyList<string>? Round { get; init; }

    /// <summary>Tests that make a tuple a delete.</summary>
    public Dictionary<string, object?>? DeleteWhen { get; init; }

    /// <summary>How long the database may take to answer.</summary>
    public Setting<TimeSpan>? Timeout { get; init; }
}
