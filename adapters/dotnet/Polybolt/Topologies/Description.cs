using System.Globalization;
using System.Text;
using System.Text.Json;
using System.Text.Json.Serialization;
using System.Text.Json.Serialization.Metadata;

namespace Polybolt.Topologies;

/// <summary>What a program has set, and from which lines.</summary>
internal sealed class Description
{
    private static readonly JsonSerializerOptions Options = new()
    {
        // Named, since a single-file program turns the default one off.
        TypeInfoResolver = new DefaultJsonTypeInfoResolver { Modifiers = { WriteOffAsFalse } },
        PropertyNamingPolicy = JsonNamingPolicy.SnakeCaseLower,
        DefaultIgnoreCondition = JsonIgnoreCondition.WhenWritingNull,
        Converters =
        {
            new JsonStringEnumConverter(JsonNamingPolicy.SnakeCaseLower),
            new Substitute<IStandIn>(standIn => standIn.Value),
            new Substitute<TimeSpan>(span => span.Ticks % TimeSpan.TicksPerMillisecond == 0
                ? string.Create(CultureInfo.InvariantCulture, $"{span.Ticks / TimeSpan.TicksPerMillisecond}ms")
                : string.Create(CultureInfo.InvariantCulture, $"{span.Ticks}00ns")),
            new Substitute<byte[]>(_ => throw new ArgumentException("A topology cannot hold bytes.")),
        },
    };

    private readonly List<string> _steps = [];

    /// <summary>It is encoded now, so that the trace of a bad value shows the call that gave it.</summary>
    public void Add(string[] path, object value, bool isClass, string file, int line) =>
        _steps.Add(JsonSerializer.Serialize(new { path, value, Class = isClass, file, line }, Options));

    public byte[] ToLine() => Encoding.UTF8.GetBytes($"\npolybolt-topology {{\"version\":1,\"steps\":[{string.Join(',', _steps)}]}}\n");

    /// <summary>The converter is each property's, since one for the type would be called again for the keys that are on.</summary>
    private static void WriteOffAsFalse(JsonTypeInfo type)
    {
        foreach (var property in type.Properties.Where(property => property.PropertyType.IsAssignableTo(typeof(Keys))))
            property.CustomConverter = new Substitute<Keys>(keys => keys.IsOff ? false : keys);
    }

    /// <summary>Writes each <typeparamref name="TBase"/> as what <paramref name="plain"/> makes of it.</summary>
    private sealed class Substitute<TBase>(Func<TBase, object> plain) : JsonConverter<TBase>
    {
        public override bool CanConvert(Type typeToConvert) => typeToConvert.IsAssignableTo(typeof(TBase));

        public override TBase Read(ref Utf8JsonReader reader, Type typeToConvert, JsonSerializerOptions options) =>
            throw new NotSupportedException();

        public override void Write(Utf8JsonWriter writer, TBase value, JsonSerializerOptions options) =>
            JsonSerializer.Serialize(writer, plain(value), options);
    }
}
