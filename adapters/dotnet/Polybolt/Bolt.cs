using Polybolt.Running;

namespace Polybolt;

/// <summary>A bolt that handles one tuple at a time. It is the fastest kind; to await, use <see cref="AsyncBolt"/>.</summary>
public abstract class Bolt : BoltBase
{
    /// <summary>Handles a tuple. Returning acks it, throwing fails it, and what is emitted meanwhile is anchored to it.</summary>
    public abstract void Process(StreamTuple tuple);

    private protected sealed override Driver CreateDriver(Link link) => new SerialDriver(this, link);
}
