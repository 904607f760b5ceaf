using Polybolt.Values;

namespace Polybolt.Testing;

/// <summary>Starts a <see cref="KeyedHarness{TValue}"/>.</summary>
public static class KeyedHarness
{
    /// <summary>Makes a harness and runs the bolt's start-up hook. The key is <see cref="HarnessOptions.KeyFields"/>.</summary>
    public static async Task<KeyedHarness<TValue>> StartAsync<TValue>(KeyedBolt<TValue> bolt, HarnessOptions? options = null)
    {
        var harness = new KeyedHarness<TValue>(bolt, options ?? new HarnessOptions());
        await harness.PrepareAsync().ConfigureAwait(false);
        return harness;
    }
}

/// <summary>
/// Tests a keyed bolt with no host. A tuple is handled when it is fed, or with <see cref="HarnessOptions.OrderByTime"/>
/// once the watermark has passed it.
/// </summary>
/// <typeparam name="TValue">The type of a key's value.</typeparam>
public sealed class KeyedHarness<TValue> : TurnHarness
{
    private const int MaxTimersAtOnce = 100_000;

    private readonly SortedDictionary<string, StoredKey> _keys = new(StringComparer.Ordinal);
    private readonly PriorityQueue<FedTuple, (long Time, int Input, long Number)> _held = new();
    private long _fedCount;

    internal KeyedHarness(KeyedBolt<TValue> bolt, HarnessOptions options) : base(bolt, options, "keyed") { }

    /// <summary>The keys that have a value, a timer, a list or a map.</summary>
    public IReadOnlyList<StateKey> Keys => [.. _keys.Values.Select(stored => new StateKey(stored.Key.Value))];

    /// <summary>The state of a key, given the values of its fields.</summary>
    public StoredState<TValue> StateOf(params object?[]? key)
    {
        var values = ValueEncoder.Arguments(key);
        return values.Length == Options.KeyFields.Count
            ? new(Stored(CanonicalKey.Of(values)))
            : throw new ArgumentException($"{values.Length} value(s) for the key [{string.Join(", ", Options.KeyFields)}].");
    }

    /// <summary>Moves the <see cref="Harness.Clock"/> on, and fires the <see cref="TimerClock.Batch"/> timers below it.</summary>
    public void AdvanceClock(TimeSpan time)
    {
        CheckOpen();
        Clock.Advance(time);
        RunDue();
    }

    internal Task PrepareAsync() => StepAsync(Driver.PrepareAsync);

    private protected override bool Accept(FedTuple tuple)
    {
        if (!Options.OrderByTime) Process(tuple);
        else if (tuple.Time >= Watermark) _held.Enqueue(tuple, (tuple.Time, tuple.Input, _fedCount++));
        else return false;
        return true;
    }

    private protected override void RunDue()
    {
        for (var fired = 0; ;)
        {
            var (key, timer) = NextTimer();
            var tupleIsDue = _held.TryPeek(out var tuple, out _) && (HasEnded || tuple.Time < Watermark);
            if (tupleIsDue && (timer is not { Clock: TimerClock.Event } || tuple!.Time <= timer.Time)) Process(_held.Dequeue());
            else if (timer is null) break;
            else if (++fired <= MaxTimersAtOnce) Fire(key, timer);
            else throw new InvalidOperationException($"{MaxTimersAtOnce} timers fired at once, and \"{timer.Name}\" is due.");
        }
        foreach (var key in _keys.Values.Where(key => HasExpired(key, Watermark)).ToList()) _keys.Remove(key.Key.Id);
    }

    private (StoredKey Key, PendingTimer? Timer) NextTimer()
    {
        var now = Clock.GetUtcNow().ToUnixTimeMilliseconds();
        var due = _keys.Values.SelectMany(key => key.Timers.Values, (key, timer) => (Key: key, Timer: timer))
            .Where(it => it.Timer.Clock == TimerClock.Batch ? it.Timer.Time <= now : HasEnded || it.Timer.Time < Watermark);
        return due.OrderBy(it => (it.Timer.Clock, it.Timer.Time))
            .ThenBy(it => it.Timer.Name, StringComparer.Ordinal)
            .FirstOrDefault();
    }

    private void Process(FedTuple tuple)
    {
        var key = Stored(tuple.Key);
        if (Options.OrderByTime && HasExpired(key, tuple.Time)) key = new StoredKey(tuple.Key);
        Keep(Call(key with { Latest = Math.Max(key.Latest, tuple.Time) }, tuple.Call) ?? key);
    }

    private void Fire(StoredKey key, PendingTimer timer)
    {
        key = key with { Timers = key.Timers.Remove(timer.Name) };
        var after = Call(key, timer.Name, timer.Time) ?? key;
        // Or a timer that sets itself again would keep the input from ending.
        var dropped = after.Timers.Values.Where(set => HasEnded && set.Clock == TimerClock.Event
            && set != key.Timers.GetValueOrDefault(set.Name));
        Keep(after with { Timers = after.Timers.RemoveRange(dropped.Select(set => set.Name)) });
    }

    private bool HasExpired(StoredKey key, long time) =>
        Options.Ttl is { } ttl && key.Timers.IsEmpty && key.Latest + (long)ttl.TotalMilliseconds < time;

    private StoredKey Stored(CanonicalKey key) => _keys.GetValueOrDefault(key.Id) ?? new StoredKey(key);

    private void Keep(StoredKey key)
    {
        if (key.IsEmpty) _keys.Remove(key.Key.Id);
        else _keys[key.Key.Id] = key;
    }
}
