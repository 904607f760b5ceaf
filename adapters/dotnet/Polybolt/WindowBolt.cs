using Polybolt.Running;

namespace Polybolt;

/// <summary>
/// Folds each key's windows, for a bolt with <c>window</c> in the topology. The host puts tuples into windows, keeps the
/// accumulators and closes the windows. If a call throws, it is undone and retried.
/// </summary>
/// <typeparam name="TAccumulator">A number, text, a collection, a record or a plain class.</typeparam>
public abstract class WindowBolt<TAccumulator> : KeyedBoltBase
{
    /// <summary>Makes an empty accumulator.</summary>
    public abstract TAccumulator Init();

    /// <summary>Gives the accumulator with a tuple added, and may change it in place. Tuples are not sorted by time.</summary>
    public abstract TAccumulator Add(TAccumulator accumulator, StreamTuple tuple);

    /// <summary>Joins two parts of a window, and may change either in place.</summary>
    public abstract TAccumulator Merge(TAccumulator first, TAccumulator second);

    /// <summary>Emits a window's result. No other hook may emit.</summary>
    public abstract void Result(TAccumulator accumulator, TimeWindow window);

    private protected sealed override Driver CreateDriver(Link link) => new WindowDriver<TAccumulator>(this, link);
}

/// <summary>One window of one key.</summary>
/// <param name="Key">The fields that the input is grouped by.</param>
/// <param name="Start">Its first millisecond since the epoch.</param>
/// <param name="End">The first millisecond after it.</param>
public readonly record struct TimeWindow(StateKey Key, long Start, long End);
