using Polybolt.Values;
using Polybolt.Wire;

namespace Polybolt.Testing;

/// <summary>An emitted tuple, as the next bolt would get it. Two are equal if their contents are.</summary>
public sealed record Emitted
{
    /// <summary>Makes one to compare with. The values pass through the codec, so <c>1</c> and <c>1L</c> are the same.</summary>
    public Emitted(params object?[]? values)
    {
        var buffer = new ByteBuffer();
        ValueEncoder.WriteTuple(buffer, ValueEncoder.Arguments(values), fields: null);
        Values = buffer.AsPacked().Items().ConvertAll(value => value.As<object?>());
    }

    /// <summary>The values, as <c>Get&lt;object?&gt;</c> gives them.</summary>
    public IReadOnlyList<object?> Values { get; }

    /// <summary>The stream.</summary>
    public string Stream { get; init; } = Outputs.DefaultStream;

    /// <summary>The ids of the inputs that it is anchored to.</summary>
    public IReadOnlyList<long> Anchors { get; init; } = [];

    /// <summary>The receiver of a direct emit.</summary>
    public int? Task { get; init; }

    /// <inheritdoc/>
    public bool Equals(Emitted? other) => other is not null
        && (Stream, Task) == (other.Stream, other.Task)
        && Anchors.SequenceEqual(other.Anchors)
        && ValueComparer.Same(Values, other.Values, exactly: true);

    /// <inheritdoc/>
    public override int GetHashCode() => HashCode.Combine(Stream, Task, ValueComparer.Hash(Values));

    /// <inheritdoc/>
    public override string ToString()
    {
        var tuple = new ByteBuffer();
        ValueEncoder.WriteTuple(tuple, [.. Values], fields: null);
        var target = Task is { } task ? $" to task {task}" : "";
        return $"{tuple.AsPacked()} on {Stream}{target}, anchored to [{string.Join(", ", Anchors)}]";
    }
}

/// <summary>An input that failed.</summary>
/// <param name="Id">The input's id.</param>
/// <param name="Error">The message, with the trace of an ordinary exception.</param>
/// <param name="Rejected">Whether it would go straight to the dead letters.</param>
public sealed record Failure(long Id, string Error, bool Rejected)
{
    /// <summary>When it would be replayed, if the bolt asked for a time.</summary>
    public TimeSpan? RetryAfter { get; init; }

    /// <summary>Whether waiting may cure the error, so that for a time it would cost no attempt.</summary>
    public bool Transient { get; init; }
}

/// <summary>A line for the host's log.</summary>
/// <param name="Severity">Its level.</param>
/// <param name="Text">Its text.</param>
public sealed record LogLine(Severity Severity, string Text);
