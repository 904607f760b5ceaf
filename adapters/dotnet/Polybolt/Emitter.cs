using Polybolt.Running;
using Polybolt.Wire;

namespace Polybolt;

/// <summary>Emits with a chosen stream, anchors, task or message id. A component's <c>With</c> makes one.</summary>
public readonly struct Emitter
{
    private readonly Driver _driver;
    private readonly Route _route;
    private readonly object? _messageId;

    internal Emitter(Driver driver, Route route, object? messageId)
    {
        ArgumentNullException.ThrowIfNull(route.Stream, "stream");
        (_driver, _route, _messageId) = (driver, route, messageId);
    }

    /// <inheritdoc cref="Component.Emit"/>
    public void Emit(params object?[]? values) => _driver.Emit(_route, _messageId, values);

    /// <summary>Emits, and waits to hear which tasks the tuple went to. Only the classic dialect, as on Storm, can say.</summary>
    /// <exception cref="NotSupportedException">The dialect is framed; see <see cref="TaskContext.IsClassic"/>.</exception>
    public IReadOnlyList<int> EmitForTaskIds(params object?[]? values) => _driver.EmitForTaskIds(_route, _messageId, values);
}
