using System.Runtime.CompilerServices;

namespace Polybolt.Values;

/// <summary>The kinds of msgpack value. The order matters: those from <see cref="Text"/> on have a body.</summary>
internal enum Kind
{
    Nil,
    Bool,
    Integer,
    Unsigned,
    Float,
    List,
    Map,
    Text,
    Bytes,
    Ext,
}

/// <summary>The start of a value. <c>Number</c> is a scalar's bits, a count of items, or a body's length.</summary>
internal readonly record struct Header(Kind Kind, long Number)
{
    public double Float => BitConverter.Int64BitsToDouble(Number);
}

/// <summary>Walks over msgpack without copying it. <see cref="Kind.Unsigned"/> is only for integers above 2^63-1.</summary>
internal ref struct MsgpackReader(ReadOnlySpan<byte> data)
{
    /// <summary>The ext type of <see cref="MsgpackWriter.WriteUnreadable"/>, which never reaches the wire.</summary>
    public const byte UnreadableExt = 0x7f;

    private readonly ReadOnlySpan<byte> _data = data;
    private int _position;

    public readonly int Position => _position;

    [MethodImpl(Hot.Inline)]
    public Header Read()
    {
        if (!TryRead(_data, ref _position, out var header)) throw Truncated();
        return header;
    }

    [MethodImpl(Hot.Inline)]
    public ReadOnlySpan<byte> ReadBody(Header header)
    {
        if (header.Number > _data.Length - _position) throw Truncated();
        var body = _data.Slice(_position, (int)header.Number);
        _position += body.Length;
        return body;
    }

    [MethodImpl(Hot.Inline)]
    public void Skip(long values = 1)
    {
        // A reference to the field would keep the whole reader out of registers.
        var position = _position;
        if (!TrySkip(_data, ref position, ref values)) throw Truncated();
        _position = position;
    }

    /// <summary>
    /// Passes over <paramref name="pending"/> values, without recursion. If the data ends first it returns false,
    /// and can be called again with the same variables once there is more.
    /// </summary>
    [MethodImpl(Hot.Path)]
    public static bool TrySkip(ReadOnlySpan<byte> data, ref int position, ref long pending)
    {
        var (at, left) = (position, pending);
        while (left > 0)
        {
            var next = at;
            if (!TryRead(data, ref next, out var header)) break;
            if (header.Kind >= Kind.Text)
            {
                if (header.Number > data.Length - next) break;
                next += (int)header.Number;
            }
            else if (header.Kind == Kind.List) left += header.Number;
            else if (header.Kind == Kind.Map) left += 2 * header.Number;
            left--;
            at = next;
        }
        (position, pending) = (at, left);
        return left == 0;
    }

    [MethodImpl(Hot.Inline)]
    private static bool TryRead(ReadOnlySpan<byte> data, ref int position, out Header header)
    {
        header = default;
        if ((uint)position >= (uint)data.Length) return false;
        var code = data[position];
        var size = 1;
        if (code < 0x80 || code >= 0xe0) header = new(Kind.Integer, (sbyte)code);
        else if (code < 0x90) header = new(Kind.Map, code & 0x0f);
        else if (code < 0xa0) header = new(Kind.List, code & 0x0f);
        else if (code < 0xc0) header = new(Kind.Text, code & 0x1f);
        else
        {
            size += Widths[code - 0xc0];
            if (size > data.Length - position) return false;
            header = code == 0xd9 ? new(Kind.Text, data[position + 1]) : Decode(code, data.Slice(position + 1, size - 1));
        }
        position += size;
        return true;
    }

    // How many bytes of header follow each code from 0xc0 to 0xdf.
    private static ReadOnlySpan<byte> Widths =>
        [0, 0, 0, 0, 1, 2, 4, 1, 2, 4, 4, 8, 1, 2, 4, 8, 1, 2, 4, 8, 0, 0, 0, 0, 0, 1, 2, 4, 2, 4, 2, 4];

    [MethodImpl(Hot.Path)]
    private static Header Decode(byte code, ReadOnlySpan<byte> bigEndian)
    {
        long number = 0;
        foreach (var part in bigEndian) number = (number << 8) | part;
        var spareBits = 64 - (8 * bigEndian.Length);
        return code switch
        {
            0xc0 => new(Kind.Nil, 0),
            0xc1 => throw new ProtocolException("the byte 0xc1 is not msgpack"),
            <= 0xc3 => new(Kind.Bool, code - 0xc2),
            <= 0xc6 => new(Kind.Bytes, number),
            <= 0xc9 => new(Kind.Ext, number + 1),
            0xca => new(Kind.Float, BitConverter.DoubleToInt64Bits(BitConverter.Int32BitsToSingle((int)number))),
            0xcb => new(Kind.Float, number),
            <= 0xcf => new(number < 0 ? Kind.Unsigned : Kind.Integer, number),
            <= 0xd3 => new(Kind.Integer, number << spareBits >> spareBits),
            <= 0xd8 => new(Kind.Ext, (1 << (code - 0xd4)) + 1),
            <= 0xdb => new(Kind.Text, number),
            <= 0xdd => new(Kind.List, number),
            _ => new(Kind.Map, number),
        };
    }

    private static ProtocolException Truncated() => new("a msgpack value is cut short");
}
