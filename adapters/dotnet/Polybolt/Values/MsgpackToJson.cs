using System.Globalization;
using System.Text.Encodings.Web;
using System.Text.Json;

namespace Polybolt.Values;

/// <summary>Rewrites the adapter's own msgpack as JSON.</summary>
internal static class MsgpackToJson
{
    /// <summary>The most bytes of JSON that one byte of msgpack can become.</summary>
    public const int MaxGrowth = 7;

    private static readonly JsonWriterOptions Options =
        new() { Encoder = JavaScriptEncoder.UnsafeRelaxedJsonEscaping, SkipValidation = true };

    /// <summary>With <paramref name="wrapMaps"/>, a map that looks like one of the <c>$</c> forms is wrapped.</summary>
    public static void Transcode(ReadOnlySpan<byte> msgpack, ByteBuffer target, bool wrapMaps = true)
    {
        using var writer = new Utf8JsonWriter(target, Options);
        var reader = new MsgpackReader(msgpack);
        CopyValue(ref reader, writer, wrapMaps);
    }

    private static void CopyValue(ref MsgpackReader reader, Utf8JsonWriter writer, bool wrapMaps)
    {
        var header = reader.Read();
        switch (header.Kind)
        {
            case Kind.Nil: writer.WriteNullValue(); break;
            case Kind.Bool: writer.WriteBooleanValue(header.Number != 0); break;
            case Kind.Integer: writer.WriteNumberValue(header.Number); break;
            case Kind.Unsigned: writer.WriteNumberValue((ulong)header.Number); break;
            case Kind.Float: WriteFloat(writer, header.Float); break;
            case Kind.Text: writer.WriteStringValue(reader.ReadBody(header)); break;
            case Kind.Map: CopyMap(ref reader, writer, header.Number, wrapMaps); break;
            case Kind.Bytes:
                writer.WriteStartObject();
                writer.WriteBase64String("$bytes"u8, reader.ReadBody(header));
                writer.WriteEndObject();
                break;
            case Kind.List:
                writer.WriteStartArray();
                for (var left = header.Number; left > 0; left--) CopyValue(ref reader, writer, wrapMaps);
                writer.WriteEndArray();
                break;
            case Kind.Ext when reader.ReadBody(header) is [Decimals.ExtType, .. var text]:
                writer.WriteRawValue(text, skipInputValidation: true);
                break;
            default: throw new ProtocolException("a value has no form in JSON");
        }
    }

    private static void WriteFloat(Utf8JsonWriter writer, double value)
    {
        var text = value.ToString("R", CultureInfo.InvariantCulture);
        if (double.IsFinite(value))
        {
            writer.WriteRawValue(text.AsSpan().ContainsAny('.', 'E') ? text : text + ".0", skipInputValidation: true);
            return;
        }
        writer.WriteStartObject();
        writer.WriteString("$float"u8, text);
        writer.WriteEndObject();
    }

    private static void CopyMap(ref MsgpackReader reader, Utf8JsonWriter writer, long count, bool wrapMaps)
    {
        var wrapped = wrapMaps && count == 1 && StartsWithDollarKey(reader);
        writer.WriteStartObject();
        if (wrapped) writer.WriteStartObject("$map"u8);
        for (; count > 0; count--)
        {
            writer.WritePropertyName(reader.ReadBody(reader.Read()));
            CopyValue(ref reader, writer, wrapMaps);
        }
        if (wrapped) writer.WriteEndObject();
        writer.WriteEndObject();
    }

    private static bool StartsWithDollarKey(MsgpackReader reader)
    {
        var key = reader.ReadBody(reader.Read());
        return key.SequenceEqual("$bytes"u8) || key.SequenceEqual("$float"u8) || key.SequenceEqual("$map"u8);
    }
}
