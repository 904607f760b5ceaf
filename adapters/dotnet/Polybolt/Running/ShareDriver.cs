using System.Runtime.CompilerServices;
using Polybolt.Values;
using Polybolt.Wire;

namespace Polybolt.Running;

/// <summary>Follows a task's shares of batches. The first error in a share is kept, and fails the share's end.</summary>
internal abstract class ShareDriver(Component component, Link link) : Driver(component, link)
{
    private Exception? _error;
    private volatile bool _mayEmit;

    /// <summary>The batch of the open share.</summary>
    public Batch? Batch { get; private set; }

    /// <summary>Whether a hook is running that has a tuple, or the share's end, to anchor its emits to.</summary>
    protected bool MayEmit { get => _mayEmit; set => _mayEmit = value; }

    private bool MayCallHooks => _error is null && !Halted;

    public static Batch ReadBatch(PackedMap batch) => new()
    {
        Txid = batch.At("txid").As<long>(),
        Attempt = batch.At("attempt").As<int>(),
        Time = batch.At("time").As<long>(),
        Watermark = batch.At("watermark").As<long>(),
        JournalId = batch.At("journal_id").As<string>(),
        Shard = batch.At("shard").As<int?>() ?? 0,
        LastWritten = batch.At("last_written").As<long?>() ?? 0,
        Durable = batch.At("durable").As<bool?>() ?? true,
        IsFinal = batch.At("final").As<bool?>() ?? false,
    };

    public void Begin(Batch batch)
    {
        (Batch, _error) = (batch, null);
        StartTiming();
        try
        {
            Open(batch);
        }
        catch (Exception error)
        {
            Keep(error);
        }
        StopTiming();
    }

    [MethodImpl(Hot.Path)]
    public void Accept(TupleReader tuples)
    {
        if (Batch is null) throw new ProtocolException("tuples came outside a batch");
        StartTiming();
        MayEmit = true;
        while (!Halted && tuples.Next() is { } tuple)
        {
            Outbox.Enter(tuple);
            try
            {
                if (MayCallHooks) Add(tuple);
            }
            catch (Exception error)
            {
                Keep(error);
            }
            Outbox.Leave(tuple, ack: true);
        }
        MayEmit = false;
        StopTiming();
    }

    public async Task CompleteAsync(long id)
    {
        var batch = Batch ?? throw new ProtocolException("a batch was completed that had not begun");
        // It is answered like a tuple, and the hooks' emits are anchored to it.
        var end = StandIn(id);
        Outbox.Enter(end);
        StartTiming();
        try
        {
            if (MayCallHooks) await FinishAsync(batch).ConfigureAwait(false);
        }
        catch (Exception error)
        {
            Keep(error);
        }
        MayEmit = false;
        StopTiming();
        if (_error is not null) Report(_error, end);
        Batch = null;
        Outbox.Leave(end, ack: true);
    }

    public void Tick(long id) => Outbox.Progress(id + 1, id + 1);

    /// <summary>Another host may have committed since this task last did.</summary>
    public virtual Task ForgetAsync() => Task.CompletedTask;

    /// <summary>Starts a share, and drops what an abandoned one had gathered.</summary>
    protected abstract void Open(Batch batch);

    protected abstract void Add(StreamTuple tuple);

    protected abstract Task FinishAsync(Batch batch);

    [MethodImpl(Hot.Path)]
    protected override void Send(in Route route, object? messageId, ReadOnlySpan<byte> tuple)
    {
        if (!MayEmit) throw new EmitException("Cannot emit here: what Prepare, Init or Close emits belongs to no batch.");
        Outbox.Emit(route, tuple);
    }

    private void Keep(Exception error)
    {
        if (Cause(error) is FatalException) Report(error);
        else _error = error;
    }
}
