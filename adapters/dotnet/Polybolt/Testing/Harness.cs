using System.Globalization;
using System.Runtime.ExceptionServices;
using Polybolt.Running;
using Polybolt.Values;
using Polybolt.Wire;
using Map = System.Collections.Generic.Dictionary<string, object?>;

namespace Polybolt.Testing;

/// <summary>
/// Plays the host for one component, in memory. The component runs as it does in a topology, and the results are read
/// from its encoded reports. A <see cref="FatalException"/> comes out of the call that led to it.
/// </summary>
public abstract class Harness
{
    private readonly List<Emitted> _emitted = [];
    private readonly List<LogLine> _logs = [];
    private readonly Dictionary<string, double> _counters = [];
    private readonly Dictionary<string, double> _gauges = [];
    private readonly Dictionary<string, List<double>> _histograms = [];
    private readonly List<TimeSpan> _extensions = [];
    private volatile FatalException? _fatal;

    // The offer has keys that only one kind of bolt is given.
    private protected Harness(Component component, HarnessOptions options, Map? offer = null)
    {
        ArgumentNullException.ThrowIfNull(component);
        Options = options;
        var handshake = new Handshake(ValueEncoder.Pack(Greeting(options, offer ?? [])), Codec.Msgpack);
        var outbox = new FramedOutbox(Receive, Codec.Msgpack, handshake.MaxFrameBytes);
        Driver = component.Attach(new Link(handshake, outbox, Clock, fatal => _fatal ??= fatal));
    }

    /// <summary>The component's <see cref="Component.Clock"/>.</summary>
    public FakeClock Clock { get; } = new();

    /// <summary>All that has been emitted so far, in order.</summary>
    public IReadOnlyList<Emitted> Emitted => Snapshot(_emitted.ToList);

    /// <summary>All that has been logged through <see cref="Component.Log"/>, and the errors of hooks.</summary>
    public IReadOnlyList<LogLine> Logs => Snapshot(_logs.ToList);

    /// <summary>The total of each counter.</summary>
    public IReadOnlyDictionary<string, double> Counters => Snapshot(() => _counters.ToDictionary());

    /// <summary>The latest value of each gauge.</summary>
    public IReadOnlyDictionary<string, double> Gauges => Snapshot(() => _gauges.ToDictionary());

    /// <summary>The values of each histogram.</summary>
    public IReadOnlyDictionary<string, double[]> Histograms =>
        Snapshot(() => _histograms.ToDictionary(entry => entry.Key, entry => entry.Value.ToArray()));

    /// <summary>The times given to <see cref="Component.ExtendTimeout"/>.</summary>
    public IReadOnlyList<TimeSpan> Extensions => Snapshot(_extensions.ToList);

    internal Driver Driver { get; }

    private protected HarnessOptions Options { get; }

    /// <summary>Ends the input: partial batches are handled, and then the close hook runs.</summary>
    public Task CloseAsync() => StepAsync(Driver.CloseAsync);

    private protected async Task StepAsync(Func<Task> step)
    {
        ThrowIfStopped();
        await step().ConfigureAwait(false);
        ThrowIfStopped();
    }

    private protected void ThrowIfStopped()
    {
        if (_fatal is { } fatal) ExceptionDispatchInfo.Throw(fatal);
    }

    private protected T Snapshot<T>(Func<T> copy)
    {
        lock (Driver.Outbox.Gate)
        {
            Driver.Outbox.Flush();
            return copy();
        }
    }

    /// <summary>A frame of one tuple, which lacks only its id.</summary>
    private protected PackedMap Frame(string source, string stream, object?[]? values)
    {
        var tuple = ValueEncoder.Arguments(values);
        var isMain = (source, stream) == (BoltHarness.Source, Outputs.DefaultStream);
        var fields = isMain ? [.. Options.Fields] : Options.OtherInputs[(source, stream)];
        if (tuple.Length != fields.Length)
        {
            throw new ArgumentException($"{tuple.Length} value(s) were fed for the fields [{string.Join(", ", fields)}].");
        }
        var tuples = new ByteBuffer();
        tuples.WriteListHeader(1);
        ValueEncoder.WriteTuple(tuples, tuple, fields);

        var task = Options.Components.FirstOrDefault(task => task.Value == source).Key;
        var frame = ValueEncoder.Pack(new Map { ["source"] = source, ["stream"] = stream, ["task"] = task }).Entries();
        frame["tuples"] = tuples.AsPacked();
        return frame;
    }

    private protected TupleReader Deliver(PackedMap frame, long id)
    {
        frame["id"] = ValueEncoder.Pack(id);
        return new TupleReader(frame, Driver.Link.Handshake);
    }

    private protected virtual void Apply(PackedMap report)
    {
        foreach (var run in report.At("emits").Items()) AddRun(run.Entries());
        foreach (var metric in report.At("metrics").Items()) AddMetric(metric.Entries());
        foreach (var line in report.At("logs").Items().Select(line => line.Entries()))
        {
            _logs.Add(new LogLine(Enum.Parse<Severity>(line["level"].As<string>(), ignoreCase: true), line["text"].As<string>()));
        }
        if (report.TryGetValue("extend_ms", out var time)) _extensions.Add(TimeSpan.FromMilliseconds(time.As<long>()));
    }

    private protected void AddEmitted(Emitted tuple) => _emitted.Add(tuple);

    private protected static IEnumerable<Failure> FailuresIn(PackedMap report) =>
        from fail in report.At("fails").Items().Select(fail => fail.Entries())
        from id in fail["ids"].RangeIds()
        select new Failure(id, fail["error"].As<string>(), Rejected: !fail.At("reject").IsNil)
        {
            RetryAfter = fail.At("retry_after_ms").As<long?>() is { } wait ? TimeSpan.FromMilliseconds(wait) : null,
            Transient = !fail.At("transient").IsNil,
        };

    private static Map Greeting(HarnessOptions options, Map offer)
    {
        var inputs = options.OtherInputs.Append(new((BoltHarness.Source, Outputs.DefaultStream), [.. options.Fields]));
        var context = new Map
        {
            ["taskid"] = 1,
            ["task->component"] = options.Components
                .ToDictionary(task => task.Key.ToString(CultureInfo.InvariantCulture), task => task.Value),
            ["polybolt"] = new Map(offer)
            {
                ["versions"] = new List<int> { 1 },
                ["codecs"] = new List<string> { "msgpack" },
                ["inputs"] = inputs.GroupBy(input => input.Key.Source).ToDictionary(
                    source => source.Key,
                    source => source.ToDictionary(input => input.Key.Stream, input => input.Value)),
                ["retry"] = true,
                ["decimals"] = true,
                ["exactly_once"] = options.ExactlyOnce,
                ["state"] = new Map { ["shards"] = options.Shards },
                ["concurrency"] = options.Concurrency,
                ["batch"] = new Map { ["size"] = options.BatchSize, ["age_ms"] = (long?)options.BatchAge?.TotalMilliseconds },
            },
        };
        if (options.Outputs.Count > 0) context["stream->outputfields"] = options.Outputs;
        return new Map { ["conf"] = options.Conf, ["context"] = context };
    }

    private void Receive(ReadOnlySpan<byte> frame) => Apply(new Packed(frame[sizeof(int)..].ToArray()).Entries());

    private void AddRun(PackedMap run)
    {
        var anchors = run.At("anchors").Items();
        foreach (var (index, tuple) in run["tuples"].Items().Index())
        {
            var anchor = anchors.ElementAtOrDefault(index);
            _emitted.Add(new Emitted(tuple.Items().Select(value => value.As<object?>()).ToArray())
            {
                Stream = run["stream"].As<string>(),
                Task = run.At("task").As<int?>(),
                Anchors = anchor.Kind == Kind.Integer ? [anchor.As<long>()] : anchor.As<long[]?>() ?? [],
            });
        }
    }

    private void AddMetric(PackedMap metric)
    {
        var name = metric["name"].As<string>();
        switch (metric["kind"].As<string>())
        {
            case "counter": _counters[name] = _counters.GetValueOrDefault(name) + metric["value"].As<double>(); break;
            case "gauge": _gauges[name] = metric["value"].As<double>(); break;
            default:
                _histograms.TryAdd(name, []);
                _histograms[name].AddRange(metric["values"].As<double[]>());
                break;
        }
    }
}
