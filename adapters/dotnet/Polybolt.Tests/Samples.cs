// The samples in README.md. ReadmeTests runs them, and fails if the two differ.
using System.Diagnostics;
using System.Text.Json;
using Polybolt;
using Polybolt.Testing;

namespace Samples;

static class Program
{
    public static async Task RunAsync()
    {
        await new Split().RunAsync();
    }

    public static async Task RunTopologyAsync()
    {
        var topology = new Topology("words");
        var lines = topology.Spout("lines", new() { Kafka = new() { Topics = ["sentences"] } });
        var split = topology.Bolt<Split>("split", new() { Parallelism = 2, Inputs = [lines], Outputs = ["word"] });
        topology.Bolt("count", new() { Command = ["ruby", "count.rb"], Inputs = [split.Fields("word")] });
        await topology.RunAsync();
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

    public static async Task<KeyedHarness<Visit>> TestVisitsAsync()
    {
        var options = new HarnessOptions { Fields = ["user", "page"], KeyFields = ["user"], OrderByTime = true };
        var visits = await KeyedHarness.StartAsync(new Visits(), options);
        visits.Feed(2000, "ann", "/cart");
        visits.Feed(1000, "ann", "/");
        visits.AdvanceWatermark(3000);
        Trace.Assert(visits.StateOf("ann") is { Value.Clicks: 2, Timers: [{ Name: "quiet", Time: 1_802_000 }] });
        visits.AdvanceWatermark(2_000_000);
        Trace.Assert(visits.Emitted is [{ Values: ["ann", 1000L, 2L, 2L] }]);

        return visits;
    }

    public static async Task<StateHarness> TestSumAsync(string folder)
    {
        var sums = new StateHarness(() => new Sum(folder), new() { Fields = ["count"] });
        sums.Feed(2);
        sums.Feed(3);
        var emitted = await sums.CommitTwiceAsync(stored: () => File.ReadAllText($"{folder}/0.json"));
        Trace.Assert(emitted is [{ Values: [0L, 5L] }]);

        return sums;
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

sealed class ReadShare : Bolt
{
    public override IReadOnlyList<Type> RetryOn => [typeof(IOException)];

    public override void Process(StreamTuple tuple) => Emit(File.ReadAllText(tuple.Get<string>("value")));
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

sealed class CountTags : Aggregator<Dictionary<string, long>>
{
    public override Dictionary<string, long> Init(Batch batch) => [];

    public override void Aggregate(Dictionary<string, long> accumulator, StreamTuple tuple)
    {
        var tag = tuple.Get<string>("tag");
        accumulator[tag] = accumulator.GetValueOrDefault(tag) + 1;
    }

    public override void Complete(Dictionary<string, long> accumulator)
    {
        foreach (var (tag, count) in accumulator) Emit(tag, count);
    }
}

sealed record Visit(long Start, long Clicks);

sealed class Visits : KeyedBolt<Visit>
{
    public override void Process(StreamTuple tuple, KeyState<Visit> state)
    {
        var visit = state.Value ?? new(tuple.Time, 0);
        state.Value = visit with { Clicks = visit.Clicks + 1 };
        state.Map<string, long>("pages")[tuple.Get<string>("page")] = tuple.Time;
        state.SetTimer("quiet", tuple.Time + 1_800_000);
    }

    public override void OnTimer(string name, KeyState<Visit> state)
    {
        Emit(state.Key[0], state.Value!.Start, state.Value.Clicks, state.Map<string, long>("pages").Count);
        state.Clear();
    }
}

sealed record Prices(decimal Sum, long Count);

sealed class MeanPrice : WindowBolt<Prices>
{
    public override Prices Init() => new(0, 0);

    public override Prices Add(Prices accumulator, StreamTuple tuple) => Merge(accumulator, new(tuple.Get<decimal>("price"), 1));

    public override Prices Merge(Prices first, Prices second) => new(first.Sum + second.Sum, first.Count + second.Count);

    public override void Result(Prices accumulator, TimeWindow window) =>
        Emit(window.Key[0], window.Start, accumulator.Sum / accumulator.Count);
}

sealed record Saved(string? JournalId, long Txid, long Total);

sealed class Sum(string folder) : State
{
    private long _added;

    public override void Update(IReadOnlyList<StreamTuple> tuples) => _added = tuples.Sum(tuple => tuple.Get<long>("count"));

    public override void Commit(Batch batch)
    {
        var path = Path.Combine(folder, $"{Shard}.json");
        var saved = File.Exists(path) ? JsonSerializer.Deserialize<Saved>(File.ReadAllText(path))! : new(null, 0, 0);
        if (batch.IsNew(saved.JournalId, saved.Txid))
        {
            saved = new(batch.JournalId, batch.Txid, saved.Total + _added);
            using (var file = new FileStream($"{path}.new", FileMode.Create))
            {
                JsonSerializer.Serialize(file, saved);
                file.Flush(flushToDisk: true);
            }
            File.Move($"{path}.new", path, overwrite: true);
        }
        Emit(Shard, saved.Total);
    }
}
