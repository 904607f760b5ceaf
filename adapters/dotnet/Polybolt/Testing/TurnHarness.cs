using Polybolt.Running;
using Polybolt.Values;
using Polybolt.Wire;
using Map = System.Collections.Generic.Dictionary<string, object?>;

namespace Polybolt.Testing;

/// <summary>
/// What <see cref="KeyedHarness{TValue}"/> and <see cref="WindowHarness"/> share. Times are epoch milliseconds, and the
/// watermark moves only when told to. State passes through the codec after every call. A call that throws is undone, and
/// not retried.
/// </summary>
public abstract class TurnHarness : Harness
{
    private readonly List<Failure> _failed = [];
    private readonly List<StreamTuple> _late = [];
    private readonly List<Emitted> _turnsEmits = [];
    private StoredKey? _turnsKey;
    private Packed _answer;
    private long _nextId;

    private protected TurnHarness(KeyedBoltBase bolt, HarnessOptions options, string kind)
        : base(bolt, options with { ExactlyOnce = true }, Offer(options, kind)) => Turns.ReadAnswer = () => _answer;

    /// <summary>The calls that threw. Their ids count all calls, from 0.</summary>
    public IReadOnlyList<Failure> Failed => [.. _failed];

    /// <summary>The tuples that came too late, and that the bolt never saw.</summary>
    public IReadOnlyList<StreamTuple> Late => [.. _late];

    /// <summary>The event time that has been reached; <see cref="long.MinValue"/> at first.</summary>
    public long Watermark { get; private set; } = long.MinValue;

    private protected bool HasEnded { get; private set; }

    private TurnDriver Turns => (TurnDriver)Driver;

    /// <summary>Feeds one tuple, which has this event time.</summary>
    public void Feed(long time, params object?[]? values) => FeedFrom(BoltHarness.Source, Outputs.DefaultStream, time, values);

    /// <summary>Feeds one tuple from one of the <see cref="HarnessOptions.OtherInputs"/>, which has the same key fields.</summary>
    public void FeedFrom(string source, string stream, long time, params object?[]? values) =>
        FeedTuple(source, stream, time, values, origin: null);

    /// <summary>Feeds one tuple that has an <see cref="StreamTuple.Origin"/>.</summary>
    public void FeedWithOrigin(Origin origin, long time, params object?[]? values) =>
        FeedTuple(BoltHarness.Source, Outputs.DefaultStream, time, values, origin);

    /// <summary>Moves the watermark on. What has a time below it is due, and a window that ends at it closes.</summary>
    public void AdvanceWatermark(long time)
    {
        CheckOpen();
        ArgumentOutOfRangeException.ThrowIfLessThan(time, Watermark);
        Watermark = time;
        RunDue();
    }

    /// <summary>Ends the input for good, as a file's end does: every window closes, and every event-time timer fires.</summary>
    public void EndInput()
    {
        CheckOpen();
        HasEnded = true;
        RunDue();
    }

    /// <summary>Takes a tuple; false if it is late.</summary>
    private protected abstract bool Accept(FedTuple tuple);

    private protected abstract void RunDue();

    private protected void CheckOpen()
    {
        ThrowIfStopped();
        if (HasEnded) throw new InvalidOperationException("The input has ended.");
    }

    /// <summary>Makes one call as a turn of its own, and gives the key's state after it; null if it failed.</summary>
    private protected StoredKey? Call(StoredKey key, params object?[] call)
    {
        _turnsKey = key;
        _turnsEmits.Clear();
        object?[] turn = [key.Key.Value, key.Value, new object[] { call }];
        Turns.Accept(ValueEncoder.Pack(new Map { ["id"] = _nextId++, ["turns"] = new object[] { turn } }).Entries());
        Driver.Outbox.Flush();
        ThrowIfStopped();
        return _turnsKey;
    }

    private protected override void Apply(PackedMap report)
    {
        base.Apply(report);
        if (report.At("fetch").Items() is [_, var effects, var name, var request, var argument])
        {
            _answer = ApplyEffects(effects).Answer(name.As<string>(), request.As<string>(), argument);
        }
        foreach (var result in report.At("results").Items().Select(result => result.Items()))
        {
            _turnsKey = ApplyEffects(result.ElementAtOrDefault(3)) with { Value = result[1] };
            _turnsEmits.ForEach(AddEmitted);
        }
        foreach (var failure in FailuresIn(report))
        {
            _failed.Add(failure);
            _turnsKey = null;
        }
    }

    private static List<(string Source, string Stream)> Inputs(HarnessOptions options) =>
        [(BoltHarness.Source, Outputs.DefaultStream), .. options.OtherInputs.Keys];

    private static Map Offer(HarnessOptions options, string kind)
    {
        var inputs = Inputs(options).Select(input => new[] { input.Source, input.Stream });
        return new() { [kind] = new Map { ["inputs"] = inputs } };
    }

    private StoredKey ApplyEffects(Packed effects)
    {
        foreach (var effect in effects.Items().Select(effect => effect.Items()))
        {
            if (effect[0].As<string>() != "emit") _turnsKey = _turnsKey!.Apply(effect);
            else _turnsEmits.Add(new Emitted(effect[3].As<object?[]>()) { Stream = effect[2].As<string>() });
        }
        return _turnsKey!;
    }

    private void FeedTuple(string source, string stream, long time, object?[]? values, Origin? origin)
    {
        CheckOpen();
        var frame = Frame(source, stream, values);
        var encoded = frame["tuples"].Items()[0];
        var sender = Driver.Link.Handshake.SenderOf(frame["source"], frame["stream"], task: default);
        var tuple = new StreamTuple(sender, _late.Count, [.. encoded.Bytes], time);
        var key = CanonicalKey.Of(Options.KeyFields.Select(field => tuple[field]));
        var input = Inputs(Options).IndexOf((source, stream));
        if (!Accept(new FedTuple(key, input, time, [input, time, encoded, origin?.ToMap()]))) _late.Add(tuple);
        RunDue();
    }
}

/// <summary>A tuple that a test has fed, and the call that hands it to the bolt.</summary>
internal sealed record FedTuple(CanonicalKey Key, int Input, long Time, object?[] Call);
