using Polybolt.Running;

namespace Polybolt;

/// <summary>Folds this task's share of each batch into a result. A replayed batch must give the same result.</summary>
/// <typeparam name="T">The accumulator, which <see cref="Aggregate"/> changes in place.</typeparam>
public abstract class Aggregator<T> : ExactlyOnceBolt where T : class
{
    /// <summary>Makes an empty accumulator. It runs for every batch, even one with no tuples.</summary>
    public abstract T Init(Batch batch);

    /// <summary>Adds a tuple to the accumulator.</summary>
    public abstract void Aggregate(T accumulator, StreamTuple tuple);

    /// <summary>Emits the result.</summary>
    public abstract void Complete(T accumulator);

    private protected sealed override Driver CreateDriver(Link link) => new AggregatorDriver<T>(this, link);
}
