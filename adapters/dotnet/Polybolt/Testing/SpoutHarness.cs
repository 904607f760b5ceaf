using Polybolt.Running;

namespace Polybolt.Testing;

/// <summary>Tests a spout with no host.</summary>
public sealed class SpoutHarness : Harness
{
    private SpoutHarness(Spout spout, HarnessOptions options) : base(spout, options) { }

    /// <summary>Whether the spout has finished, and has had its chance to retry what failed since.</summary>
    public bool Ended => Spout.Ended;

    private SpoutDriver Spout => (SpoutDriver)Driver;

    /// <summary>Makes a harness, and runs the spout's start-up and activate hooks.</summary>
    public static async Task<SpoutHarness> StartAsync(Spout spout, HarnessOptions? options = null)
    {
        var harness = new SpoutHarness(spout, options ?? new HarnessOptions());
        await harness.StepAsync(harness.Driver.PrepareAsync).ConfigureAwait(false);
        harness.Step(harness.Spout.Activate);
        return harness;
    }

    /// <summary>Asks for tuples: calls the spout's <c>Next</c> that many times, unless it has ended.</summary>
    public void Next(int times = 1)
    {
        for (var i = 0; i < times; i++) Step(() => Spout.Next(1));
    }

    /// <summary>Acks the tuple that was emitted with this id.</summary>
    public void Ack(object id) => Settle(id, acked: true);

    /// <summary>Fails the tuple that was emitted with this id.</summary>
    public void Fail(object id) => Settle(id, acked: false);

    /// <summary>Runs the deactivate hook.</summary>
    public void Deactivate() => Step(Spout.Deactivate);

    private void Settle(object id, bool acked)
    {
        var number = Spout.NumberOf(id) ?? throw new ArgumentException($"No unfinished tuple has the id {id}.", nameof(id));
        Step(() => Spout.Settle(number, acked));
    }

    private void Step(Action step)
    {
        ThrowIfStopped();
        step();
        ThrowIfStopped();
    }
}
