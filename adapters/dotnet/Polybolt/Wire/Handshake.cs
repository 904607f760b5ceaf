using System.Globalization;
using Polybolt.Values;

namespace Polybolt.Wire;

/// <summary>What the host said first, and the dialect and codec chosen from it.</summary>
internal sealed class Handshake
{
    private const int Version = 1;
    private const int DefaultMaxFrameBytes = 64 << 20;

    private readonly Codec _spokenIn;
    private readonly string? _pidDir;
    private readonly Dictionary<(string Source, string Stream), string[]> _inputs = [];

    public Handshake(Packed message, Codec codec)
    {
        var top = message.Copy().Entries();
        var context = top.At("context").Entries();
        var offer = context.At("polybolt").Entries();
        var batch = offer.At("batch").Entries();
        var chosen = Choose(offer);

        _spokenIn = codec;
        _pidDir = top.At("pidDir").As<string?>();
        Codec = chosen ?? codec;
        Role = offer.At("role").As<string?>();
        MaxFrameBytes = (int)Math.Min(Number(offer, "max_frame_bytes") ?? DefaultMaxFrameBytes, Array.MaxLength);
        BatchSize = (int?)Number(batch, "size");
        BatchAge = Number(batch, "age_ms") is { } age ? TimeSpan.FromMilliseconds(age) : null;
        KnowsRetry = offer.At("retry").As<bool?>() ?? false;
        HasDecimals = chosen is not null && offer.At("decimals").As<bool?>() is true;
        ExactlyOnce = offer.At("exactly_once").As<bool?>() ?? false;
        Shards = (int?)Number(offer.At("state").Entries(), "shards");
        Conf = new Conf(top.At("conf").Entries());

        // Only frames carry the keys that keep concurrent handlers in order.
        var concurrency = chosen is null ? 1 : (int)Math.Clamp(Number(offer, "concurrency") ?? 1, 1, int.MaxValue);
        Context = new TaskContext(context, concurrency, isClassic: chosen is null);
        Outputs = new Outputs(context, Context);
        AddInputs(context.At("source->stream->fields"));
        AddInputs(offer.At("inputs"));
        Keyed = TurnOfferOf(offer.At("keyed"));
        Window = TurnOfferOf(offer.At("window"));
    }

    /// <summary>The codec of everything after the handshake.</summary>
    public Codec Codec { get; }

    public string? Role { get; }

    public int MaxFrameBytes { get; }

    public int? BatchSize { get; }

    public TimeSpan? BatchAge { get; }

    /// <summary>Whether the host can replay a record at a given time.</summary>
    public bool KnowsRetry { get; }

    /// <summary>Whether decimals are agreed with the host.</summary>
    public bool HasDecimals { get; }

    public bool ExactlyOnce { get; }

    /// <summary>Null unless the topology says that this bolt is a state.</summary>
    public int? Shards { get; }

    /// <summary>Null unless the topology says that this is a keyed bolt.</summary>
    public TurnOffer? Keyed { get; }

    /// <summary>Null unless the topology says that this is a window bolt.</summary>
    public TurnOffer? Window { get; }

    public Conf Conf { get; }

    public TaskContext Context { get; }

    public Outputs Outputs { get; }

    public Sender SenderOf(Packed source, Packed stream, Packed task)
    {
        var key = (Source: source.As<string?>() ?? "", Stream: stream.As<string?>() ?? Outputs.DefaultStream);
        return new Sender(key.Source, key.Stream, task.IsNil ? 0 : task.As<int>(), _inputs.GetValueOrDefault(key) ?? []);
    }

    /// <summary>Creates the pid file and writes the answer.</summary>
    public void Answer(Action<ReadOnlySpan<byte>> send)
    {
        var pid = Environment.ProcessId;
        if (_pidDir is not null) File.WriteAllBytes(Path.Combine(_pidDir, pid.ToString(CultureInfo.InvariantCulture)), []);

        var answer = new Dictionary<string, object?> { ["pid"] = pid };
        if (!Context.IsClassic)
        {
            var codec = Codec == Codec.Json ? "json" : "msgpack";
            var choice = new Dictionary<string, object?> { ["version"] = Version, ["codec"] = codec };
            if (HasDecimals) choice["decimals"] = true;
            answer["polybolt"] = choice;
        }
        var bytes = new ByteBuffer();
        ClassicOutbox.Encode(ValueEncoder.Pack(answer).Bytes, _spokenIn, bytes);
        send(bytes.Written);
    }

    private static Codec? Choose(PackedMap offer)
    {
        var versions = offer.At("versions").Items();
        if (!versions.Exists(version => version.Kind == Kind.Integer && version.As<long>() == Version)) return null;
        var codecs = offer.At("codecs").Items().ConvertAll(codec => codec.As<string?>());
        return codecs.Contains("msgpack") ? Codec.Msgpack : codecs.Contains("json") ? Codec.Json : null;
    }

    private static long? Number(PackedMap map, string key) => map.At(key).IsNil ? null : map.At(key).As<long>();

    private TurnOffer? TurnOfferOf(Packed offer)
    {
        if (offer.IsNil) return null;
        var keys = offer.Entries();
        var inputs = keys.At("inputs").Items().Select(input => input.Items() is [var source, var stream, ..]
            ? SenderOf(source, stream, task: default)
            : throw new ProtocolException("an input is not [component, stream]"));
        return new TurnOffer([.. inputs]);
    }

    private void AddInputs(Packed fieldsBySource)
    {
        foreach (var (source, streams) in fieldsBySource.Entries())
        {
            foreach (var (stream, fields) in streams.Entries()) _inputs[(source, stream)] = Outputs.Names(fields);
        }
    }
}

/// <summary>The inputs that calls name by their index.</summary>
internal sealed record TurnOffer(Sender[] Inputs);

/// <summary>Where a tuple came from, and its stream's field names. A frame's tuples share one, unless they have origins.</summary>
internal sealed record Sender(string Source, string Stream, int Task, string[] Fields)
{
    public Packed Origin { get; init; }
}
