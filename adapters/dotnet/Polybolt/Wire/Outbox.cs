using System.Runtime.CompilerServices;
using Polybolt.Values;

namespace Polybolt.Wire;

/// <summary>Why tuples failed, and what the host is to do about it.</summary>
internal readonly record struct Fault(string Error)
{
    public bool Reject { get; init; }

    public bool Transient { get; init; }

    public long? RetryAfterMs { get; init; }

    /// <summary>The index of the call at fault, in a turn.</summary>
    public int? Call { get; init; }
}

/// <summary>
/// All that a component says to the host, gathered under one lock. A write blocks while it holds the lock, which is how
/// back-pressure reaches every emitting thread. A dialect supplies the encoding; its methods run with the lock held.
/// </summary>
internal abstract class Outbox
{
    private const int MaxWaitingBytes = 256 << 10;
    private const int MaxTextChars = 64 << 10;

    private readonly Action<ReadOnlySpan<byte>> _send;
    private readonly int _maxFrameBytes;
    private volatile StreamTuple? _current;
    private Flusher? _flusher;
    private bool _closed;

    protected Outbox(Action<ReadOnlySpan<byte>> send, Codec codec, int maxFrameBytes)
    {
        (_send, Codec, _maxFrameBytes) = (send, codec, maxFrameBytes);
        // What waits, and one more thing of that size, fit in a frame even as JSON.
        FlushBytes = Math.Min(MaxWaitingBytes, maxFrameBytes / (4 * MsgpackToJson.MaxGrowth));
    }

    public Lock Gate { get; } = new();

    public BusyClock Busy { get; } = new();

    /// <summary>Whether something waits to be sent.</summary>
    public bool HasNews { get; private set; }

    /// <summary>Whether the main loop is at work, and so will flush before it next waits.</summary>
    public bool Attended { get; private set; }

    protected Codec Codec { get; }

    protected int FlushBytes { get; }

    protected StreamTuple? Current { get => _current; set => _current = value; }

    protected long Read { get; private set; }

    protected long Handled { get; private set; }

    protected abstract int WaitingBytes { get; }

    public void StartFlusher() => _flusher = new Flusher(this);

    public void Attend()
    {
        lock (Gate) Attended = true;
    }

    /// <summary>The main loop is about to wait: sends what there is, and has later news sent as it comes.</summary>
    public void Rest()
    {
        lock (Gate)
        {
            Flush();
            Attended = false;
        }
    }

    /// <summary>
    /// A synchronous handler starts, and emits are anchored to its tuple. The tuple counts as read only once a report
    /// has to name it, so to the host a handler that hangs is a silent task with unread work.
    /// </summary>
    public void Enter(StreamTuple tuple) => _current = tuple;

    /// <summary>The handler of <see cref="Enter"/> has returned.</summary>
    public virtual void Leave(StreamTuple tuple, bool ack)
    {
        lock (Gate) LeaveLocked(tuple, ack);
    }

    public void Progress(long read, long handled)
    {
        lock (Gate)
        {
            CatchUp();
            if (read != Read || handled != Handled) Reach(read, handled);
        }
    }

    [MethodImpl(Hot.Path)]
    public void Emit(in Route route, ReadOnlySpan<byte> tuple)
    {
        if (tuple.Length > FlushBytes) CheckEmit(route.Stream, tuple);
        lock (Gate)
        {
            if (tuple.Length > FlushBytes) Flush();
            var current = _current;
            scoped ReadOnlySpan<StreamTuple> anchors = route.Anchors;
            if (route.Anchors is null && current is not null) anchors = new(in current);
            foreach (var anchor in anchors) Cover(anchor);
            WriteEmit(route, anchors, tuple);
            Changed();
        }
    }

    public void Ack(StreamTuple tuple)
    {
        lock (Gate)
        {
            if (!Settle(tuple)) return;
            Cover(tuple);
            WriteAck(tuple);
            Changed();
        }
    }

    /// <summary>Fails, together, those of the tuples that are still open. False if there were none.</summary>
    public bool Fail(ReadOnlySpan<StreamTuple> tuples, Fault fault)
    {
        lock (Gate)
        {
            var open = new List<StreamTuple>(tuples.Length);
            foreach (var tuple in tuples)
            {
                if (Settle(tuple)) open.Add(tuple);
            }
            if (open.Count == 0) return false;
            open.ForEach(Cover);
            WriteFail(open, fault with { Error = Shorten(fault.Error) });
            Changed();
            return true;
        }
    }

    public void Log(Severity severity, string text)
    {
        lock (Gate)
        {
            WriteLog(severity, Shorten(text));
            Changed();
        }
    }

    /// <summary>Sends the reason for stopping the run, as the last thing said.</summary>
    public void Fatal(string why)
    {
        lock (Gate)
        {
            WriteFatal(Shorten(why));
            Changed();
            Close();
        }
    }

    public virtual void Measure(MetricKind kind, string name, double value) { }

    public virtual void Extend(long milliseconds) { }

    /// <summary>Tells the host that a spout has obeyed its command, or that a classic bolt is alive.</summary>
    public void Sync(bool ended = false)
    {
        lock (Gate)
        {
            WriteSync(ended);
            FlushNow();
        }
    }

    public void Flush()
    {
        lock (Gate)
        {
            CatchUp();
            if (!HasNews) return;
            HasNews = false;
            var timing = Busy.Stop();
            var bytes = Seal();
            if (!_closed && !bytes.IsEmpty) _send(bytes);
            Reset();
            if (timing) Busy.Start();
        }
    }

    /// <summary>Sends what is left. Nothing is sent afterwards, so an exit cannot cut a frame short.</summary>
    public void Close()
    {
        lock (Gate)
        {
            Flush();
            _closed = true;
        }
    }

    [MethodImpl(Hot.Inline)]
    protected void Changed()
    {
        if (!HasNews) Announce();
        if (WaitingBytes >= FlushBytes) Flush();
    }

    [MethodImpl(Hot.Inline)]
    protected void LeaveLocked(StreamTuple tuple, bool ack)
    {
        _current = null;
        if (ack && tuple.Settle()) WriteAck(tuple);
        Read = Handled = tuple.Id + 1;
        Changed();
    }

    protected void Reach(long read, long handled)
    {
        (Read, Handled) = (read, handled);
        if (!HasNews) Announce();
    }

    /// <summary>Takes in what the main loop has done without the lock.</summary>
    protected virtual void CatchUp() { }

    /// <summary>Marks a tuple as acked or failed; false if it was already.</summary>
    protected virtual bool Settle(StreamTuple tuple) => tuple.Settle();

    protected void FlushNow()
    {
        HasNews = true;
        Flush();
    }

    protected abstract void WriteEmit(in Route route, ReadOnlySpan<StreamTuple> anchors, ReadOnlySpan<byte> tuple);

    protected abstract void WriteAck(StreamTuple tuple);

    protected abstract void WriteFail(List<StreamTuple> tuples, Fault fault);

    protected abstract void WriteLog(Severity severity, string text);

    protected abstract void WriteFatal(string why);

    protected abstract void WriteSync(bool ended);

    /// <summary>Finishes what waits and returns its bytes, which are valid until <see cref="Reset"/>.</summary>
    protected abstract ReadOnlySpan<byte> Seal();

    protected abstract void Reset();

    private void Announce()
    {
        HasNews = true;
        _flusher?.Notice();
    }

    [MethodImpl(Hot.Inline)]
    protected void Cover(StreamTuple tuple) => Read = Math.Max(Read, tuple.Id + 1);

    protected void CheckEmit(string stream, ReadOnlySpan<byte> tuple) =>
        CheckSize(tuple, $"Cannot emit on the stream \"{stream}\": the tuple");

    // A frame past the limit would get the process killed, and its other tuples with it.
    protected void CheckSize(ReadOnlySpan<byte> value, string what)
    {
        const int EnvelopeBytes = 256;
        var (size, limit) = (value.Length, _maxFrameBytes - EnvelopeBytes);
        if (Codec == Codec.Json && size <= limit && (long)size * MsgpackToJson.MaxGrowth > limit)
        {
            var json = new ByteBuffer();
            MsgpackToJson.Transcode(value, json);
            size = json.Length;
        }
        if (size > limit) throw new EmitException($"{what} takes {size} bytes, and max_frame_bytes is {_maxFrameBytes}.");
    }

    private string Shorten(string text)
    {
        // A char takes at most six bytes in either codec.
        var limit = Math.Min(MaxTextChars, _maxFrameBytes / 12);
        return text.Length <= limit ? text : $"{text.AsSpan(0, limit)}… ({text.Length - limit} more characters)";
    }
}
