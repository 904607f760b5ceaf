using Polybolt.Values;

namespace Polybolt;

/// <summary>The record that a tuple came from. What its spout's <c>carry</c> does not list is null.</summary>
public sealed record Origin
{
    /// <summary>The record's topic.</summary>
    public string? Topic { get; init; }

    /// <summary>The record's partition.</summary>
    public int? Partition { get; init; }

    /// <summary>The record's offset.</summary>
    public long? Offset { get; init; }

    /// <summary>The record's headers, which can be emitted as they are.</summary>
    public IReadOnlyDictionary<string, byte[]?>? Headers { get; init; }

    /// <summary>A part by its name in <c>carry</c>.</summary>
    /// <exception cref="KeyNotFoundException">No origin has such a part.</exception>
    public object? this[string key] => key switch
    {
        "topic" => Topic,
        "partition" => (long?)Partition,
        "offset" => Offset,
        "headers" => Headers,
        _ => throw new KeyNotFoundException($"An origin has no \"{key}\"; it has topic, partition, offset and headers."),
    };

    /// <summary>Compares headers by their contents.</summary>
    public bool Equals(Origin? other) => other is not null
        && (Topic, Partition, Offset) == (other.Topic, other.Partition, other.Offset)
        && ValueComparer.Same(Headers?.ToDictionary(), other.Headers?.ToDictionary());

    /// <inheritdoc/>
    public override int GetHashCode() => HashCode.Combine(Topic, Partition, Offset);

    internal static Origin? From(Packed encoded)
    {
        if (encoded.IsNil) return null;
        var parts = encoded.Entries();
        return new Origin
        {
            Topic = parts.At("topic").As<string?>(),
            Partition = parts.At("partition").As<int?>(),
            Offset = parts.At("offset").As<long?>(),
            Headers = parts.At("headers").As<Dictionary<string, byte[]?>?>(),
        };
    }

    internal Dictionary<string, object?> ToMap() =>
        new() { ["topic"] = Topic, ["partition"] = Partition, ["offset"] = Offset, ["headers"] = Headers };
}
