using System.Collections;
using System.Globalization;
using System.Numerics;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Text;
using System.Text.Json;

namespace Polybolt.Values;

/// <summary>Turns .NET objects into values, exactly or not at all.</summary>
internal static class ValueEncoder
{
    public const int MaxDepth = 64;

    /// <summary>
    /// The values that the caller of a <c>params</c> method meant. C# passes a lone null, or a lone array such as a
    /// <c>string[]</c>, as the whole parameter.
    /// </summary>
    [MethodImpl(Hot.Inline)]
    public static object?[] Arguments(object?[]? values) =>
        values is not null && values.GetType() == typeof(object[]) ? values : [values];

    /// <summary>Writes a tuple. <paramref name="decimals"/> says whether the host carries them.</summary>
    [MethodImpl(Hot.Path)]
    public static void WriteTuple(ByteBuffer buffer, object?[] values, string[]? fields, bool decimals = true)
    {
        buffer.WriteListHeader(values.Length);
        var index = 0;
        try
        {
            for (; index < values.Length; index++)
            {
                if (values[index] is string text) buffer.WriteText(text);
                else Write(buffer, values[index], decimals);
            }
        }
        catch (ValueException error)
        {
            throw ValueException.At("Cannot emit", index, fields, error);
        }
    }

    public static Packed Pack(object? value)
    {
        var buffer = new ByteBuffer();
        Write(buffer, value, decimals: true);
        return buffer.AsPacked();
    }

    [MethodImpl(Hot.Path)]
    public static void Write(ByteBuffer buffer, object? value, bool decimals, int depth = 0)
    {
        switch (value)
        {
            case null: buffer.WriteNil(); break;
            case string text: buffer.WriteText(text); break;
            case long number: buffer.WriteInteger(number); break;
            case int number: buffer.WriteInteger(number); break;
            case double number when Decimals.DigitsOf(value) is { } digits: WriteReceived(buffer, number, digits, decimals); break;
            case double number: buffer.WriteFloat(number); break;
            case bool flag: buffer.WriteBool(flag); break;
            case ulong number: buffer.WriteUnsigned(number); break;
            // The runtime lets an sbyte[] pass for a byte[].
            case byte[] bytes when bytes.GetType() == typeof(byte[]): buffer.WriteBytes(bytes); break;
            case List<object?> list: WriteList(buffer, list, decimals, Deeper(depth)); break;
            case IDictionary map: WriteMap(buffer, Entries(map), decimals, Deeper(depth)); break;
            default: WriteRare(buffer, value, decimals, depth); break;
        }
    }

    public static int Deeper(int depth) =>
        depth < MaxDepth ? depth + 1 : throw new ValueException($"lists and maps nest more than {MaxDepth} deep");

    // Apart from Write, so that the common kinds do not load these types' assemblies.
    private static void WriteRare(ByteBuffer buffer, object value, bool decimals, int depth)
    {
        switch (value)
        {
            case uint number: buffer.WriteInteger(number); break;
            case short number: buffer.WriteInteger(number); break;
            case ushort number: buffer.WriteInteger(number); break;
            case byte number: buffer.WriteInteger(number); break;
            case sbyte number: buffer.WriteInteger(number); break;
            case Int128 number: WriteWide(buffer, number, decimals); break;
            case UInt128 number: WriteWide(buffer, number, decimals); break;
            case BigInteger number: WriteWide(buffer, number, decimals); break;
            case decimal number: WriteExact(buffer, number, decimals, "it is a decimal"); break;
            case float number: buffer.WriteFloat(number); break;
            case char letter: buffer.WriteText([letter]); break;
            case ReadOnlyMemory<byte> bytes: buffer.WriteBytes(bytes.Span); break;
            case Memory<byte> bytes: buffer.WriteBytes(bytes.Span); break;
            case ArraySegment<byte> bytes: buffer.WriteBytes(bytes); break;
            case Packed { IsNil: true }: buffer.WriteNil(); break;
            case Packed packed: buffer.Append(packed.Bytes); break;
            case JsonElement { ValueKind: not JsonValueKind.Undefined } json: Write(buffer, Decode(json), decimals, depth); break;
            case IEnumerable<KeyValuePair<string, object?>> pairs: WriteMap(buffer, Distinct(pairs), decimals, Deeper(depth)); break;
            case IEnumerable items and not Array { Rank: > 1 }: WriteList(buffer, items, decimals, Deeper(depth)); break;
            default:
                throw new ValueException($"a {value.GetType()} is not a value; "
                    + "convert it to null, a bool, an integer, a double, a decimal, a string, a byte[], a list or a dictionary");
        }
    }

    private static object? Decode(JsonElement json)
    {
        var buffer = new ByteBuffer();
        try
        {
            JsonToMsgpack.Transcode(JsonMarshal.GetRawUtf8Value(json), buffer, dollarForms: false);
        }
        catch (ProtocolException error)
        {
            throw new ValueException(error.Message, error);
        }
        return buffer.AsPacked().As<object?>();
    }

    private static void WriteWide(ByteBuffer buffer, BigInteger number, bool decimals)
    {
        if (number < long.MinValue || number > ulong.MaxValue) WriteExact(buffer, number, decimals, "the integer is outside -2^63 to 2^64-1");
        else if (number.Sign < 0) buffer.WriteInteger((long)number);
        else buffer.WriteUnsigned((ulong)number);
    }

    private static void WriteExact(ByteBuffer buffer, IFormattable number, bool decimals, string what)
    {
        if (!decimals) throw NoDecimals(what);
        buffer.WriteDecimal(Encoding.ASCII.GetBytes(number.ToString(null, CultureInfo.InvariantCulture)));
    }

    private static void WriteReceived(ByteBuffer buffer, double nearest, byte[] digits, bool decimals)
    {
        if (decimals) buffer.WriteDecimal(digits);
        else buffer.WriteFloat(double.IsFinite(nearest) ? nearest : throw NoDecimals("the number is too large for a 64-bit float"));
    }

    private static ValueException NoDecimals(string what) => new($"{what}, and this host carries no decimals");

    private static void WriteList(ByteBuffer buffer, IEnumerable items, bool decimals, int depth)
    {
        var (place, count) = (buffer.OpenList(), 0);
        foreach (var item in items)
        {
            Write(buffer, item, decimals, depth);
            count++;
        }
        buffer.Patch(place, count);
    }

    private static void WriteMap(ByteBuffer buffer, IEnumerable<DictionaryEntry> entries, bool decimals, int depth)
    {
        var (place, count) = (buffer.OpenMap(), 0);
        foreach (var (key, value) in entries)
        {
            buffer.WriteText(key as string ?? throw new ValueException($"a map's keys must be strings, not {key?.GetType()}"));
            Write(buffer, value, decimals, depth);
            count++;
        }
        buffer.Patch(place, count);
    }

    private static IEnumerable<DictionaryEntry> Entries(IDictionary map)
    {
        foreach (DictionaryEntry entry in map) yield return entry;
    }

    private static IEnumerable<DictionaryEntry> Distinct(IEnumerable<KeyValuePair<string, object?>> pairs)
    {
        var seen = new HashSet<string>();
        foreach (var (key, value) in pairs)
        {
            yield return seen.Add(key) ? new(key, value) : throw new ValueException($"a map has the key \"{key}\" twice");
        }
    }
}
