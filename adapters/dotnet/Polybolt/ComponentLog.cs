using Polybolt.Wire;

namespace Polybolt;

/// <summary>The level of a line in the host's log.</summary>
public enum Severity
{
    /// <summary>The finest detail.</summary>
    Trace,

    /// <summary>Detail for finding faults.</summary>
    Debug,

    /// <summary>The ordinary course of things.</summary>
    Info,

    /// <summary>Something odd that did no harm.</summary>
    Warn,

    /// <summary>Something that went wrong.</summary>
    Error,
}

/// <summary>Writes to the host's log, under the task's name. Before the component runs, lines go to standard error.</summary>
public sealed class ComponentLog
{
    internal ComponentLog() { }

    internal Outbox? Outbox { get; set; }

    /// <summary>Logs at the level <c>trace</c>.</summary>
    public void Trace(string text) => Write(Severity.Trace, text);

    /// <summary>Logs at the level <c>debug</c>.</summary>
    public void Debug(string text) => Write(Severity.Debug, text);

    /// <summary>Logs at the level <c>info</c>.</summary>
    public void Info(string text) => Write(Severity.Info, text);

    /// <summary>Logs at the level <c>warn</c>.</summary>
    public void Warn(string text) => Write(Severity.Warn, text);

    /// <summary>Logs at the level <c>error</c>, with the trace of <paramref name="cause"/>.</summary>
    public void Error(string text, Exception? cause = null) => Write(Severity.Error, cause is null ? text : $"{text}\n{cause}");

    /// <summary>Logs at the given level.</summary>
    public void Write(Severity severity, string text)
    {
        ArgumentNullException.ThrowIfNull(text);
        if (severity is < Severity.Trace or > Severity.Error) throw new ArgumentOutOfRangeException(nameof(severity));
        if (Outbox is { } outbox) outbox.Log(severity, text);
        else Console.Error.WriteLine(text);
    }
}
