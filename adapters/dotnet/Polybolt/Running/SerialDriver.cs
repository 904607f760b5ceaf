using System.Runtime.CompilerServices;
using Polybolt.Values;
using Polybolt.Wire;

namespace Polybolt.Running;

/// <summary>The fast path: calls a <see cref="Bolt"/> for one tuple after another, on the thread that read them.</summary>
internal sealed class SerialDriver(Bolt bolt, Link link) : BoltDriver(bolt, link)
{
    private readonly FramedOutbox? _framed = link.Outbox as FramedOutbox;
    private readonly int _width = link.Handshake.Outputs.DefaultWidth;
    private int _handlerThread;

    public override async Task PrepareAsync()
    {
        await base.PrepareAsync().ConfigureAwait(false);
        var name = bolt.GetType().Name;
        if (bolt.AutoAck && IsAsyncVoid(bolt.Process))
        {
            throw new InvalidOperationException(
                $"{name}.Process is async void, so its tuples would be acked at its first await: derive it from AsyncBolt.");
        }
        if (bolt.Context.Concurrency > 1)
        {
            bolt.Log.Warn($"{name} handles one tuple at a time, whatever its concurrency: derive it from AsyncBolt.");
        }
    }

    [MethodImpl(Hot.Path)]
    public override Task AcceptAsync(TupleReader tuples)
    {
        _handlerThread = Environment.CurrentManagedThreadId;
        StartTiming();
        while (!Halted && tuples.Next() is { } tuple) Handle(tuple);
        StopTiming();
        return Task.CompletedTask;
    }

    [MethodImpl(Hot.Path)]
    public override void EmitPlainly(object?[]? arguments)
    {
        var values = ValueEncoder.Arguments(arguments);
        if (values.Length != _width || _framed?.TryEmit(values) != true) base.EmitPlainly(values);
    }

    public override async Task TickAsync(long id)
    {
        await RunTickAsync().ConfigureAwait(false);
        Outbox.Progress(id + 1, id + 1);
    }

    [MethodImpl(Hot.Path)]
    protected override void Send(in Route route, object? messageId, ReadOnlySpan<byte> tuple)
    {
        // Another thread's emit may be for any tuple.
        var isHandlers = NeedsAnchors(route) && Environment.CurrentManagedThreadId == _handlerThread;
        if (isHandlers) Outbox.Emit(route with { Anchors = null }, tuple);
        else Outbox.Emit(route, tuple);
    }

    [MethodImpl(Hot.Path)]
    private void Handle(StreamTuple tuple)
    {
        Outbox.Enter(tuple);
        try
        {
            bolt.Process(tuple);
        }
        catch (Exception error)
        {
            Report(error, tuple);
        }
        var ack = bolt.AutoAck;
        if (ack && _framed is not null) _framed.Pass(tuple);
        else Outbox.Leave(tuple, ack);
    }
}
