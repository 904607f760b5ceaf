namespace Polybolt.Conformance;

internal sealed class ScriptedBolt : Bolt
{
    public override IReadOnlyList<Type> RetryOn => Script.Listed;

    public override void Prepare() => Script.EmitIfSet(this, "conformance.greet", "started");

    public override void Process(StreamTuple tuple) => Script.Obey(this, tuple);

    public override void Tick() => Emit("tick");

    public override void Close() => Script.EmitIfSet(this, "conformance.farewell", "closed");
}

internal sealed class ConcurrentBolt : AsyncBolt
{
    public override IReadOnlyList<Type> RetryOn => Script.Listed;

    public override void Prepare() => Script.EmitIfSet(this, "conformance.greet", "started");

    public override async Task ProcessAsync(StreamTuple tuple, CancellationToken cancellationToken)
    {
        if (tuple.Get<string>("do") != "span")
        {
            Script.Obey(this, tuple);
            return;
        }
        Emit("enter");
        await Task.Delay(Script.Time(tuple), cancellationToken);
        Emit("leave");
    }

    public override void Tick() => Emit("tick");

    public override void Close() => Script.EmitIfSet(this, "conformance.farewell", "closed");
}

internal sealed class ManualBolt : Bolt
{
    private readonly List<StreamTuple> _kept = [];

    public override bool AutoAck => false;

    public override IReadOnlyList<Type> RetryOn => Script.Listed;

    public override void Process(StreamTuple tuple)
    {
        _kept.Add(tuple);
        switch (tuple.Get<string>("do"))
        {
            case "release":
                With(anchors: _kept).Emit(_kept.Count - 1);
                _kept.ForEach(Ack);
                _kept.Clear();
                break;
            case "pass":
                _kept.ForEach(kept => With(anchors: [kept]).Emit(kept["arg"]));
                _kept.ForEach(Ack);
                _kept.Clear();
                break;
            case "drop":
                _kept.ForEach(kept => Fail(kept));
                _kept.Clear();
                break;
            case "transient":
                _kept.ForEach(kept => Fail(kept, Script.ErrorFor(tuple)));
                _kept.Clear();
                break;
            case "retry":
                _kept.ForEach(kept => RetryTuple(kept, Script.Time(tuple)));
                _kept.Clear();
                break;
        }
    }
}

internal sealed class GroupingBolt : BatchingBolt
{
    public override IReadOnlyList<Type> RetryOn => Script.Listed;

    public override void Prepare()
    {
        if (Context.IsClassic) (BatchSize, BatchAge) = (3, TimeSpan.FromMilliseconds(50));
    }

    public override object? GroupKey(StreamTuple tuple) => tuple["do"];

    public override Task ProcessBatchAsync(object? key, IReadOnlyList<StreamTuple> tuples, CancellationToken cancellationToken)
    {
        if (key is "fail") throw new InvalidOperationException("This batch was told to fail.");
        if (key is "retry" or "transient") throw Script.ErrorFor(tuples[0]);
        With(anchors: key is "loose" ? [] : null).Emit(tuples.Select(tuple => tuple["arg"]));
        return Task.CompletedTask;
    }
}

internal sealed class CountingSpout : Spout
{
    private long _next;

    public override void Next()
    {
        var (number, count) = (_next++, Conf.Get("conformance.count", 0L));
        if (number < count) With(id: $"id-{number}").Emit(number);
        else if (number == count) Emit("untracked");
        else Finish();
    }

    public override void Activate() => Note("activate");

    public override void Deactivate() => Note("deactivate");

    public override void Ack(object id) => Note("ack", id);

    public override void Fail(object id) => Note("fail", id);

    private void Note(params List<object> items) => With(stream: "other").Emit(items);
}
