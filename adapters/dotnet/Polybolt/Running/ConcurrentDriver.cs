using System.Diagnostics;
using System.Diagnostics.CodeAnalysis;
using Polybolt.Wire;

namespace Polybolt.Running;

/// <summary>
/// Runs asynchronous handlers side by side. A handler starts on whichever thread made room for it, so one that never
/// awaits costs no thread switch. The outbox's lock guards this state too, and no handler runs under it.
/// </summary>
[SuppressMessage("Design", "CA1001", Justification = "The token source has no timer, and handlers may keep its token.")]
internal abstract class ConcurrentDriver(BoltBase bolt, Link link) : BoltDriver(bolt, link)
{
    private readonly AsyncLocal<StreamTuple[]> _anchors = new();
    private readonly CancellationTokenSource _halting = new();
    private readonly LinkedList<long> _openIds = new();
    private TaskCompletionSource? _jobFinished;
    private long _read;
    private bool _ticking;

    protected Scheduler Scheduler { get; } = new(link.Handshake.Context.Concurrency);

    public override async Task AcceptAsync(TupleReader tuples)
    {
        Func<bool> hasRoom = () => Scheduler.HasRoom;
        while (tuples.Next() is { } tuple)
        {
            await UntilAsync(hasRoom).ConfigureAwait(false);
            if (Halted) return;
            Take(tuple, tuples.NextKey());
            StartReadyJobs();
        }
    }

    public override async Task TickAsync(long id)
    {
        // Set under the same lock as the test, so that no batch starts by age in between.
        await UntilAsync(() => _ticking = Scheduler.IsIdle).ConfigureAwait(false);
        await RunTickAsync().ConfigureAwait(false);
        lock (Outbox.Gate)
        {
            _ticking = false;
            _read = id + 1;
            ReportProgress();
        }
        StartReadyJobs();
    }

    public override Task IdleAsync() => UntilAsync(() => Scheduler.IsIdle);

    protected abstract void Take(StreamTuple tuple, long? key);

    protected abstract Task HandleAsync(Job job, CancellationToken cancellation);

    /// <summary>Counts a tuple as read, and as not handled until its job finishes. The lock is held.</summary>
    protected LinkedListNode<long> Open(StreamTuple tuple)
    {
        var place = _openIds.AddLast(tuple.Id);
        _read = tuple.Id + 1;
        ReportProgress();
        return place;
    }

    /// <summary>Counts tuples as handled. The lock is held.</summary>
    protected void Release(IReadOnlyList<LinkedListNode<long>> places)
    {
        for (var i = 0; i < places.Count; i++) _openIds.Remove(places[i]);
        ReportProgress();
    }

    protected void StartReadyJobs()
    {
        while (NextJob() is { } job)
        {
            var running = RunAsync(job).ConfigureAwait(false).GetAwaiter();
            if (!running.IsCompleted) running.UnsafeOnCompleted(StartReadyJobs);
        }
    }

    protected override void Send(in Route route, object? messageId, ReadOnlySpan<byte> tuple)
    {
        // A timer or a task that a handler started may outlive the handler's tuples.
        var anchors = NeedsAnchors(route)
            ? _anchors.Value?.Where(anchor => !anchor.IsSettled).ToArray()
            : route.Anchors ?? _anchors.Value;
        Outbox.Emit(route with { Anchors = anchors }, tuple);
    }

    protected override void CancelHandlers() => _ = _halting.CancelAsync();

    private Job? NextJob()
    {
        lock (Outbox.Gate) return _ticking || Halted ? null : Scheduler.Start();
    }

    private async Task RunAsync(Job job)
    {
        var started = Stopwatch.GetTimestamp();
        _anchors.Value = job.Tuples;
        try
        {
            await HandleAsync(job, _halting.Token).ConfigureAwait(false);
        }
        catch (Exception error)
        {
            Report(error, job.Tuples);
        }
        Finish(job, Stopwatch.GetElapsedTime(started), Bolt.AutoAck);
    }

    private void Finish(Job job, TimeSpan took, bool ack)
    {
        lock (Outbox.Gate)
        {
            Outbox.Busy.Add(took);
            if (ack)
            {
                foreach (var tuple in job.Tuples) Outbox.Ack(tuple);
            }
            Release(job.Places);
            Scheduler.Finish(job);
            _jobFinished?.SetResult();
            _jobFinished = null;
        }
    }

    private void ReportProgress() => Outbox.Progress(_read, _openIds.First?.Value ?? _read);

    private async Task UntilAsync(Func<bool> condition)
    {
        while (true)
        {
            Task change;
            lock (Outbox.Gate)
            {
                if (Halted || condition()) return;
                change = (_jobFinished ??= new(TaskCreationOptions.RunContinuationsAsynchronously)).Task;
            }
            await change.ConfigureAwait(false);
        }
    }
}
