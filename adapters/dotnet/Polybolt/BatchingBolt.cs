using Polybolt.Running;

namespace Polybolt;

/// <summary>
/// A bolt that handles tuples in groups. A group is handled when it is full, when it is old, and at the end.
/// Up to <c>concurrency</c> batches run at once, and those of one group run one at a time, in order.
/// </summary>
public abstract class BatchingBolt : BoltBase
{
    /// <summary>How many tuples fill a group, unless the topology sets <c>batch.size</c>.</summary>
    public virtual int BatchSize { get; set; } = 100;

    /// <summary>How long a group's oldest tuple may wait, unless the topology sets <c>batch.age</c>.</summary>
    public virtual TimeSpan BatchAge { get; set; } = TimeSpan.FromSeconds(1);

    /// <summary>The group of a tuple; by default there is one. Bytes, lists and maps are compared by their contents.</summary>
    public virtual object? GroupKey(StreamTuple tuple) => null;

    /// <summary>
    /// Handles a batch. Returning acks it, and emits are anchored to all of it. Throwing fails those of its tuples that are
    /// still open, and the host then finds the one to blame.
    /// </summary>
    /// <param name="key">What <see cref="GroupKey"/> gave.</param>
    /// <param name="tuples">The batch, in order of arrival. It is never empty.</param>
    /// <param name="cancellationToken">Cancelled by a <see cref="FatalException"/>. At an orderly end, handlers finish.</param>
    public abstract Task ProcessBatchAsync(object? key, IReadOnlyList<StreamTuple> tuples, CancellationToken cancellationToken);

    private protected sealed override Driver CreateDriver(Link link) => new BatchDriver(this, link);
}
