using Polybolt.Running;
using Polybolt.Wire;

namespace Polybolt;

/// <summary>What <see cref="Aggregator{T}"/> and <see cref="State"/> share. If a hook throws, the share is sent again.</summary>
public abstract class ExactlyOnceBolt : Component
{
    private protected ExactlyOnceBolt() { }

    /// <summary>Errors that waiting may cure, besides those of connections and timeouts: <c>[typeof(BusyException)]</c>.</summary>
    public virtual IReadOnlyList<Type> RetryOn { get; set; } = [];

    /// <summary>The batch being handled.</summary>
    /// <exception cref="InvalidOperationException">There is none.</exception>
    public Batch Batch => ((ShareDriver)Driver).Batch ?? throw new InvalidOperationException("No batch is being handled.");

    /// <summary>Chooses where an emit goes: <c>With(stream: "late").Emit(key)</c>.</summary>
    /// <param name="stream">One of the bolt's declared streams.</param>
    /// <param name="task">The receiver, on a stream with the direct grouping.</param>
    public Emitter With(string stream = Outputs.DefaultStream, int? task = null) =>
        new(Driver, new Route(stream) { Task = task }, messageId: null);
}
