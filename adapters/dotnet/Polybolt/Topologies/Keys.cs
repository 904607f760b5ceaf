using System.Collections;
using System.Text.Json.Serialization;

namespace Polybolt.Topologies;

/// <summary>A map of a topology. Each property is the topology file's key of that name, and the host checks them.</summary>
public abstract class Keys
{
    [JsonInclude]
    [JsonExtensionData]
    internal Dictionary<string, object?> Others { get; } = [];

    /// <summary>It was given as <c>false</c>, and is written so.</summary>
    internal bool IsOff { get; init; }

    /// <summary>A key of any name, spelled as in the topology file.</summary>
    public object? this[string key]
    {
        get => Others[key];
        init => Others.Add(key, value);
    }
}

/// <summary>A number or a duration, or text that stands for one: <c>"64MiB"</c>, <c>"5s"</c>, <c>"${TASKS}"</c>.</summary>
public readonly record struct Setting<T> : IStandIn where T : struct
{
    private readonly object _value;

    private Setting(object value) => _value = value;

    object IStandIn.Value => _value;

    /// <summary>The value itself.</summary>
    public static implicit operator Setting<T>(T value) => new(value);

    /// <summary>Text, which the host reads.</summary>
    public static implicit operator Setting<T>(string text) => new(text);
}

/// <summary>Fields, as in <c>["word", "count"]</c>, or fields by stream, as in <c>new() { ["rejects"] = ["line"] }</c>.</summary>
public sealed class OutputList : IEnumerable<object>, IStandIn
{
    private readonly List<object> _fields = [];
    private readonly Dictionary<string, object> _streams = [];

    object IStandIn.Value => _streams.Count == 0 ? _fields : _streams;

    /// <summary>The fields of a stream.</summary>
    public IReadOnlyList<string> this[string stream]
    {
        get => (IReadOnlyList<string>)_streams[stream];
        init => _streams.Add(stream, value);
    }

    /// <summary>Adds a field or a pick, or a renamed pick such as <c>new { Uid = "value.user.id" }</c>.</summary>
    public void Add(object field)
    {
        if (_fields.Count == 0 && _streams.Count > 0) _streams.Add("default", _fields);
        _fields.Add(field);
    }

    /// <inheritdoc/>
    public IEnumerator<object> GetEnumerator() => _fields.GetEnumerator();

    IEnumerator IEnumerable.GetEnumerator() => GetEnumerator();
}

/// <summary>What a description holds another value for.</summary>
internal interface IStandIn
{
    object Value { get; }
}
