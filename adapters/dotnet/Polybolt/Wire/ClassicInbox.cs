using Polybolt.Values;

namespace Polybolt.Wire;

/// <summary>
/// Sorts classic input into messages and lists of task ids, which arrive mixed. The main loop waits for the first and an
/// emitting thread for the second; whichever waits does the reading, so no thread is needed for it.
/// </summary>
internal sealed class ClassicInbox(Inbox inbox, Codec codec)
{
    private readonly object _gate = new();
    private readonly Queue<Packed> _messages = new();
    private readonly Queue<Packed> _taskIds = new();
    private bool _reading;
    private bool _ended;

    public Packed? ReadMessage() => Take(_messages);

    public int[] ReadTaskIds() =>
        Take(_taskIds)?.As<int[]>() ?? throw new EndOfStreamException("The input ended before the task ids came.");

    private Packed? Take(Queue<Packed> queue)
    {
        while (true)
        {
            lock (_gate)
            {
                while (_reading && queue.Count == 0) Monitor.Wait(_gate);
                if (queue.TryDequeue(out var found)) return found;
                if (_ended) return null;
                _reading = true;
            }
            ReadOne();
        }
    }

    private void ReadOne()
    {
        Packed? read = null;
        var ended = false;
        try
        {
            read = inbox.ReadMessage(codec)?.Copy();
            ended = read is null;
        }
        finally
        {
            lock (_gate)
            {
                if (read is { } value) (value.Kind == Kind.List ? _taskIds : _messages).Enqueue(value);
                (_reading, _ended) = (false, ended);
                Monitor.PulseAll(_gate);
            }
        }
    }
}
