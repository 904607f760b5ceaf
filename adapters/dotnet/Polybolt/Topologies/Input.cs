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

    // Generated from crates/config/src/keys by `make keys`.

    /// <summary>The stream to read. Default: <c>default</c>.</summary>
    public Input Stream(string name) => With("stream", name);

    /// <summary>
    /// Which task gets a tuple. Default: <c>shuffle</c>. It takes <c>shuffle</c>, <c>all</c>, <c>global</c>, <c>direct</c>,
    /// <c>none</c>, <c>local_or_shuffle</c>.
    /// </summary>
    public Input Grouping(string grouping) => With("grouping", grouping);

    /// <summary>
    /// <c>topology</c>, or <c>host</c> for a grouping that need hold only within each host. Default: <c>topology</c>.
    /// </summary>
    public Input Scope(string scope) => With("scope", scope);

    // End of generated keys.

    /// <summary>Equal values of these fields go to one task.</summary>
    public Input Fields(params string[] names) => With("grouping", new { Fields = names });

    /// <summary>Equal values of these fields go to the less used of two tasks.</summary>
    public Input PartialKey(params string[] names) => With("grouping", new { PartialKey = names });

    /// <summary>With a key of any name, spelled as in the topology file.</summary>
    public Input With(string key, object value) => new(_keys.SetItem(key, value));
}
