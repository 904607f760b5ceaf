using Polybolt.Wire;

namespace Polybolt;

/// <summary>
/// What <see cref="KeyedBolt{TValue}"/> and <see cref="WindowBolt{TAccumulator}"/> share. The host keeps their state. Any
/// task may get any key, and a call may be repeated, so keep nothing about a key in the bolt's own fields.
/// </summary>
public abstract class KeyedBoltBase : Component
{
    private protected KeyedBoltBase() { }

    /// <summary>Errors that waiting may cure, besides those of connections and timeouts: <c>[typeof(BusyException)]</c>.</summary>
    public virtual IReadOnlyList<Type> RetryOn { get; set; } = [];

    /// <summary>Chooses where an emit goes: <c>With(stream: "alerts").Emit(card)</c>.</summary>
    /// <param name="stream">One of the bolt's declared streams.</param>
    public Emitter With(string stream = Outputs.DefaultStream) => new(Driver, new Route(stream), messageId: null);
}
