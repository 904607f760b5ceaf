using System.Runtime.InteropServices;
using System.Text.Json;
using System.Text.Json.Serialization;
using System.Text.Json.Serialization.Metadata;

namespace Polybolt.Values;

/// <summary>Stores records, classes and the like as the value that System.Text.Json makes of them.</summary>
internal static class StateJson
{
    private static readonly JsonSerializerOptions Options = new()
    {
        IncludeFields = true,
        MaxDepth = ValueEncoder.MaxDepth,
        NumberHandling = JsonNumberHandling.AllowNamedFloatingPointLiterals,
        // An enum's names outlive a change of its order.
        Converters = { new JsonStringEnumConverter(), new AnyValue() },
        TypeInfoResolver = new DefaultJsonTypeInfoResolver { Modifiers = { StateContract.KeepEverything } },
    };

    public static void Check(Type type)
    {
        try
        {
            Options.MakeReadOnly();
            Options.GetTypeInfo(type);
        }
        catch (Exception error) when (IsRefusal(error))
        {
            throw Refusal(error);
        }
    }

    public static T Read<T>(Packed stored)
    {
        var json = ByteBuffer.Scratch();
        try
        {
            MsgpackToJson.Transcode(stored.Bytes, json, wrapMaps: false);
            return JsonSerializer.Deserialize<T>(json.Written, Options)!;
        }
        catch (Exception error) when (IsRefusal(error))
        {
            throw Refusal(error);
        }
        finally
        {
            json.Clear();
        }
    }

    public static void Write<T>(ByteBuffer target, T value)
    {
        try
        {
            JsonToMsgpack.Transcode(JsonSerializer.SerializeToUtf8Bytes(value, Options), target, dollarForms: false);
        }
        catch (Exception error) when (IsRefusal(error))
        {
            throw Refusal(error);
        }
    }

    private static bool IsRefusal(Exception error) => error is JsonException or NotSupportedException or InvalidOperationException;

    private static ValueException Refusal(Exception error) => new(error.Message.TrimEnd('.'), error);

    /// <summary>A member of the type <see cref="object"/> holds what a tuple can, and does not come back as JSON.</summary>
    private sealed class AnyValue : JsonConverter<object>
    {
        public override object? Read(ref Utf8JsonReader reader, Type typeToConvert, JsonSerializerOptions options)
        {
            var value = new ByteBuffer();
            JsonToMsgpack.Transcode(JsonMarshal.GetRawUtf8Value(JsonElement.ParseValue(ref reader)), value, dollarForms: true);
            return value.AsPacked().As<object?>();
        }

        public override void Write(Utf8JsonWriter writer, object value, JsonSerializerOptions options) =>
            writer.WriteRawValue(ValueEncoder.Pack(value).ToString());
    }
}
