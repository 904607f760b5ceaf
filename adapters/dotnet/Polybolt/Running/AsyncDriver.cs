namespace Polybolt.Running;

/// <summary>Makes a job of each tuple, for an <see cref="AsyncBolt"/>.</summary>
internal sealed class AsyncDriver(AsyncBolt bolt, Link link) : ConcurrentDriver(bolt, link)
{
    protected override void Take(StreamTuple tuple, long? key)
    {
        object[] keys = key is { } held ? [held] : [];
        lock (Outbox.Gate) Scheduler.Add(new Job([tuple], keys, [Open(tuple)]));
    }

    protected override Task HandleAsync(Job job, CancellationToken cancellation) => bolt.ProcessAsync(job.Tuples[0], cancellation);
}
