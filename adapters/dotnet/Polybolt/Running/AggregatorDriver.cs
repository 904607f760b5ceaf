namespace Polybolt.Running;

/// <summary>Keeps the accumulator of the open share.</summary>
internal sealed class AggregatorDriver<T>(Aggregator<T> aggregator, Link link) : ShareDriver(aggregator, link) where T : class
{
    private T? _accumulator;

    public override string Kind => "aggregator";

    protected override IReadOnlyList<Type> RetryOn => aggregator.RetryOn;

    public override Task PrepareAsync()
    {
        var name = aggregator.GetType().Name;
        if (!Link.Handshake.ExactlyOnce) return Refuse($"{name} is an aggregator, so the topology needs `exactly_once`.");
        if (IsAsyncVoid(aggregator.Aggregate) || IsAsyncVoid(aggregator.Complete))
        {
            return Refuse($"{name} has an async void hook, so its batch would end at the first await: await in an AsyncBolt.");
        }
        return base.PrepareAsync();
    }

    protected override void Open(Batch batch) => _accumulator = aggregator.Init(batch);

    protected override void Add(StreamTuple tuple) => aggregator.Aggregate(_accumulator!, tuple);

    protected override Task FinishAsync(Batch batch)
    {
        var accumulator = _accumulator!;
        _accumulator = null;
        MayEmit = true;
        aggregator.Complete(accumulator);
        return Task.CompletedTask;
    }
}
