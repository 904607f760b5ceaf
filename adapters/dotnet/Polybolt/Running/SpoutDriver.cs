using System.Diagnostics;
using Polybolt.Wire;

namespace Polybolt.Running;

/// <summary>Drives a spout, and keeps the user's message ids under the numbers that the host sees.</summary>
internal sealed class SpoutDriver(Spout spout, Link link) : Driver(spout, link)
{
    private static readonly TimeSpan LongestTurn = TimeSpan.FromMilliseconds(10);

    private readonly Dictionary<long, object> _pending = [];
    private readonly bool _hearsFailures = ((Action<object>)spout.Fail).Method.DeclaringType != typeof(Spout);
    private long _nextNumber;
    private long _emitted;
    private volatile bool _finished;
    private bool _mayRetry;

    /// <summary>Whether the spout has finished, and has had its chance to retry what failed since.</summary>
    public bool Ended => _finished && !_mayRetry;

    public void Finish() => (_finished, _mayRetry) = (true, false);

    public void Activate() => Call(spout.Activate);

    public void Deactivate() => Call(spout.Deactivate);

    public void Next(long count)
    {
        var started = Stopwatch.GetTimestamp();
        var first = Volatile.Read(ref _emitted);
        var before = first;
        Action next = spout.Next;
        StartTiming();
        while (!Ended && !Halted && before - first < count && Call(next))
        {
            var after = Volatile.Read(ref _emitted);
            if (after == before) _mayRetry = false;
            if (after == before || Stopwatch.GetElapsedTime(started) >= LongestTurn) break;
            before = after;
        }
        StopTiming();
    }

    /// <summary>Passes on the outcome of a tracked tuple. An unknown number, such as an earlier process's, is ignored.</summary>
    public void Settle(long number, bool acked)
    {
        object? id;
        lock (Outbox.Gate)
        {
            if (!_pending.Remove(number, out id)) return;
        }
        _mayRetry |= !acked && _hearsFailures;
        Call(() => (acked ? spout.Ack : (Action<object>)spout.Fail)(id));
    }

    /// <summary>The number of the oldest unfinished tuple that has this message id.</summary>
    public long? NumberOf(object messageId)
    {
        lock (Outbox.Gate) return _pending.Where(entry => entry.Value.Equals(messageId)).Min(entry => (long?)entry.Key);
    }

    protected override void Send(in Route route, object? messageId, ReadOnlySpan<byte> tuple)
    {
        lock (Outbox.Gate)
        {
            Outbox.Emit(route with { Number = messageId is null ? null : _nextNumber }, tuple);
            if (messageId is not null) _pending[_nextNumber++] = messageId;
            _emitted++;
        }
    }

    private bool Call(Action hook)
    {
        try
        {
            hook();
            return true;
        }
        catch (Exception error)
        {
            Report(error);
            return false;
        }
    }
}
