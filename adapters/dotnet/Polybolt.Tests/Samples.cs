// The samples in README.md. ReadmeTests runs them, and fails if the two differ.
using System.Diagnostics;
using Polybolt;
using Polybolt.Testing;

namespace Samples;

static class Program
{
    public static async Task RunAsync()
    {
        await new Split().RunAsync();
    }

    public static async Task<BoltHarness> TestSplitAsync()
    {
        var harness = await BoltHarness.StartAsync(new Split());
        await harness.FeedAsync("to be");
        Trace.Assert(harness.Emitted is [{ Values: ["to"] }, { Values: ["be"], Anchors: [0] }]);
        Trace.Assert(harness.Acked is [0]);

        return harness;
    }

    public static async Task<BoltHarness> TestTotalsAsync()
    {
        var totals = await BoltHarness.StartAsync(new Totals(), new() { Fields = ["shop", "cents"] });
        await totals.FeedAsync("north", 250);
        await totals.FeedAsync("north", 100);
        await totals.AdvanceAsync(TimeSpan.FromSeconds(1));
        Trace.Assert(totals.Emitted[0] == new Emitted("north", 350) { Anchors = [0, 1] });

        return totals;
    }
}

sealed class Split : Bolt
{
    public override void Process(StreamTuple tuple)
    {
        foreach (var word in tuple.Get<string>("value").Split(' ')) Emit(word);
    }
}

sealed class Screen : Bolt
{
    private long _limit;

    public override void Prepare() => _limit = Conf.Get("limit", 1000L);

    public override void Process(StreamTuple tuple)
    {
        var cents = tuple.Get<long>("cents");
        if (cents < 0) throw new RejectException("the amount is negative");
        Metrics.Histogram("cents", cents);
        With(stream: cents > _limit ? "large" : "default").Emit(tuple.ToArray());
    }
}

sealed class Window : Bolt
{
    private readonly List<StreamTuple> _kept = [];

    public override bool AutoAck => false;

    public override void Process(StreamTuple tuple) => _kept.Add(tuple);

    public override void Tick()
    {
        With(anchors: _kept).Emit(_kept.Count);
        _kept.ForEach(Ack);
        _kept.Clear();
    }
}

sealed class Load : AsyncBolt
{
    public override async Task ProcessAsync(StreamTuple tuple, CancellationToken cancellationToken)
    {
        Emit(await File.ReadAllTextAsync(tuple.Get<string>("path"), cancellationToken));
    }
}

sealed class Totals : BatchingBolt
{
    public override object? GroupKey(StreamTuple tuple) => tuple["shop"];

    public override Task ProcessBatchAsync(object? key, IReadOnlyList<StreamTuple> tuples, CancellationToken cancellationToken)
    {
        Emit(key, tuples.Sum(tuple => tuple.Get<long>("cents")));
        return Task.CompletedTask;
    }
}

sealed class Numbers : Spout
{
    private readonly Queue<int> _waiting = new([1, 2, 3]);

    public override void Next()
    {
        if (_waiting.TryDequeue(out var number)) With(id: number).Emit(number);
        else Finish();
    }

    public override void Fail(object id) => _waiting.Enqueue((int)id);
}
