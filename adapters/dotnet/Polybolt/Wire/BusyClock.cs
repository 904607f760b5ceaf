using System.Diagnostics;

namespace Polybolt.Wire;

/// <summary>Adds up the time spent in handlers. The outbox's lock guards it.</summary>
internal sealed class BusyClock
{
    private long? _since;
    private TimeSpan _total;

    public void Start() => _since = Stopwatch.GetTimestamp();

    /// <summary>Returns whether the clock was running.</summary>
    public bool Stop()
    {
        if (_since is not { } since) return false;
        _total += Stopwatch.GetElapsedTime(since);
        _since = null;
        return true;
    }

    public void Add(TimeSpan time) => _total += time;

    /// <summary>Takes the whole microseconds gathered since the last call.</summary>
    public long TakeMicroseconds()
    {
        var (microseconds, rest) = Math.DivRem(_total.Ticks, TimeSpan.TicksPerMicrosecond);
        _total = TimeSpan.FromTicks(rest);
        return microseconds;
    }
}
