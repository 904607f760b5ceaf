using Polybolt.Values;

namespace Polybolt.Wire;

internal enum MetricKind
{
    Counter,
    Gauge,
    Histogram,
}

/// <summary>The measurements taken since the last report.</summary>
internal sealed class MetricSet
{
    private const int EntryBytes = 40;
    private const int NumberBytes = 9;

    private readonly Dictionary<(MetricKind Kind, string Name), List<double>> _values = [];

    /// <summary>The most that the set takes when written.</summary>
    public int Bytes { get; private set; }

    public void Add(MetricKind kind, string name, double value)
    {
        if (!_values.TryGetValue((kind, name), out var values))
        {
            _values[(kind, name)] = [value];
            Bytes += EntryBytes + (3 * name.Length);
        }
        else if (kind == MetricKind.Histogram)
        {
            values.Add(value);
            Bytes += NumberBytes;
        }
        else values[0] = kind == MetricKind.Counter ? values[0] + value : value;
    }

    public void MoveTo(ByteBuffer target)
    {
        target.WriteListHeader(_values.Count);
        foreach (var ((kind, name), values) in _values)
        {
            var entry = new MapWriter(target);
            entry.Key("name"u8).WriteText(name, lossy: true);
            entry.Key("kind"u8).WriteText(kind.ToString().ToLowerInvariant());
            if (kind == MetricKind.Histogram) entry.Key("values"u8).WriteListHeader(values.Count);
            else entry.Key("value"u8);
            foreach (var value in values) WriteNumber(target, value);
        }
        _values.Clear();
        Bytes = 0;
    }

    private static void WriteNumber(ByteBuffer target, double value)
    {
        if (double.IsInteger(value) && Math.Abs(value) < 1L << 53) target.WriteInteger((long)value);
        else target.WriteFloat(value);
    }
}
