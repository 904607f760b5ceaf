using System.Runtime.CompilerServices;
using Polybolt.Values;

namespace Polybolt.Wire;

/// <summary>One call of a turn. <c>Head</c> is an input's index, or a name; the rest depends on it.</summary>
internal readonly record struct Call(Packed Head, Packed Second, Packed Third, Packed Fourth)
{
    public bool IsTuple => Head.Kind == Kind.Integer;

    /// <summary>The time of a tuple or a timer.</summary>
    public long Time => Second.As<long>();
}

/// <summary>Walks once over the turns of a frame, and the calls of each. What it gives is valid until the next frame.</summary>
internal sealed class TurnReader
{
    // A copy, because a fetch reads on in the inbox.
    private readonly ByteBuffer _frame = new();
    private ArraySegment<byte> _bytes;
    private int _position;
    private long _turnsLeft;
    private long _itemsAfterCalls;
    private long _callsLeft;

    public long Id { get; private set; }

    public Packed Key { get; private set; }

    public Packed Value { get; private set; }

    public void Open(PackedMap frame)
    {
        _frame.Clear();
        _frame.Append(frame.At("turns").Bytes);
        (_bytes, _position, _callsLeft, _itemsAfterCalls) = (_frame.AsPacked().Bytes, 0, 0, 0);
        Id = frame.At("id").As<long>() - 1;
        _turnsLeft = OpenList(atLeast: 0);
    }

    /// <summary>Moves to the next turn, past any calls that were not made.</summary>
    [MethodImpl(Hot.Path)]
    public bool NextTurn()
    {
        if (_turnsLeft == 0) return false;
        _turnsLeft--;
        if (_callsLeft + _itemsAfterCalls > 0) Take(_callsLeft + _itemsAfterCalls);
        Id++;
        _itemsAfterCalls = OpenList(atLeast: 3) - 3;
        Key = Take();
        Value = Take();
        _callsLeft = OpenList(atLeast: 0);
        return true;
    }

    [MethodImpl(Hot.Path)]
    public bool NextCall(out Call call)
    {
        call = default;
        if (_callsLeft == 0) return false;
        _callsLeft--;
        var items = OpenList(atLeast: 2);
        call = new Call(Take(), Take(), items > 2 ? Take() : default, items > 3 ? Take() : default);
        if (items > 4) Take(items - 4);
        return true;
    }

    [MethodImpl(Hot.Inline)]
    private long OpenList(int atLeast)
    {
        var reader = new MsgpackReader(_bytes.AsSpan(_position));
        var header = reader.Read();
        if (header.Kind != Kind.List || header.Number < atLeast) throw new ProtocolException("a turn or a call is malformed");
        _position += reader.Position;
        return header.Number;
    }

    [MethodImpl(Hot.Inline)]
    private Packed Take(long values = 1)
    {
        var reader = new MsgpackReader(_bytes.AsSpan(_position));
        reader.Skip(values);
        _position += reader.Position;
        return new Packed(_bytes.Slice(_position - reader.Position, reader.Position));
    }
}
