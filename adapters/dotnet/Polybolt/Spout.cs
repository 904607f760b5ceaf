using Polybolt.Running;
using Polybolt.Wire;

namespace Polybolt;

/// <summary>
/// A source of tuples. Its hooks run one at a time, and any of them may emit. If one throws, the error is logged and the
/// spout carries on. A plain <c>Emit</c> is untracked; give <see cref="With"/> an id to hear the outcome.
/// </summary>
public abstract class Spout : Component
{
    /// <summary>Emits something, if there is anything. Return at once if there is not: the host asks again.</summary>
    public abstract void Next();

    /// <summary>The tuple with this id, and all that came of it, has been processed.</summary>
    public virtual void Ack(object id) { }

    /// <summary>The tuple with this id has failed. To retry it, emit it again, here or in a later <see cref="Next"/>.</summary>
    public virtual void Fail(object id) { }

    /// <summary>Runs before the first <see cref="Next"/>.</summary>
    public virtual void Activate() { }

    /// <summary>Runs when the host stops asking for tuples. Acks and fails may follow.</summary>
    public virtual void Deactivate() { }

    /// <summary>Chooses how an emit is tracked and where it goes: <c>With(id: line.Number).Emit(line.Text)</c>.</summary>
    /// <param name="id">Any object. It stays in this process, and comes back in <see cref="Ack"/> or <see cref="Fail"/>.</param>
    /// <param name="stream">One of the spout's declared streams.</param>
    /// <param name="task">The receiver, on a stream with the direct grouping.</param>
    public Emitter With(object? id = null, string stream = Outputs.DefaultStream, int? task = null) =>
        new(Driver, new Route(stream) { Task = task }, id);

    /// <summary>
    /// Says that there is nothing more to emit, so the run can end. <see cref="Next"/> is called again only after a
    /// call of your own <see cref="Fail"/>, until it emits nothing or finishes again. On Storm the topology goes on running.
    /// </summary>
    public void Finish() => ((SpoutDriver)Driver).Finish();

    private protected sealed override Driver CreateDriver(Link link) => new SpoutDriver(this, link);
}
