using Polybolt.Wire;

namespace Polybolt.Running;

/// <summary>Drives a bolt. The caller lets each call finish before it makes the next, <see cref="IdleAsync"/> apart.</summary>
internal abstract class BoltDriver(BoltBase bolt, Link link) : Driver(bolt, link)
{
    protected BoltBase Bolt { get; } = bolt;

    protected override IReadOnlyList<Type> RetryOn => Bolt.RetryOn;

    /// <summary>Finishes when the last of the tuples has been taken; their handlers may still be running.</summary>
    public abstract Task AcceptAsync(TupleReader tuples);

    public abstract Task TickAsync(long id);

    /// <summary>Starts the partial batches, if the bolt has any.</summary>
    public virtual void FlushBatches() { }

    /// <summary>Finishes when no handler is running or waiting for its turn.</summary>
    public virtual Task IdleAsync() => Task.CompletedTask;

    public override async Task CloseAsync()
    {
        FlushBatches();
        await IdleAsync().ConfigureAwait(false);
        await base.CloseAsync().ConfigureAwait(false);
    }

    /// <summary>Whether an emit has named no anchors, yet must have its handler's, to be dropped with a failed attempt.</summary>
    protected bool NeedsAnchors(in Route route) => route.Anchors is [] && Link.Handshake.ExactlyOnce;

    protected async Task RunTickAsync()
    {
        StartTiming();
        try
        {
            await Bolt.TickAsync().ConfigureAwait(false);
        }
        catch (Exception error)
        {
            Report(error);
        }
        StopTiming();
    }
}
