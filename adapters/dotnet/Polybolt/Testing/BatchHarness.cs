using Polybolt.Running;
using Polybolt.Values;
using Polybolt.Wire;

namespace Polybolt.Testing;

/// <summary>What <see cref="AggregatorHarness"/> and <see cref="StateHarness"/> share.</summary>
public abstract class BatchHarness : Harness
{
    private readonly Dictionary<(string JournalId, int Shard), long> _lastWritten = [];
    private List<PackedMap> _fed = [];
    private (Batch Batch, List<PackedMap> Frames)? _last;
    private long _nextId;
    private Failure? _failure;

    private protected BatchHarness(Component component, HarnessOptions options)
        : base(component, options with { ExactlyOnce = true }) { }

    /// <summary>
    /// The batch that runs unless another is named, as in <c>harness.Next with { Shard = 3 }</c>. It has the next txid, and
    /// the <see cref="Harness.Clock"/>'s time as its time and watermark. A <see cref="Batch.LastWritten"/> of 0 is filled in
    /// when the batch runs.
    /// </summary>
    public Batch Next
    {
        get
        {
            var now = Clock.GetUtcNow().ToUnixTimeMilliseconds();
            return new Batch { Txid = (_last?.Batch.Txid ?? 0) + 1, Time = now, Watermark = now, JournalId = "harness" };
        }
    }

    private protected ShareDriver Shares => (ShareDriver)Driver;

    /// <summary>Adds a tuple to the next batch.</summary>
    public void Feed(params object?[]? values) => FeedFrom(BoltHarness.Source, Outputs.DefaultStream, values);

    /// <summary>Adds a tuple from one of the <see cref="HarnessOptions.OtherInputs"/> to the next batch.</summary>
    public void FeedFrom(string source, string stream, params object?[]? values) => _fed.Add(Frame(source, stream, values));

    /// <summary>Runs the last batch again, failed or not, as the host does after a crash. A state gets a new instance.</summary>
    /// <exception cref="BatchException">A hook threw.</exception>
    public Task<IReadOnlyList<Emitted>> ReplayAsync()
    {
        var (batch, frames) = _last ?? throw new InvalidOperationException("No batch has run yet.");
        return RunAsync(batch with { Attempt = batch.Attempt + 1 }, frames);
    }

    private protected Task<IReadOnlyList<Emitted>> RunFedAsync(Batch? batch)
    {
        var frames = _fed;
        _fed = [];
        batch ??= Next;
        var written = batch.LastWritten > 0 ? batch.LastWritten : _lastWritten.GetValueOrDefault((batch.JournalId, batch.Shard));
        return RunAsync(batch with { LastWritten = this is StateHarness ? written : 0 }, frames);
    }

    private protected override void Apply(PackedMap report)
    {
        base.Apply(report);
        _failure = FailuresIn(report).LastOrDefault() ?? _failure;
    }

    private async Task<IReadOnlyList<Emitted>> RunAsync(Batch batch, List<PackedMap> frames)
    {
        var earlier = Emitted.Count;
        (_last, _failure) = ((batch, frames), null);
        await StepAsync(() =>
        {
            Shares.Begin(batch);
            foreach (var frame in frames) Shares.Accept(Deliver(frame, _nextId++));
            return Shares.CompleteAsync(_nextId++);
        }).ConfigureAwait(false);
        List<Emitted> emitted = [.. Emitted.Skip(earlier).Select(tuple => tuple with { Anchors = [] })];
        if (_failure is { } failure)
        {
            throw new BatchException($"Batch {batch.Txid} failed: {failure.Error}")
            {
                Transient = failure.Transient,
                Rejected = failure.Rejected,
            };
        }
        if (frames.Count > 0) _lastWritten[(batch.JournalId, batch.Shard)] = batch.Txid;
        return emitted;
    }
}

/// <summary>A batch failed in a harness, or its repeat did something else.</summary>
/// <param name="message">The hook's error and trace, or what differed.</param>
public sealed class BatchException(string message) : Exception(message)
{
    /// <summary>Whether waiting may cure the hook's error.</summary>
    public bool Transient { get; init; }

    /// <summary>Whether the hook threw a <see cref="RejectException"/>.</summary>
    public bool Rejected { get; init; }
}
