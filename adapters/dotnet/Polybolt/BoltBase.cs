using Polybolt.Wire;

namespace Polybolt;

/// <summary>What <see cref="Bolt"/>, <see cref="AsyncBolt"/> and <see cref="BatchingBolt"/> share.</summary>
public abstract class BoltBase : Component
{
    private protected BoltBase() { }

    /// <summary>
    /// Whether a tuple is acked when its handler returns. Set it to false to keep tuples and <see cref="Ack"/> them later.
    /// A handler that throws fails its tuple either way.
    /// </summary>
    public virtual bool AutoAck { get; set; } = true;

    /// <summary>Errors that waiting may cure, besides those of connections and timeouts: <c>[typeof(BusyException)]</c>.</summary>
    public virtual IReadOnlyList<Type> RetryOn { get; set; } = [];

    /// <summary>Runs at each tick, while no handler is running. If it throws, the error is logged.</summary>
    public virtual void Tick() { }

    /// <summary>Override this in place of <see cref="Tick"/> to await something.</summary>
    public virtual Task TickAsync()
    {
        Tick();
        return Task.CompletedTask;
    }

    /// <summary>Chooses where an emit goes: <c>With(stream: "rejects").Emit(line, why)</c>.</summary>
    /// <param name="stream">One of the bolt's declared streams.</param>
    /// <param name="anchors">
    /// The inputs to replay if the emit fails, in place of the one being handled. It may be empty, but under
    /// <c>exactly_once</c> a handler's emit always belongs to its input.
    /// </param>
    /// <param name="task">The receiver, on a stream with the direct grouping.</param>
    public Emitter With(string stream = Outputs.DefaultStream, IEnumerable<StreamTuple>? anchors = null, int? task = null)
    {
        var named = anchors?.ToArray();
        foreach (var anchor in named ?? []) ArgumentNullException.ThrowIfNull(anchor, nameof(anchors));
        return new Emitter(Driver, new Route(stream) { Anchors = named, Task = task }, messageId: null);
    }

    /// <summary>Finishes a tuple. Its first ack, fail or rejection stands, and later ones do nothing.</summary>
    public void Ack(StreamTuple tuple)
    {
        ArgumentNullException.ThrowIfNull(tuple);
        Driver.Outbox.Ack(tuple);
    }

    /// <summary>Fails a tuple, so that its record is replayed.</summary>
    public void Fail(StreamTuple tuple, string why = "The bolt failed the tuple.") => Settle(tuple, new Fault(why));

    /// <summary>Fails a tuple as throwing the error would: it may be transient, a rejection or a retry.</summary>
    public void Fail(StreamTuple tuple, Exception error)
    {
        ArgumentNullException.ThrowIfNull(error);
        Settle(tuple, Driver.FaultOf(error));
    }

    /// <summary>Gives up on a bad record, which goes straight to the dead letters. On Storm this is a plain fail.</summary>
    public void Reject(StreamTuple tuple, string why) => Settle(tuple, new Fault(why) { Reject = true });

    /// <summary>Has a tuple's record replayed after a time, as a <see cref="RetryException"/> does.</summary>
    public void RetryTuple(StreamTuple tuple, TimeSpan after, string why = RetryException.UsualReason) =>
        Settle(tuple, Driver.RetryFault(why, after));

    private void Settle(StreamTuple tuple, Fault fault)
    {
        ArgumentNullException.ThrowIfNull(tuple);
        ArgumentNullException.ThrowIfNull(fault.Error, "why");
        Driver.Outbox.Fail([tuple], fault);
    }
}
