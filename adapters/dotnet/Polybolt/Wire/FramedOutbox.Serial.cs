using System.Runtime.CompilerServices;
using Polybolt.Values;

namespace Polybolt.Wire;

// What a bolt that handles one tuple at a time is spared: the lock for each ack, and a second copy of each emit.
internal sealed partial class FramedOutbox
{
    /// <summary>The handlers of the ids below this have returned. The main loop raises it without the lock.</summary>
    private long _passed;

    /// <summary>The ids from here up to <see cref="_passed"/> are acked, but not yet in a report.</summary>
    private long _swept;

    /// <summary>As <see cref="Leave"/> with an ack.</summary>
    [MethodImpl(Hot.Inline)]
    public void Pass(StreamTuple tuple)
    {
        if (tuple.Id != _passed || !HasNews)
        {
            Leave(tuple, ack: true);
            return;
        }
        // Should a flush come just now and miss this, the flusher's next round finds it.
        Current = null;
        tuple.HasPassed = true;
        Volatile.Write(ref _passed, tuple.Id + 1);
    }

    [MethodImpl(Hot.Path)]
    public override void Leave(StreamTuple tuple, bool ack)
    {
        lock (Gate)
        {
            CatchUp();
            _passed = _swept = tuple.Id + 1;
            LeaveLocked(tuple, ack);
        }
    }

    /// <summary>
    /// Adds texts and integers to an open run on the default stream, anchored to the input being handled.
    /// Otherwise it changes nothing and returns false. The caller has checked how many they are.
    /// </summary>
    [MethodImpl(Hot.Path)]
    public bool TryEmit(object?[] values)
    {
        // A char takes at most three bytes, and no header or integer more than nine.
        var mostBytes = 9L;
        foreach (var value in values)
        {
            if (value is string text) mostBytes += 3L * text.Length;
            else if (value is not (long or int)) return false;
            mostBytes += 9;
        }
        if (mostBytes > FlushBytes) return false;
        lock (Gate)
        {
            if (!_run.IsPlain || Current is not { } anchor || !TryWrite(values)) return false;
            _run.Count++;
            _run.Anchored = true;
            _anchors.WriteInteger(anchor.Id);
            Cover(anchor);
            Changed();
            return true;
        }
    }

    protected override void CatchUp()
    {
        var passed = Volatile.Read(ref _passed);
        if (passed <= Handled) return;
        if (passed > _swept)
        {
            _acks.Add(_swept, passed);
            _swept = passed;
        }
        Reach(Math.Max(Read, passed), passed);
    }

    protected override bool Settle(StreamTuple tuple)
    {
        CatchUp();
        if (tuple.Id < _swept && tuple.HasPassed) return false;
        if (tuple.Id == _swept) _swept++;
        return tuple.Settle();
    }

    [MethodImpl(Hot.Inline)]
    private bool TryWrite(object?[] values)
    {
        var start = _frame.Length;
        _frame.WriteListHeader(values.Length);
        foreach (var value in values)
        {
            if (value is not string text)
            {
                _frame.WriteInteger(value is long number ? number : (int)value!);
            }
            else if (!_frame.TryWriteText(text, lossy: false, out _))
            {
                _frame.Advance(start - _frame.Length);
                return false;
            }
        }
        return true;
    }
}
