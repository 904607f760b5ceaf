namespace Polybolt.Conformance;

/// <summary>What the subjects <c>aggregator</c> and <c>state</c> gather from a share.</summary>
internal sealed class Gathered
{
    private string? _lastError;

    public List<object?> Values { get; } = [];

    public void Obey(StreamTuple tuple, Batch batch)
    {
        switch (tuple.Get<string>("do"))
        {
            case "add": Values.Add(tuple["arg"]); break;
            case "source": Values.Add(tuple.Source); break;
            case "final": Values.Add(batch.IsFinal); break;
            case "fail_last": _lastError = tuple.Get<string>("arg"); break;
            default: throw Script.ErrorFor(tuple);
        }
    }

    public void FailIfTold()
    {
        if (_lastError is not null) throw new InvalidOperationException(_lastError);
    }
}

internal sealed class ScriptedAggregator : Aggregator<Gathered>
{
    public override IReadOnlyList<Type> RetryOn => Script.Listed;

    public override Gathered Init(Batch batch) =>
        batch.JournalId == "fail" ? throw new InvalidOperationException("init failed") : new();

    public override void Aggregate(Gathered accumulator, StreamTuple tuple)
    {
        if (tuple["do"] is "echo") Emit(tuple["arg"]);
        else accumulator.Obey(tuple, Batch);
    }

    public override void Complete(Gathered accumulator)
    {
        accumulator.FailIfTold();
        Emit(new List<object> { Batch.Txid, Batch.Attempt, Batch.Time, Batch.Watermark, Batch.JournalId, accumulator.Values });
    }
}

internal sealed class ScriptedState : State
{
    private static int _started;
    private static int _closed;

    private int _number;
    private string? _closeError;
    private Gathered _share = new();

    public override IReadOnlyList<Type> RetryOn => Script.Listed;

    public override void Prepare()
    {
        _number = ++_started;
        if (_number == Conf.Get("conformance.fail_start", 0)) throw new InvalidOperationException("start failed");
    }

    public override void BeginCommit(Batch batch) => Note("begin", _number, _closed);

    public override void Update(IReadOnlyList<StreamTuple> tuples)
    {
        _share = new();
        foreach (var tuple in tuples)
        {
            if (tuple["do"] is "fail_close") _closeError = tuple.Get<string>("arg");
            else if (tuple["do"] is "stored") _share.Values.Add(IsNew(tuple.Get<List<object?>>("arg")));
            else _share.Obey(tuple, Batch);
        }
        Note("update", _share.Values);
    }

    public override void Commit(Batch batch)
    {
        _share.FailIfTold();
        Note("commit", batch.Shard, batch.Txid, batch.Attempt, batch.Time, batch.Watermark, batch.JournalId);
    }

    public override void Close()
    {
        _closed++;
        Log.Warn($"closed {_number}");
        if (_closeError is not null) throw new InvalidOperationException(_closeError);
    }

    private bool IsNew(List<object?> stored) => Batch.IsNew((string?)stored[0], (long?)stored[1]);

    private void Note(params List<object> items) => Emit(items);
}
