namespace Polybolt.Wire;

/// <summary>
/// The thread that reports when the main loop cannot: at once while the loop waits, and every 50 ms while it is at work.
/// This spares the loop a clock reading for each tuple. In a steady stream nothing signals it, and when idle it never wakes.
/// </summary>
internal sealed class Flusher
{
    private const int PeriodMs = 50;

    private readonly Outbox _outbox;
    private readonly object _bell = new();
    private bool _rung;
    private bool _dormant = true;
    private bool _sawNews;

    public Flusher(Outbox outbox)
    {
        _outbox = outbox;
        new Thread(Run) { IsBackground = true, Name = "polybolt flusher" }.UnsafeStart();
    }

    /// <summary>The outbox, whose lock is held, has its first news since a flush.</summary>
    public void Notice()
    {
        _sawNews = true;
        if (_outbox.Attended && !_dormant) return;
        _dormant = false;
        lock (_bell)
        {
            _rung = true;
            Monitor.Pulse(_bell);
        }
    }

    private void Run()
    {
        var timeout = Timeout.Infinite;
        while (true)
        {
            var overdue = !Wait(timeout);
            lock (_outbox.Gate)
            {
                if (overdue || !_outbox.Attended) _outbox.Flush();
                if (overdue) (_dormant, _sawNews) = (!_sawNews, false);
                timeout = _dormant ? Timeout.Infinite : PeriodMs;
            }
        }
    }

    private bool Wait(int timeout)
    {
        lock (_bell)
        {
            var rung = _rung || Monitor.Wait(_bell, timeout);
            _rung = false;
            return rung;
        }
    }
}
