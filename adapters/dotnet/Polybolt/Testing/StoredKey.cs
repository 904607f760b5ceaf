using System.Collections.Immutable;
using Polybolt.Values;
using Rows = System.Collections.Immutable.ImmutableSortedDictionary<string, (Polybolt.Values.Packed Key, Polybolt.Values.Packed Value)>;

namespace Polybolt.Testing;

/// <summary>What the host keeps for one key. It never changes, so a failed turn is undone by dropping its copy.</summary>
internal sealed record StoredKey(CanonicalKey Key)
{
    private const int PageSize = 1000;

    private static readonly Rows NoRows = Rows.Empty.WithComparers(StringComparer.Ordinal);

    public Packed Value { get; init; }

    /// <summary>The time of its latest tuple.</summary>
    public long Latest { get; init; } = long.MinValue;

    public ImmutableDictionary<string, PendingTimer> Timers { get; init; } = [];

    public bool IsEmpty => Value.IsNil && Timers.IsEmpty && Collections.Values.All(rows => rows.IsEmpty);

    private ImmutableDictionary<string, Rows> Collections { get; init; } = [];

    /// <summary>The entries of a list or a map, by the ids of their keys.</summary>
    public Rows RowsOf(string name) => Collections.GetValueOrDefault(name, NoRows);

    public StoredKey Apply(List<Packed> effect)
    {
        if (effect is [_]) return this with { Timers = [], Collections = [] };
        var name = effect[1].As<string>();
        return effect[0].As<string>() switch
        {
            "timer" => this with { Timers = Timers.SetItem(name, TimerOf(name, effect[2], effect[3])) },
            "cancel" => this with { Timers = Timers.Remove(name) },
            "append" => Put(name, CanonicalKey.Of(RowsOf(name).Count), effect[2]),
            "put" => Put(name, CanonicalKey.Of(effect[2]), effect[3]),
            "remove" => With(name, RowsOf(name).Remove(CanonicalKey.Of(effect[2]).Id)),
            _ => With(name, NoRows),
        };
    }

    public Packed Answer(string name, string request, Packed argument)
    {
        var rows = RowsOf(name);
        var after = request == "page" ? argument.As<string?>() : null;
        List<string> ids = request switch
        {
            "get" => [.. new[] { CanonicalKey.Of(argument).Id }.Where(rows.ContainsKey)],
            "page" => [.. rows.Keys.Where(id => string.CompareOrdinal(id, after) > 0).Take(PageSize)],
            _ => [],
        };
        var entries = ids.Select(id => new[] { rows[id].Key, rows[id].Value });
        return ValueEncoder.Pack(new object?[] { rows.Count, entries, ids.Count == PageSize ? ids[^1] : null });
    }

    private static PendingTimer TimerOf(string name, Packed time, Packed clock) =>
        new(name, time.As<long>(), Enum.Parse<TimerClock>(clock.As<string>(), ignoreCase: true));

    private StoredKey Put(string name, CanonicalKey key, Packed value) => With(name, RowsOf(name).SetItem(key.Id, (key.Value, value)));

    private StoredKey With(string name, Rows rows) => this with { Collections = Collections.SetItem(name, rows) };
}
