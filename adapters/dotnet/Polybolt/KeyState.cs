using Polybolt.Running;

namespace Polybolt;

/// <summary>What a timer goes by.</summary>
public enum TimerClock
{
    /// <summary>Event time. The timer is due once the watermark has passed it.</summary>
    Event,

    /// <summary>Wall time, as the host reads it when it cuts a batch.</summary>
    Batch,
}

/// <summary>One key's timers, lists and maps. It serves for one call, and throws if it is used after that.</summary>
public abstract class KeyState
{
    private readonly long _time;
    private KeyRows? _rows;

    private protected KeyState(KeyRows rows, long time) => (_rows, _time) = (rows, time);

    /// <summary>The fields that the input is grouped by.</summary>
    public StateKey Key => Rows.Key;

    /// <summary>The time of the tuple or timer being handled, in epoch milliseconds.</summary>
    public long Time => _rows is null ? throw Ended() : _time;

    internal KeyRows Rows => _rows ?? throw Ended();

    /// <summary>Sets a timer, in place of any that this key has with that name.</summary>
    /// <param name="name">What <c>OnTimer</c> is given.</param>
    /// <param name="time">When it is due, in epoch milliseconds.</param>
    /// <param name="clock">What it goes by.</param>
    public void SetTimer(string name, long time, TimerClock clock = TimerClock.Event)
    {
        if (clock is not (TimerClock.Event or TimerClock.Batch)) throw new ArgumentOutOfRangeException(nameof(clock));
        Rows.SetTimer(Checked(name), time, clock);
    }

    /// <summary>Sets a timer for a date, such as <c>Clock.GetUtcNow().AddMinutes(5)</c>.</summary>
    public void SetTimer(string name, DateTimeOffset time, TimerClock clock = TimerClock.Event) =>
        SetTimer(name, time.ToUnixTimeMilliseconds(), clock);

    /// <summary>Removes a timer, if there is one.</summary>
    public void CancelTimer(string name) => Rows.CancelTimer(Checked(name));

    /// <summary>A list for what is too large for one value. A list and a map cannot share a name.</summary>
    public StateList<T> List<T>(string name) => new(this, Checked(name));

    /// <summary>A map for what is too large for one value. A list and a map cannot share a name.</summary>
    public StateMap<TKey, T> Map<TKey, T>(string name) => new(this, Checked(name));

    /// <summary>Removes the value, and all the timers, lists and maps.</summary>
    public virtual void Clear() => Rows.Clear();

    internal void End() => _rows = null;

    internal void CheckOpen() => _ = Rows;

    private static InvalidOperationException Ended() =>
        new("This state was used after its call had returned. Use the one that Process or OnTimer is given.");

    private string Checked(string name)
    {
        CheckOpen();
        ArgumentNullException.ThrowIfNull(name);
        return name;
    }
}

/// <summary>One key's value, timers, lists and maps. It serves for one call, and throws if it is used after that.</summary>
/// <typeparam name="TValue">The type of the value.</typeparam>
public sealed class KeyState<TValue> : KeyState
{
    private readonly HeldValue<TValue> _held;

    internal KeyState(KeyRows rows, HeldValue<TValue> held, long time) : base(rows, time) => _held = held;

    /// <summary>Whether the key has a value.</summary>
    public bool HasValue => Held.Exists;

    /// <summary>
    /// The key's value, which may be changed in place. A key with none gives the type's default, and still has none.
    /// Setting null removes it.
    /// </summary>
    /// <exception cref="ValueException">What is stored is not a <typeparamref name="TValue"/>.</exception>
    public TValue? Value
    {
        get => Held.Get();
        set
        {
            if (value is null) Held.Remove();
            else Held.Set(value);
        }
    }

    private HeldValue<TValue> Held
    {
        get
        {
            CheckOpen();
            return _held;
        }
    }

    /// <summary>Removes the value, and leaves the timers, lists and maps.</summary>
    public void ClearValue() => Held.Remove();

    /// <inheritdoc/>
    public override void Clear()
    {
        base.Clear();
        _held.Remove();
    }
}
