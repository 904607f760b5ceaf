using System.Runtime.CompilerServices;
using Polybolt.Values;

namespace Polybolt.Wire;

/// <summary>
/// Hands out the tuples of a frame or message. Each gets a copy of its own bytes, still encoded, so the user may keep it
/// while the input buffer is used again, and it pins no more than itself.
/// </summary>
internal sealed class TupleReader
{
    private readonly Sender _sender;
    private readonly byte[]? _classicId;
    private readonly ArraySegment<byte> _tuples;
    private readonly ArraySegment<byte> _keys;
    private readonly ArraySegment<byte> _origins;
    private int _tuplesRead;
    private int _originsRead;
    private int _keysRead;
    private long _nextId;
    private long _left;

    /// <summary>Reads a <c>tuples</c> frame.</summary>
    public TupleReader(PackedMap frame, Handshake handshake)
    {
        _sender = handshake.SenderOf(frame.At("source"), frame.At("stream"), frame.At("task"));
        _nextId = frame.At("id").As<long>();
        (_tuples, _left) = Open(frame.At("tuples"));
        (_keys, _) = Open(frame.At("keys"));
        (_origins, _) = Open(frame.At("origins"));
    }

    /// <summary>Reads a classic message, whose one tuple gets the id <paramref name="id"/> inside the adapter.</summary>
    public TupleReader(PackedMap message, Handshake handshake, long id)
    {
        if (message.At("id").IsNil || message.At("tuple").Kind != Kind.List)
        {
            throw new ProtocolException("a message for a bolt has no id or no tuple");
        }
        _sender = handshake.SenderOf(message.At("comp"), message.At("stream"), message.At("task"));
        _classicId = [.. message.At("id").Bytes];
        (_tuples, _nextId, _left) = (message.At("tuple").Bytes, id, 1);
    }

    [MethodImpl(Hot.Path)]
    public StreamTuple? Next()
    {
        if (_left == 0) return null;
        _left--;
        var sender = _originsRead == _origins.Count ? _sender : WithNextOrigin();
        return new StreamTuple(sender, _nextId++, Take(_tuples, ref _tuplesRead).ToArray(), _classicId);
    }

    /// <summary>The next tuple's ordering key, if the frame has keys.</summary>
    public long? NextKey() => _keysRead == _keys.Count ? null : ValueDecoder.Read<long>(Take(_keys, ref _keysRead));

    private Sender WithNextOrigin() => _sender with { Origin = new Packed(Take(_origins, ref _originsRead).ToArray()) };

    private static (ArraySegment<byte> Items, long Count) Open(Packed list)
    {
        if (list.IsNil) return default;
        var reader = new MsgpackReader(list.Bytes);
        var header = reader.Read();
        if (header.Kind != Kind.List) throw new ProtocolException("a frame's tuples, keys or origins are not a list");
        return (list.Bytes[reader.Position..], header.Number);
    }

    [MethodImpl(Hot.Inline)]
    private static ReadOnlySpan<byte> Take(ReadOnlySpan<byte> values, ref int position)
    {
        var rest = values[position..];
        var reader = new MsgpackReader(rest);
        reader.Skip();
        position += reader.Position;
        return rest[..reader.Position];
    }
}
