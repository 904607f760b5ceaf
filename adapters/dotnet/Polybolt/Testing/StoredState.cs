using Polybolt.Values;

namespace Polybolt.Testing;

/// <summary>A key's state at one moment, as the next call would find it.</summary>
/// <typeparam name="TValue">The type of the value.</typeparam>
public sealed class StoredState<TValue>
{
    private readonly StoredKey _stored;

    internal StoredState(StoredKey stored) => _stored = stored;

    /// <summary>Whether the key has a value.</summary>
    public bool HasValue => !_stored.Value.IsNil;

    /// <summary>The value, or the type's default if there is none.</summary>
    public TValue? Value => HasValue ? StateCodec<TValue>.Read(_stored.Value) : default;

    /// <summary>The timers, by time and then by name.</summary>
    public IReadOnlyList<PendingTimer> Timers =>
        [.. _stored.Timers.Values.OrderBy(timer => timer.Time).ThenBy(timer => timer.Name, StringComparer.Ordinal)];

    /// <summary>The entries of a list.</summary>
    public IReadOnlyList<T> List<T>(string name) => [.. _stored.RowsOf(name).Values.Select(row => StateCodec<T>.Read(row.Value, name))];

    /// <summary>The entries of a map.</summary>
    public IReadOnlyDictionary<TKey, T> Map<TKey, T>(string name) where TKey : notnull => _stored.RowsOf(name).Values
        .ToDictionary(row => StateCodec<TKey>.Read(row.Key, name), row => StateCodec<T>.Read(row.Value, name));
}

/// <summary>A timer that has been set, and has not fired.</summary>
/// <param name="Name">Its name.</param>
/// <param name="Time">When it is due, in epoch milliseconds.</param>
/// <param name="Clock">What it goes by.</param>
public sealed record PendingTimer(string Name, long Time, TimerClock Clock = TimerClock.Event);
