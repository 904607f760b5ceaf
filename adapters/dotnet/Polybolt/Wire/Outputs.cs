using System.Runtime.CompilerServices;
using Polybolt.Values;

namespace Polybolt.Wire;

/// <summary>Where one emit goes, and what it is tied to. Null anchors stand for the input being handled.</summary>
internal readonly record struct Route(string Stream)
{
    public int? Task { get; init; }

    public StreamTuple[]? Anchors { get; init; }

    /// <summary>The adapter's own number for a spout's tracked tuple.</summary>
    public long? Number { get; init; }

    public bool AsksTaskIds { get; init; }
}

/// <summary>The declared streams. An emit that the host would refuse throws here, where the trace shows its cause.</summary>
internal sealed class Outputs
{
    public const string DefaultStream = "default";

    private readonly TaskContext _context;
    private readonly Dictionary<string, Declared>? _streams;
    private readonly Declared? _default;

    public Outputs(PackedMap context, TaskContext taskContext)
    {
        _context = taskContext;
        if (!context.TryGetValue("stream->outputfields", out var declared)) return;
        var targets = context.At("stream->target->grouping").Entries();
        _streams = [];
        foreach (var (stream, fields) in declared.Entries())
        {
            var subscribers = targets.At(stream).Entries();
            var direct = new List<string>();
            foreach (var (target, grouping) in subscribers)
            {
                if (grouping.Entries().At("type").As<string?>() == "DIRECT") direct.Add(target);
            }
            _streams[stream] = new Declared(Names(fields), subscribers.Count > 0, direct);
        }
        _default = _streams.GetValueOrDefault(DefaultStream);
    }

    /// <summary>How many values a plain emit has; -1 if the host did not say.</summary>
    public int DefaultWidth => _default?.Fields.Length ?? -1;

    public static string[] Names(Packed list) => [.. list.Items().ConvertAll(name => name.As<string>())];

    /// <summary>Checks an emit, and returns its stream's fields; null if the host did not say what they are.</summary>
    [MethodImpl(Hot.Inline)]
    public string[]? Check(in Route route, int valueCount)
    {
        if (_streams is null) return null;
        var stream = route.Stream == DefaultStream ? _default : _streams.GetValueOrDefault(route.Stream);
        if (stream is null || stream.Fields.Length != valueCount || !Reaches(stream, route.Task))
        {
            throw Refusal(route, stream, valueCount);
        }
        return stream.Fields;
    }

    [MethodImpl(Hot.Inline)]
    private bool Reaches(Declared stream, int? task) => task is { } id
        ? !stream.HasSubscribers || (_context.Components.TryGetValue(id, out var target) && stream.DirectTargets.Contains(target))
        : stream.DirectTargets.Count == 0;

    private EmitException Refusal(Route route, Declared? stream, int valueCount)
    {
        var why = stream switch
        {
            null => $"it is not among the outputs of \"{_context.ComponentId}\", which are [{string.Join(", ", _streams!.Keys)}]",
            _ when stream.Fields.Length != valueCount =>
                $"its fields are [{string.Join(", ", stream.Fields)}], and the emit has {valueCount} value(s). "
                + "An object?[] gives one value for each field; any other array or list is one value",
            _ when route.Task is { } task => $"task {task} does not subscribe to it with the direct grouping",
            _ => $"\"{stream.DirectTargets[0]}\" subscribes to it with the direct grouping, so the emit must name a task",
        };
        return new EmitException($"Cannot emit on the stream \"{route.Stream}\": {why}.");
    }

    private sealed record Declared(string[] Fields, bool HasSubscribers, List<string> DirectTargets);
}
