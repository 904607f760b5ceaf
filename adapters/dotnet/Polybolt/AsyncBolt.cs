using Polybolt.Running;

namespace Polybolt;

/// <summary>
/// A bolt that handles up to <c>concurrency</c> tuples at once. On a <c>fields</c> input, tuples with equal keys run one
/// at a time, in order. Handlers run on several threads, so guard what they share.
/// </summary>
public abstract class AsyncBolt : BoltBase
{
    /// <summary>Handles a tuple. Returning acks it, throwing fails it, and emits are anchored to it, after an await too.</summary>
    /// <param name="tuple">The input.</param>
    /// <param name="cancellationToken">Cancelled by a <see cref="FatalException"/>. At an orderly end, handlers finish.</param>
    public abstract Task ProcessAsync(StreamTuple tuple, CancellationToken cancellationToken);

    private protected sealed override Driver CreateDriver(Link link) => new AsyncDriver(this, link);
}
