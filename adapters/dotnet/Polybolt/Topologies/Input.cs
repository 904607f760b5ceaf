using System.Collections.Immutable;

namespace Polybolt.Topologies;

/// <summary>A subscription to a component. Each method gives a new one: <c>split.Stream("words").Fields("word")</c>.</summary>
public sealed class Input : IStandIn
{
    private readonly ImmutableSortedDictionary<string, object> _keys;

    /// <summary>To the default stream of the component with this name, shuffled.</summary>
    public Input(string from) : this(ImmutableSortedDictionary<string, object>.Empty.Add("from", from)) { }

    private Input(ImmutableSortedDictionary<string, object> keys) => _keys = keys;

    object IStandIn.Value => _keys.Count == 1 ? _keys["from"] : _keys;

    /// <summary>A component's name stands for its default stream.</summary>
    public static implicit operator Input(string from) => new(from);

    /// <summary>To another of its streams.</summary>
    public Input Stream(string name) => With("stream", name);

    /// <summary>Grouped by <c>"shuffle"</c>, <c>"all"</c>, <c>"global"</c> or <c>"direct"</c>.</summary>
    public Input Grouping(string grouping) => With("grouping", grouping);

    /// <summary>Equal values of these fields go to one task.</summary>
    public Input Fields(params string[] names) => With("grouping", new { Fields = names });

    /// <summary>Equal values of these fields go to the less used of two tasks.</summary>
    public Input PartialKey(params string[] names) => With("grouping", new { PartialKey = names });

    /// <summary><c>"host"</c> says that the grouping need only hold within each host.</summary>
    public Input Scope(string scope) => With("scope", scope);

    /// <summary>With a key of any name, spelled as in the topology file.</summary>
    public Input With(string key, object value) => new(_keys.SetItem(key, value));
}
