using Polybolt.Running;
using Polybolt.Values;
using Polybolt.Wire;

namespace Polybolt.Testing;

/// <summary>
/// Tests any kind of bolt with no host. Tuples and ticks take the ids 0, 1, 2… in the order of the calls.
/// To overlap handlers, or to move the clock under one that waits for it, await the calls later.
/// </summary>
public sealed class BoltHarness : Harness
{
    /// <summary>The <see cref="StreamTuple.Source"/> of what <see cref="FeedAsync"/> feeds.</summary>
    public const string Source = "input";

    private readonly List<long> _acked = [];
    private readonly List<Failure> _failed = [];
    private Task _lastDelivery = Task.CompletedTask;
    private long _nextId;

    private BoltHarness(BoltBase bolt, HarnessOptions options) : base(bolt, options) { }

    /// <summary>The ids of the inputs that have been acked.</summary>
    public IReadOnlyList<long> Acked => Snapshot(_acked.ToList);

    /// <summary>The inputs that have been failed or rejected.</summary>
    public IReadOnlyList<Failure> Failed => Snapshot(_failed.ToList);

    private BoltDriver Bolt => (BoltDriver)Driver;

    /// <summary>Makes a harness and runs the bolt's start-up hook.</summary>
    public static async Task<BoltHarness> StartAsync(BoltBase bolt, HarnessOptions? options = null)
    {
        var harness = new BoltHarness(bolt, options ?? new HarnessOptions());
        await harness.StepAsync(harness.Driver.PrepareAsync).ConfigureAwait(false);
        return harness;
    }

    /// <summary>Feeds one tuple, and gives its id once no handler is running. A batching bolt may still be holding it.</summary>
    public Task<long> FeedAsync(params object?[]? values) => FeedFromAsync(Source, Outputs.DefaultStream, values);

    /// <summary>Feeds one tuple from one of the <see cref="HarnessOptions.OtherInputs"/>.</summary>
    public Task<long> FeedFromAsync(string source, string stream, params object?[]? values) =>
        FeedFrameAsync(source, stream, values, origin: null);

    /// <summary>Feeds one tuple that has an <see cref="StreamTuple.Origin"/>.</summary>
    public Task<long> FeedWithOriginAsync(Origin origin, params object?[]? values) =>
        FeedFrameAsync(Source, Outputs.DefaultStream, values, origin);

    /// <summary>Runs the tick hook, once earlier handlers have returned.</summary>
    public Task TickAsync()
    {
        var id = _nextId++;
        return DeliverAsync(() => Bolt.TickAsync(id));
    }

    /// <summary>Has a batching bolt handle its partial batches.</summary>
    public Task FlushAsync() => DeliverAsync(() =>
    {
        Bolt.FlushBatches();
        return Task.CompletedTask;
    });

    /// <summary>Moves the clock on, and waits for running handlers, such as those of batches that came of age.</summary>
    public Task AdvanceAsync(TimeSpan time) => StepAsync(() =>
    {
        Clock.Advance(time);
        return Bolt.IdleAsync();
    });

    private protected override void Apply(PackedMap report)
    {
        base.Apply(report);
        _acked.AddRange(report.At("acks").RangeIds());
        _failed.AddRange(FailuresIn(report));
    }

    private async Task<long> FeedFrameAsync(string source, string stream, object?[]? values, Origin? origin)
    {
        var frame = Frame(source, stream, values);
        var id = _nextId++;
        if (origin is not null) frame["origins"] = ValueEncoder.Pack(new[] { origin.ToMap() });
        if ((source, stream) == (Source, Outputs.DefaultStream) && Options.KeyFields.Count > 0)
        {
            frame["keys"] = ValueEncoder.Pack(new List<uint> { Key(Deliver(frame, id).Next()!) });
        }
        await DeliverAsync(() => Bolt.AcceptAsync(Deliver(frame, id))).ConfigureAwait(false);
        return id;
    }

    private uint Key(StreamTuple tuple) => (uint)ValueComparer.Hash(Options.KeyFields.Select(field => tuple[field]).ToList());

    // Deliveries follow one another, as frames do, even if the test does not await each.
    private async Task DeliverAsync(Func<Task> deliver)
    {
        var earlier = _lastDelivery;
        await (_lastDelivery = DeliverInTurnAsync()).ConfigureAwait(false);
        await StepAsync(Bolt.IdleAsync).ConfigureAwait(false);

        async Task DeliverInTurnAsync()
        {
            await earlier.ConfigureAwait(false);
            await StepAsync(deliver).ConfigureAwait(false);
        }
    }
}
