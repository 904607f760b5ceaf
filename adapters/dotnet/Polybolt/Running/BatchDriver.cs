using Polybolt.Values;

namespace Polybolt.Running;

/// <summary>Gathers tuples into groups for a <see cref="BatchingBolt"/>, and makes a job of each group when it is due.</summary>
internal sealed class BatchDriver(BatchingBolt bolt, Link link) : ConcurrentDriver(bolt, link)
{
    private const long MaxHeldBytes = 16 << 20;

    // A timer counts whole milliseconds, up to about 49 days.
    private const double LongestWaitMs = int.MaxValue;

    private readonly Dictionary<GroupId, LinkedListNode<Group>> _groups = [];
    private readonly LinkedList<Group> _oldestFirst = new();
    private ITimer? _timer;
    private long _heldBytes;

    private int Size => Link.Handshake.BatchSize ?? bolt.BatchSize;

    private TimeSpan Age => Link.Handshake.BatchAge ?? bolt.BatchAge;

    public override void FlushBatches()
    {
        lock (Outbox.Gate) SealAll();
        StartReadyJobs();
    }

    protected override void Take(StreamTuple tuple, long? key)
    {
        GroupId id;
        try
        {
            id = new GroupId(bolt.GroupKey(tuple));
        }
        catch (Exception error)
        {
            lock (Outbox.Gate) Release([Open(tuple)]);
            Report(error, tuple);
            return;
        }
        lock (Outbox.Gate)
        {
            var group = (_groups.GetValueOrDefault(id) ?? NewGroup(id)).Value;
            group.Tuples.Add(tuple);
            group.Places.Add(Open(tuple));
            if (key is { } held) group.Keys.Add(held);
            _heldBytes += tuple.Size;
            if (_heldBytes >= MaxHeldBytes) SealAll();
            else if (group.Tuples.Count >= Size) Seal(group);
        }
    }

    protected override Task HandleAsync(Job job, CancellationToken cancellation) =>
        bolt.ProcessBatchAsync(job.GroupKey, job.Tuples.AsReadOnly(), cancellation);

    private LinkedListNode<Group> NewGroup(GroupId id)
    {
        if (_timer is null) WakeAfter(Age);
        return _groups[id] = _oldestFirst.AddLast(new Group(id, Link.Clock.GetTimestamp()));
    }

    private void WakeAfter(TimeSpan wait)
    {
        var due = TimeSpan.FromMilliseconds(Math.Clamp(Math.Ceiling(wait.TotalMilliseconds), 0, LongestWaitMs));
        _timer = Link.Clock.CreateTimer(_ => SealOldGroups(), null, due, Timeout.InfiniteTimeSpan);
    }

    private void SealOldGroups()
    {
        lock (Outbox.Gate)
        {
            _timer?.Dispose();
            _timer = null;
            while (_timer is null && _oldestFirst.First?.Value is { } oldest)
            {
                var left = Age - Link.Clock.GetElapsedTime(oldest.Started);
                if (left > TimeSpan.Zero) WakeAfter(left);
                else Seal(oldest);
            }
        }
        StartReadyJobs();
    }

    private void SealAll()
    {
        while (_oldestFirst.First?.Value is { } oldest) Seal(oldest);
    }

    private void Seal(Group group)
    {
        _groups.Remove(group.Id, out var node);
        _oldestFirst.Remove(node!);
        foreach (var tuple in group.Tuples) _heldBytes -= tuple.Size;
        Scheduler.Add(new Job([.. group.Tuples], group.Keys, group.Places) { GroupKey = group.Id.Key });
    }

    private sealed class Group(GroupId id, long started)
    {
        public GroupId Id => id;

        public long Started => started;

        public List<StreamTuple> Tuples { get; } = [];

        public List<LinkedListNode<long>> Places { get; } = [];

        public HashSet<object> Keys { get; } = [id];
    }

    /// <summary>The user's key, which may be null, compared by its contents.</summary>
    private sealed class GroupId(object? key)
    {
        private readonly int _hash = ValueComparer.Hash(key);

        public object? Key { get; } = key;

        public override bool Equals(object? obj) =>
            ReferenceEquals(this, obj) || (obj is GroupId other && ValueComparer.Same(Key, other.Key));

        public override int GetHashCode() => _hash;
    }
}
