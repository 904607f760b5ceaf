namespace Polybolt.Running;

/// <summary>One call of a handler: its tuples, the keys that it must hold alone, and its places among the open ids.</summary>
internal sealed record Job(StreamTuple[] Tuples, IReadOnlyCollection<object> Keys, IReadOnlyList<LinkedListNode<long>> Places)
{
    public object? GroupKey { get; init; }

    /// <summary>How many of its keys an earlier job still holds.</summary>
    public int KeysAwaited { get; set; }
}

/// <summary>Decides which jobs may run: up to a number at once, and those that share a key in order. Not thread-safe.</summary>
internal sealed class Scheduler(int concurrency)
{
    private const long WaitingPerHandler = 4;

    // A key is here while some job holds it. The queue, made on demand, has the jobs that come next.
    private readonly Dictionary<object, Queue<Job>?> _heldKeys = [];
    private readonly Queue<Job> _ready = new();
    private int _running;
    private int _awaitingKeys;

    public bool HasRoom => _running + _ready.Count < concurrency && _awaitingKeys < WaitingPerHandler * concurrency;

    public bool IsIdle => _running + _ready.Count + _awaitingKeys == 0;

    public void Add(Job job)
    {
        foreach (var key in job.Keys)
        {
            if (_heldKeys.TryAdd(key, null)) continue;
            (_heldKeys[key] ??= new()).Enqueue(job);
            job.KeysAwaited++;
        }
        if (job.KeysAwaited == 0) _ready.Enqueue(job);
        else _awaitingKeys++;
    }

    public Job? Start()
    {
        if (_running == concurrency || !_ready.TryDequeue(out var job)) return null;
        _running++;
        return job;
    }

    public void Finish(Job job)
    {
        _running--;
        foreach (var key in job.Keys)
        {
            if (_heldKeys[key] is not { Count: > 0 } queue) _heldKeys.Remove(key);
            else if (queue.Dequeue() is var next && --next.KeysAwaited == 0)
            {
                _awaitingKeys--;
                _ready.Enqueue(next);
            }
        }
    }
}
