namespace Polybolt.Tests;

internal sealed class Lambda(Action<Bolt, StreamTuple> process) : Bolt
{
    public Action<Bolt>? OnPrepare { get; init; }

    public Action<Bolt>? OnTick { get; init; }

    public Action<Bolt>? OnClose { get; init; }

    public override void Prepare() => OnPrepare?.Invoke(this);

    public override void Process(StreamTuple tuple) => process(this, tuple);

    public override void Tick() => OnTick?.Invoke(this);

    public override void Close() => OnClose?.Invoke(this);
}

internal sealed class AsyncLambda(Func<AsyncBolt, StreamTuple, Task> process) : AsyncBolt
{
    public override Task ProcessAsync(StreamTuple tuple, CancellationToken cancellationToken) => process(this, tuple);

    public override void Tick() => Emit("tick");
}

/// <summary>Groups by the first field.</summary>
internal sealed class BatchLambda(Func<BatchingBolt, IReadOnlyList<StreamTuple>, Task> process) : BatchingBolt
{
    public override object? GroupKey(StreamTuple tuple) => tuple[0] is "no key" ? throw new FormatException("no key") : tuple[0];

    public override Task ProcessBatchAsync(object? key, IReadOnlyList<StreamTuple> tuples, CancellationToken cancellationToken) =>
        process(this, tuples);
}

/// <summary>A timer emits its name and time. The one named "again" sets itself 10 ms later.</summary>
internal sealed class KeyedLambda<T>(Action<KeyedBolt<T>, StreamTuple, KeyState<T>> process) : KeyedBolt<T>
{
    public override void Process(StreamTuple tuple, KeyState<T> state) => process(this, tuple, state);

    public override void OnTimer(string name, KeyState<T> state)
    {
        Emit(name, state.Time);
        if (name == "again") state.SetTimer(name, state.Time + 10);
    }
}
