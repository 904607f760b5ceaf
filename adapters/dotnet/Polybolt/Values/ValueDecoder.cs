using System.Globalization;
using System.Runtime.CompilerServices;
using System.Text;

namespace Polybolt.Values;

/// <summary>Turns values into .NET objects that encode to the same values again.</summary>
internal static class ValueDecoder
{
    private const NumberStyles NoExponent = NumberStyles.AllowLeadingSign | NumberStyles.AllowDecimalPoint;

    private static readonly UTF8Encoding StrictUtf8 = new(encoderShouldEmitUTF8Identifier: false, throwOnInvalidBytes: true);

    /// <summary>Reads the first value in <paramref name="data"/>. The common scalars are not boxed.</summary>
    [MethodImpl(Hot.Path)]
    public static T Read<T>(ReadOnlySpan<byte> data)
    {
        var reader = new MsgpackReader(data);
        var header = reader.Read();
        if (typeof(T) == typeof(string) && header.Kind == Kind.Text)
        {
            var text = Text(reader.ReadBody(header));
            return Unsafe.As<string, T>(ref text);
        }
        if (typeof(T) == typeof(long) && header.Kind == Kind.Integer) return (T)(object)header.Number;
        if (typeof(T) == typeof(int) && header is { Kind: Kind.Integer, Number: >= int.MinValue and <= int.MaxValue })
        {
            return (T)(object)(int)header.Number;
        }
        if (typeof(T) == typeof(double) && header.Kind == Kind.Float) return (T)(object)header.Float;
        if (typeof(T) == typeof(double) && header.Kind == Kind.Ext && NearestDouble(reader, header) is { } real) return (T)(object)real;
        if (typeof(T) == typeof(decimal) && header.Kind == Kind.Ext && ShortDecimal(reader, header) is { } exact) return (T)(object)exact;
        return (T)Conversion.To(typeof(T), ReadObject(ref reader, header, depth: 0))!;
    }

    /// <summary>The first value in <paramref name="data"/>, if it is ASCII text.</summary>
    [MethodImpl(Hot.Inline)]
    public static string? ReadAscii(ReadOnlySpan<byte> data)
    {
        var reader = new MsgpackReader(data);
        var header = reader.Read();
        if (header.Kind != Kind.Text) return null;
        var body = reader.ReadBody(header);
        return Ascii.IsValid(body) ? string.Create(body.Length, body, static (text, bytes) => Ascii.ToUtf16(bytes, text, out _)) : null;
    }

    private static object? ReadObject(ref MsgpackReader reader, Header header, int depth) => header.Kind switch
    {
        Kind.Nil => null,
        Kind.Bool => header.Number != 0,
        Kind.Integer => header.Number,
        Kind.Unsigned => (ulong)header.Number,
        Kind.Float => header.Float,
        Kind.Text => Text(reader.ReadBody(header)),
        Kind.Bytes => reader.ReadBody(header).ToArray(),
        Kind.List => ReadList(ref reader, header.Number, ValueEncoder.Deeper(depth)),
        Kind.Map => ReadMap(ref reader, header.Number, ValueEncoder.Deeper(depth)),
        _ => reader.ReadBody(header) switch
        {
            [Decimals.ExtType, .. var text] => Decimals.Read(text),
            [MsgpackReader.UnreadableExt, .. var why] => throw new ValueException(Encoding.UTF8.GetString(why)),
            _ => throw new ValueException("no msgpack ext type but the decimal is a value"),
        },
    };

    // The reader is a copy, so the caller's stays before the body.
    private static double? NearestDouble(MsgpackReader reader, Header header) =>
        reader.ReadBody(header) is [Decimals.ExtType, .. var text] && !Decimals.IsInteger(text) ? Decimals.Nearest(text) : null;

    // A decimal holds any 28 digits, so these need no check for rounding.
    private static decimal? ShortDecimal(MsgpackReader reader, Header header) =>
        reader.ReadBody(header) is [Decimals.ExtType, .. { Length: <= 28 } text]
        && decimal.TryParse(text, NoExponent, CultureInfo.InvariantCulture, out var number)
            ? number
            : null;

    private static List<object?> ReadList(ref MsgpackReader reader, long count, int depth)
    {
        var list = new List<object?>();
        for (; count > 0; count--) list.Add(ReadObject(ref reader, reader.Read(), depth));
        return list;
    }

    private static Dictionary<string, object?> ReadMap(ref MsgpackReader reader, long count, int depth)
    {
        var map = new Dictionary<string, object?>();
        for (; count > 0; count--)
        {
            var key = ReadObject(ref reader, reader.Read(), depth) as string ?? throw new ValueException("a map's key is not text");
            if (!map.TryAdd(key, ReadObject(ref reader, reader.Read(), depth)))
            {
                throw new ValueException($"a map has the key \"{key}\" twice");
            }
        }
        return map;
    }

    [MethodImpl(Hot.Path)]
    private static string Text(ReadOnlySpan<byte> utf8)
    {
        try
        {
            return StrictUtf8.GetString(utf8);
        }
        catch (DecoderFallbackException error)
        {
            throw new ValueException("the text is not valid UTF-8", error);
        }
    }
}
