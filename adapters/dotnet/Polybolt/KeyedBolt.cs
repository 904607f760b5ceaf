using Polybolt.Running;

namespace Polybolt;

/// <summary>
/// A state machine for each key, for a bolt with <c>keyed</c> in the topology. Returning from a call keeps its changes and
/// its emits. Throwing discards both, changes in place too, and the tuple or timer is retried.
/// </summary>
/// <typeparam name="TValue">A key's value: a number, text, a collection, a record or a plain class.</typeparam>
public abstract class KeyedBolt<TValue> : KeyedBoltBase
{
    /// <summary>Handles a tuple, with the state of its key.</summary>
    public abstract void Process(StreamTuple tuple, KeyState<TValue> state);

    /// <summary>Handles a timer that is due, and has been removed. A bolt that sets timers must override this.</summary>
    public virtual void OnTimer(string name, KeyState<TValue> state) =>
        throw new FatalException($"The timer \"{name}\" is due, and {GetType().Name} does not override OnTimer.");

    private protected sealed override Driver CreateDriver(Link link) => new KeyedDriver<TValue>(this, link);
}
