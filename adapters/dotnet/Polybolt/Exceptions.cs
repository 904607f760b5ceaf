namespace Polybolt;

/// <summary>Throw this for a bad record that no retry can cure. It goes straight to the dead letters.</summary>
/// <param name="why">What is wrong with the record.</param>
/// <param name="cause">The error that showed it, if there was one.</param>
public sealed class RejectException(string why, Exception? cause = null) : Exception(why, cause);

/// <summary>Throw this to have the record replayed later, with no attempt charged. On Storm it is a plain fail.</summary>
/// <param name="after">How long to wait. A negative time, such as that to a date gone by, counts as none.</param>
/// <param name="why">What the record is waiting for.</param>
/// <param name="cause">The error that showed it, if there was one.</param>
public sealed class RetryException(TimeSpan after, string why = RetryException.UsualReason, Exception? cause = null)
    : Exception(why, cause)
{
    internal const string UsualReason = "The bolt asked to try again later.";

    /// <summary>How long to wait.</summary>
    public TimeSpan After { get; } = after;
}

/// <summary>Throw this from any hook to stop the whole run, with exit status 1.</summary>
/// <param name="why">Why the run cannot go on.</param>
/// <param name="cause">The error that showed it, if there was one.</param>
public sealed class FatalException(string why, Exception? cause = null) : Exception(why, cause);

/// <summary>An emit does not fit the topology: its stream, its number of values, its task or its size is wrong.</summary>
/// <param name="message">The stream, and what is wrong.</param>
public sealed class EmitException(string message) : Exception(message);

/// <summary>A value cannot be emitted, or cannot be read as the type asked for, without changing it.</summary>
/// <param name="message">The field, and what is wrong.</param>
/// <param name="cause">The error behind this one, if there was one.</param>
public sealed class ValueException(string message, Exception? cause = null) : Exception(message, cause)
{
    internal static ValueException At(string action, int index, string[]? fields, ValueException error)
    {
        var place = index < fields?.Length ? $"the field \"{fields[index]}\"" : $"value {index}";
        return new ValueException($"{action} {place}: {error.Message}.", error.InnerException);
    }
}

/// <summary>The bytes are not what the protocol allows.</summary>
internal sealed class ProtocolException(string message, Exception? cause = null) : Exception(message, cause);
