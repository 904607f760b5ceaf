using System.Runtime.CompilerServices;
using Polybolt.Values;

namespace Polybolt.Wire;

/// <summary>Builds reports. Emits go straight into the frame, and the other keys follow them when it is sealed.</summary>
internal sealed partial class FramedOutbox : Outbox
{
    private static readonly string[] Levels = ["trace", "debug", "info", "warn", "error"];

    private readonly ByteBuffer _frame = new();
    private readonly ByteBuffer _json = new();
    private readonly ByteBuffer _anchors = new();
    private readonly IdRanges _acks = new();
    private readonly IdRanges _failedIds = new();
    private readonly Entries _fails = new();
    private readonly Entries _logs = new();
    private readonly MetricSet _metrics = new();
    private MapWriter _report;
    private int _runCount;
    private int _runCountPlace;
    private Run _run;

    public FramedOutbox(Action<ReadOnlySpan<byte>> send, Codec codec, int maxFrameBytes)
        : base(send, codec, maxFrameBytes) => Reset();

    protected override int WaitingBytes
    {
        [MethodImpl(Hot.Path)]
        get => _frame.Length + _anchors.Length + _acks.Bytes + _fails.Buffer.Length + _logs.Buffer.Length + _metrics.Bytes
            + _results.Buffer.Length;
    }

    public void Ready(string? kind)
    {
        lock (Gate)
        {
            LastKey("ready"u8).WriteBool(true);
            if (kind is not null) LastKey("kind"u8).WriteText(kind);
            FlushNow();
        }
    }

    public override void Extend(long milliseconds)
    {
        lock (Gate)
        {
            LastKey("extend_ms"u8).WriteInteger(milliseconds);
            FlushNow();
        }
    }

    public override void Measure(MetricKind kind, string name, double value)
    {
        lock (Gate)
        {
            _metrics.Add(kind, name, value);
            Changed();
        }
    }

    [MethodImpl(Hot.Path)]
    protected override void WriteEmit(in Route route, ReadOnlySpan<StreamTuple> anchors, ReadOnlySpan<byte> tuple)
    {
        if (_run.Count == 0 || route.Stream != _run.Stream || route.Task != _run.Task || route.Number != _run.First + _run.Count)
        {
            OpenRun(route);
        }
        _frame.Append(tuple);
        _run.Count++;
        _run.Anchored |= !anchors.IsEmpty;
        if (anchors.IsEmpty) _anchors.WriteNil();
        else if (anchors.Length > 1) _anchors.WriteListHeader(anchors.Length);
        foreach (var anchor in anchors) _anchors.WriteInteger(anchor.Id);
    }

    [MethodImpl(Hot.Path)]
    protected override void WriteAck(StreamTuple tuple) => _acks.Add(tuple.Id, tuple.Id + 1);

    protected override void WriteFail(List<StreamTuple> tuples, Fault fault)
    {
        foreach (var tuple in tuples) _failedIds.Add(tuple.Id, tuple.Id + 1);
        var entry = new MapWriter(_fails.Add());
        _failedIds.MoveTo(entry.Key("ids"u8));
        entry.Key("error"u8).WriteText(fault.Error, lossy: true);
        if (fault.Call is { } call) entry.Key("call"u8).WriteInteger(call);
        if (fault.Reject) entry.Key("reject"u8).WriteBool(true);
        if (fault.Transient) entry.Key("transient"u8).WriteBool(true);
        if (fault.RetryAfterMs is { } wait) entry.Key("retry_after_ms"u8).WriteInteger(wait);
    }

    protected override void WriteLog(Severity severity, string text)
    {
        var entry = new MapWriter(_logs.Add());
        entry.Key("level"u8).WriteText(Levels[(int)severity]);
        entry.Key("text"u8).WriteText(text, lossy: true);
    }

    protected override void WriteFatal(string why) => LastKey("fatal"u8).WriteText(why, lossy: true);

    protected override void WriteSync(bool ended)
    {
        LastKey("synced"u8).WriteBool(true);
        if (ended) LastKey("ended"u8).WriteBool(true);
    }

    protected override ReadOnlySpan<byte> Seal()
    {
        CloseRun();
        if (_results.Count > 0) _results.MoveTo(_report.Key("results"u8));
        if (_fails.Count > 0) _fails.MoveTo(_report.Key("fails"u8));
        if (_acks.Count > 0) _acks.MoveTo(_report.Key("acks"u8));
        if (_logs.Count > 0) _logs.MoveTo(_report.Key("logs"u8));
        if (_metrics.Bytes > 0) _metrics.MoveTo(_report.Key("metrics"u8));
        if (Read > 0) _report.Key("read"u8).WriteInteger(Read);
        if (Handled != Read) _report.Key("handled"u8).WriteInteger(Handled);
        if (Busy.TakeMicroseconds() is > 0 and var busy) _report.Key("busy_us"u8).WriteInteger(busy);

        var frame = _frame;
        if (Codec == Codec.Json)
        {
            frame = _json;
            frame.Reserve();
            MsgpackToJson.Transcode(_frame.Written[sizeof(int)..], frame);
        }
        frame.Patch(0, frame.Length - sizeof(int));
        return frame.Written;
    }

    protected override void Reset()
    {
        _json.Clear();
        _frame.Clear();
        _frame.Reserve();
        _report = new MapWriter(_frame);
        _runCount = 0;
    }

    /// <summary>Adds a key after the emits. No emit can follow it, so the caller flushes before it lets go of the lock.</summary>
    private ByteBuffer LastKey(ReadOnlySpan<byte> key)
    {
        CloseRun();
        return _report.Key(key);
    }

    private void OpenRun(in Route route)
    {
        CloseRun();
        if (_runCount == 0) _runCountPlace = _report.Key("emits"u8).OpenList();
        _frame.Patch(_runCountPlace, ++_runCount);

        var map = new MapWriter(_frame);
        map.Key("stream"u8).WriteText(route.Stream, lossy: true);
        if (route.Task is { } task) map.Key("task"u8).WriteInteger(task);
        if (route.Number is { } number) map.Key("id"u8).WriteInteger(number);
        _run = new Run { Map = map, Stream = route.Stream, Task = route.Task, First = route.Number };
        _run.IsPlain = route is { Stream: Outputs.DefaultStream, Task: null, Number: null };
        _run.CountPlace = map.Key("tuples"u8).OpenList();
    }

    private void CloseRun()
    {
        if (_run.Count == 0) return;
        _frame.Patch(_run.CountPlace, _run.Count);
        if (_run.Anchored)
        {
            _run.Map.Key("anchors"u8).WriteListHeader(_run.Count);
            _frame.Append(_anchors.Written);
        }
        _anchors.Clear();
        _run = default;
    }

    /// <summary>The run of emits being written. There is none while its count is 0.</summary>
    private struct Run
    {
        public MapWriter Map;
        public string Stream;
        public int? Task;
        public long? First;
        public int CountPlace;
        public int Count;
        public bool Anchored;
        public bool IsPlain;
    }

    /// <summary>A list that waits for the report to be sealed.</summary>
    private sealed class Entries
    {
        public ByteBuffer Buffer { get; } = new();

        public int Count { get; private set; }

        /// <summary>Counts one more item, and returns the buffer for it.</summary>
        public ByteBuffer Add()
        {
            Count++;
            return Buffer;
        }

        public void CopyTo(ByteBuffer target)
        {
            target.WriteListHeader(Count);
            target.Append(Buffer.Written);
        }

        public void MoveTo(ByteBuffer target)
        {
            CopyTo(target);
            Clear();
        }

        public void Clear()
        {
            Buffer.Clear();
            Count = 0;
        }
    }
}
