using System.Runtime.CompilerServices;
using Polybolt.Values;
using Polybolt.Wire;

namespace Polybolt.Running;

/// <summary>The timers, lists and maps of the turn's key. They stay in the host: a change is an effect, a read a fetch.</summary>
internal sealed class KeyRows(TurnDriver driver)
{
    private readonly bool _decimals = driver.Link.Handshake.HasDecimals;

    // Those that this turn has set.
    private readonly Dictionary<string, long> _eventTimers = [];
    private StateKey? _key;

    public StateKey Key => _key ??= driver.Key;

    [MethodImpl(Hot.Inline)]
    public void BeginTurn()
    {
        _key = null;
        _eventTimers.Clear();
    }

    [MethodImpl(Hot.Inline)]
    public bool WouldOvertakeTimer(in Call call) => _eventTimers.Count > 0 && _eventTimers.Values.Min() < call.Time;

    public void SetTimer(string name, long time, TimerClock clock)
    {
        var effect = Effect("timer"u8, name, more: 2);
        effect.WriteInteger(time);
        effect.WriteUtf8(clock == TimerClock.Event ? "event"u8 : "batch"u8);
        Add(effect);
        if (clock == TimerClock.Event) _eventTimers[name] = time;
        else _eventTimers.Remove(name);
    }

    public void CancelTimer(string name)
    {
        Add(Effect("cancel"u8, name, more: 0));
        _eventTimers.Remove(name);
    }

    public void Clear()
    {
        Add(Effect("clear"u8, name: null, more: 0));
        _eventTimers.Clear();
    }

    public void Append<T>(string name, T item)
    {
        var effect = Effect("append"u8, name, more: 1);
        StateCodec<T>.Write(effect, item, _decimals, name);
        Add(effect);
    }

    public void Put<TKey, T>(string name, TKey key, T value)
    {
        var effect = Effect("put"u8, name, more: 2);
        StateCodec<TKey>.Write(effect, key, _decimals, name);
        StateCodec<T>.Write(effect, value, _decimals, name);
        Add(effect);
    }

    public void Remove<TKey>(string name, TKey key)
    {
        var effect = Effect("remove"u8, name, more: 1);
        StateCodec<TKey>.Write(effect, key, _decimals, name);
        Add(effect);
    }

    public void Drop(string name) => Add(Effect("drop"u8, name, more: 0));

    public int Count(string name) => checked((int)Fetch<object?>(name, "size"u8, null).Size);

    public Packed? Get<TKey>(string name, TKey key) => Fetch(name, "get"u8, key).Entries is [var entry] ? entry.Items()[1] : null;

    /// <summary>Every entry, with the size that the whole had when it was read, for as long as the state's call lasts.</summary>
    public IEnumerable<(long Size, Packed Key, Packed Value)> Entries(string name, KeyState state)
    {
        Packed cursor = default;
        do
        {
            (var size, var entries, cursor) = Fetch<object>(name, "page"u8, cursor);
            foreach (var entry in entries.Select(entry => entry.Items()))
            {
                yield return (size, entry[0], entry[1]);
                state.CheckOpen();
            }
        }
        while (!cursor.IsNil);
    }

    private static ByteBuffer Effect(ReadOnlySpan<byte> kind, string? name, int more)
    {
        var effect = ByteBuffer.Scratch();
        effect.WriteListHeader(name is null ? 1 : 2 + more);
        effect.WriteUtf8(kind);
        if (name is not null) effect.WriteText(name);
        return effect;
    }

    private void Add(ByteBuffer effect)
    {
        driver.Reports.AddEffect(effect.Written);
        effect.Clear();
    }

    private (long Size, List<Packed> Entries, Packed Cursor) Fetch<T>(string name, ReadOnlySpan<byte> request, T argument)
    {
        var question = ByteBuffer.Scratch();
        question.WriteText(name);
        question.WriteUtf8(request);
        StateCodec<T>.Write(question, argument, _decimals, name);
        var answer = driver.Fetch(question.Written).Items();
        question.Clear();
        return answer is [var size, var entries, var cursor, ..]
            ? (size.As<long>(), entries.Items(), cursor)
            : throw new ProtocolException("an answer is not [size, entries, cursor]");
    }
}
