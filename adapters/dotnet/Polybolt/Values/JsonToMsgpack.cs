using System.Text.Json;

namespace Polybolt.Values;

/// <summary>Rewrites incoming JSON as msgpack, the one form that the rest of the adapter reads.</summary>
internal static class JsonToMsgpack
{
    // Room for the deepest value with every map wrapped, and for the frame around it.
    private const int MaxJsonDepth = 4 * ValueEncoder.MaxDepth;

    /// <summary>With <paramref name="dollarForms"/>, <c>$bytes</c>, <c>$float</c> and <c>$map</c> have their meaning.</summary>
    public static void Transcode(ReadOnlySpan<byte> json, ByteBuffer target, bool dollarForms)
    {
        try
        {
            var reader = new Utf8JsonReader(json, new JsonReaderOptions { MaxDepth = MaxJsonDepth });
            reader.Read();
            CopyValue(ref reader, target, dollarForms);
            // This throws if anything follows the value.
            reader.Read();
        }
        catch (JsonException error)
        {
            throw new ProtocolException($"the JSON cannot be parsed: {error.Message}", error);
        }
    }

    private static void CopyValue(ref Utf8JsonReader reader, ByteBuffer target, bool dollarForms)
    {
        switch (reader.TokenType)
        {
            case JsonTokenType.String: CopyText(ref reader, target); break;
            case JsonTokenType.Number: CopyNumber(ref reader, target); break;
            case JsonTokenType.True or JsonTokenType.False: target.WriteBool(reader.GetBoolean()); break;
            case JsonTokenType.StartArray: CopyList(ref reader, target, dollarForms); break;
            case JsonTokenType.StartObject when dollarForms && IsDollarForm(reader): CopyDollarForm(ref reader, target); break;
            case JsonTokenType.StartObject: CopyMap(ref reader, target, dollarForms); break;
            default: target.WriteNil(); break;
        }
    }

    private static void CopyText(ref Utf8JsonReader reader, ByteBuffer target)
    {
        if (!reader.ValueIsEscaped) target.WriteUtf8(reader.ValueSpan);
        else if (Unescape(ref reader) is { } text) target.WriteText(text);
        else target.WriteUnreadable("the text has a lone surrogate or is not UTF-8");
    }

    private static string? Unescape(ref Utf8JsonReader reader)
    {
        try
        {
            return reader.GetString();
        }
        catch (InvalidOperationException)
        {
            return null;
        }
    }

    private static void CopyNumber(ref Utf8JsonReader reader, ByteBuffer target)
    {
        var text = reader.ValueSpan;
        var isInteger = Decimals.IsInteger(text);
        if (isInteger && reader.TryGetInt64(out var signed)) target.WriteInteger(signed);
        else if (isInteger && reader.TryGetUInt64(out var unsigned)) target.WriteUnsigned(unsigned);
        else if (!isInteger && reader.TryGetDouble(out var real) && Decimals.Survives(text, real)) target.WriteFloat(real);
        else if (text.Length <= Decimals.MaxLength) target.WriteDecimal(text);
        else target.WriteUnreadable(Decimals.TooLong);
    }

    private static void CopyList(ref Utf8JsonReader reader, ByteBuffer target, bool dollarForms)
    {
        var (place, count) = (target.OpenList(), 0);
        for (; reader.Read() && reader.TokenType != JsonTokenType.EndArray; count++) CopyValue(ref reader, target, dollarForms);
        target.Patch(place, count);
    }

    private static void CopyMap(ref Utf8JsonReader reader, ByteBuffer target, bool dollarForms)
    {
        var (place, count) = (target.OpenMap(), 0);
        for (; reader.Read() && reader.TokenType != JsonTokenType.EndObject; count++)
        {
            CopyText(ref reader, target);
            reader.Read();
            CopyValue(ref reader, target, dollarForms);
        }
        target.Patch(place, count);
    }

    // The reader is a copy, so looking ahead does not move the caller's.
    private static bool IsDollarForm(Utf8JsonReader reader)
    {
        reader.Read();
        if (reader.TokenType != JsonTokenType.PropertyName || reader.ValueSpan is not [(byte)'$' or (byte)'\\', ..]) return false;
        if (Unescape(ref reader) is not ("$bytes" or "$float" or "$map")) return false;
        reader.Skip();
        return reader.Read() && reader.TokenType == JsonTokenType.EndObject;
    }

    private static void CopyDollarForm(ref Utf8JsonReader reader, ByteBuffer target)
    {
        reader.Read();
        var form = reader.GetString();
        reader.Read();
        switch (form, reader.TokenType)
        {
            case ("$map", JsonTokenType.StartObject):
                CopyMap(ref reader, target, dollarForms: true);
                break;
            case ("$bytes", JsonTokenType.String) when TryReadBase64(ref reader, out var bytes):
                target.WriteBytes(bytes);
                break;
            case ("$float", JsonTokenType.String) when NamedFloat(Unescape(ref reader)) is { } real:
                target.WriteFloat(real);
                break;
            default:
                reader.Skip();
                target.WriteUnreadable($"the {form} form is malformed");
                break;
        }
        reader.Read();
    }

    private static bool TryReadBase64(ref Utf8JsonReader reader, out byte[]? bytes)
    {
        bytes = null;
        // The reader throws at a bad escape, where it only returns false for bad base64.
        return (!reader.ValueIsEscaped || Unescape(ref reader) is not null) && reader.TryGetBytesFromBase64(out bytes);
    }

    private static double? NamedFloat(string? name) => name switch
    {
        "NaN" => double.NaN,
        "Infinity" => double.PositiveInfinity,
        "-Infinity" => double.NegativeInfinity,
        _ => null,
    };
}
