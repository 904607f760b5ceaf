namespace Polybolt.Testing;

/// <summary>Tests an aggregator with no host.</summary>
public sealed class AggregatorHarness : BatchHarness
{
    private AggregatorHarness(Component aggregator, HarnessOptions options) : base(aggregator, options) { }

    /// <summary>Makes a harness and runs the aggregator's start-up hook.</summary>
    public static async Task<AggregatorHarness> StartAsync<T>(Aggregator<T> aggregator, HarnessOptions? options = null)
        where T : class
    {
        var harness = new AggregatorHarness(aggregator, options ?? new HarnessOptions());
        await harness.StepAsync(harness.Driver.PrepareAsync).ConfigureAwait(false);
        return harness;
    }

    /// <summary>Runs what has been fed as one batch, and gives what it emitted, without anchors.</summary>
    /// <exception cref="BatchException">A hook threw.</exception>
    public Task<IReadOnlyList<Emitted>> CompleteAsync(Batch? batch = null) => RunFedAsync(batch);
}
