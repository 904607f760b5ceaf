using System.Diagnostics;
using System.Globalization;
using System.Text;

namespace Polybolt.Running;

/// <summary>Carries <see cref="Trace"/> to the host's log, with its levels.</summary>
internal sealed class HostTraceListener(ComponentLog log) : TraceListener("polybolt")
{
    private const int LongestLine = 64 << 10;

    private readonly StringBuilder _line = new();

    public override void Write(string? message)
    {
        if (_line.Append(message).Length >= LongestLine) WriteLine("");
    }

    public override void WriteLine(string? message)
    {
        log.Info(_line.Append(message).ToString());
        _line.Clear();
    }

    public override void Flush()
    {
        if (_line.Length > 0) WriteLine("");
    }

    public override void TraceEvent(TraceEventCache? eventCache, string source, TraceEventType eventType, int id, string? message)
    {
        var severity = eventType switch
        {
            TraceEventType.Critical or TraceEventType.Error => Severity.Error,
            TraceEventType.Warning => Severity.Warn,
            TraceEventType.Information => Severity.Info,
            _ => Severity.Debug,
        };
        log.Write(severity, message ?? "");
    }

    public override void TraceEvent(
        TraceEventCache? eventCache, string source, TraceEventType eventType, int id, string? format, params object?[]? args)
    {
        var message = format is null || args is null ? format : string.Format(CultureInfo.InvariantCulture, format, args);
        TraceEvent(eventCache, source, eventType, id, message);
    }
}
