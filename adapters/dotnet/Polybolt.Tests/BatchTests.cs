using Polybolt.Testing;
using Polybolt.Wire;
using Samples;

namespace Polybolt.Tests;

/// <summary>Aggregators, states and their harnesses. The conformance cases cover what goes over the wire.</summary>
internal static class BatchTests
{
    public static async Task AnAggregatorStartsAfreshForEachBatchAndReplay()
    {
        var harness = await AggregatorHarness.StartAsync(new CountTags(), new() { Fields = ["tag"] });
        foreach (var tag in "a b a".Split(' ')) harness.Feed(tag);
        Check.Items(await harness.CompleteAsync(), new("a", 2), new("b", 1));
        Check.Items(await harness.ReplayAsync(), new("a", 2), new("b", 1));
        Check.Items(await harness.CompleteAsync());
        harness.Feed(7);
        await Check.ThrowsAsync<BatchException>("Batch 3 failed: Polybolt.ValueException", () => harness.CompleteAsync());
    }

    public static async Task AnInstanceLastsWhileItsTxidsFollowOneAnother()
    {
        var seen = new List<string>();
        var harness = new StateHarness(() => new Diary(seen), new() { Shards = 4 });
        await harness.CommitAsync();
        await harness.CommitAsync(harness.Next with { Txid = 1, Shard = 3 });
        await harness.CommitAsync();
        Check.Items(seen, "open 0/4", "commit 1.1", "open 3/4", "commit 1.1", "commit 2.1");

        seen.Clear();
        await harness.ReplayAsync();
        await harness.ForgetAsync();
        await harness.CloseAsync();
        Check.Items(seen, "close 0", "open 0/4", "commit 2.2", "close 0", "close 3");
    }

    public static async Task AnErrorAfterAnAwaitFailsTheCommitAndClosesTheInstance()
    {
        var seen = new List<string>();
        var harness = new StateHarness(() => new Diary(seen));
        harness.Feed("fail once");
        await Check.ThrowsAsync<BatchException>("the store is away", () => harness.CommitAsync());
        Check.Items(await harness.ReplayAsync(), new Emitted(1));
        Check.Items(seen, "open 0/1", "close 0", "open 0/1", "commit 1.2");
        Check.Items(harness.Emitted, new Emitted(1) { Anchors = [3] });
    }

    public static async Task CommittingTwiceCatchesAStateThatIgnoresItsTxid()
    {
        var total = 0;
        var adds = new StateHarness(() => new StateLambda(_ => total++));
        await Check.ThrowsAsync<BatchException>("changed the store from 1 to 2", () => adds.CommitTwiceAsync(() => total));

        var differs = new StateHarness(() => new StateLambda(state => state.Emit(state.Batch.Attempt)));
        await Check.ThrowsAsync<BatchException>("but its repeat emitted ([2]", () => differs.CommitTwiceAsync(() => null));
    }

    public static async Task AnEmitOutsideACommitIsRefused()
    {
        var early = new StateHarness(() => new StateLambda(_ => { }) { OnPrepare = state => state.Emit(1) });
        await Check.ThrowsAsync<BatchException>("belongs to no batch", () => early.CommitAsync());

        var late = new StateHarness(() => new StateLambda(_ => { }) { OnClose = state => state.Emit(1) });
        await late.CommitAsync();
        await late.ReplayAsync();
        Check.Items(late.Emitted);
        Check.Contains("belongs to no batch", late.Logs.Single().Text);
    }

    public static async Task AStateThatCouldLoseDataStopsTheRun()
    {
        var unawaited = new StateHarness(() => new Unawaited());
        await Check.ThrowsAsync<FatalException>("async void", () => unawaited.CommitAsync());

        var shared = new StateLambda(_ => { });
        var reused = new StateHarness(() => shared);
        await reused.CommitAsync();
        await Check.ThrowsAsync<FatalException>("needs a new StateLambda", reused.ReplayAsync);
    }

    public static async Task AStoreThatLacksABatchWithTuplesStopsTheRun()
    {
        (string? JournalId, long? Txid) stored = default;
        var harness = new StateHarness(() => new StateLambda(state =>
        {
            if (state.Batch.IsNew(stored.JournalId, stored.Txid)) stored = (state.Batch.JournalId, state.Batch.Txid);
        }));
        for (var txid = 1; txid <= 3; txid++)
        {
            if (txid < 3) harness.Feed(txid);
            await harness.CommitAsync();
        }
        stored.Txid = 2; // It lacks only an empty batch.
        await harness.CommitAsync();
        Check.Equal(4, stored.Txid);
        Check.Items(harness.Logs);
        stored.Txid = 1;
        await Check.ThrowsAsync<FatalException>("has lost data: it ends at batch 1, but batch 2", () => harness.CommitAsync());
    }

    public static void ATxidWithNoJournalIdIsRefused() =>
        Check.Throws<FatalException>("or null for both", () => new Batch { Txid = 2, JournalId = "j" }.IsNew(null, 1));

    public static async Task AStateThatCommitsTuplesUncheckedIsWarnedOnce()
    {
        var harness = new StateHarness(() => new StateLambda(_ => { }));
        await harness.CommitAsync();
        Check.Items(harness.Logs);
        harness.Feed(1);
        await harness.CommitTwiceAsync(() => null);
        Check.Equal(Severity.Warn, harness.Logs.Single().Severity);
        Check.Contains("StateLambda committed without checking", harness.Logs[0].Text);
    }

    public static async Task OnlyExactlyOnceAnchorsWhatAHandlerLeftLoose()
    {
        static void Process(Bolt bolt, StreamTuple tuple)
        {
            bolt.With(anchors: []).Emit(1);
            var other = new Thread(() => bolt.With(anchors: []).Emit(2));
            other.Start();
            other.Join();
        }

        foreach (var exactlyOnce in new[] { true, false })
        {
            var harness = await BoltHarness.StartAsync(new Lambda(Process), new() { ExactlyOnce = exactlyOnce });
            await harness.FeedAsync("a");
            Check.Items(harness.Emitted, new Emitted(1) { Anchors = exactlyOnce ? [0] : [] }, new Emitted(2));
        }
    }

    public static void AStateWithArgumentsNeedsAFactory()
    {
        var handshake = new Handshake(Values.ValueEncoder.Pack(new Map()), Codec.Msgpack);
        var link = new Running.Link(handshake, new FramedOutbox(_ => { }, Codec.Msgpack, 1 << 20), TimeProvider.System, _ => { });
        Check.Throws<InvalidOperationException>("State.RunAsync(() => new Diary(", () => new Diary([]).Attach(link));
    }

    public static void OnStormTheyRefuseToStart()
    {
        foreach (var (subject, key) in new[] { ("aggregator", "`exactly_once`"), ("state", "`state: {shards: N}`") })
        {
            using var host = new Host($"subject:{subject}", Codec.Json, framed: false).Started();
            var (_, status, errors) = host.Finish(closeInput: false);
            Check.Equal(1, status);
            Check.Contains(key, errors);
        }
    }

    private sealed class Diary(List<string> seen) : State
    {
        private int _count;

        public override void Prepare() => seen.Add($"open {Shard}/{ShardCount}");

        public override void Update(IReadOnlyList<StreamTuple> tuples) => _count = tuples.Count;

        public override async Task CommitAsync(Batch batch)
        {
            await Task.Yield();
            if (_count > 0 && batch.Attempt == 1) throw new IOException("the store is away");
            seen.Add($"commit {batch.Txid}.{batch.Attempt}");
            Emit(_count);
        }

        public override void Close() => seen.Add($"close {Shard}");
    }

    private sealed class StateLambda(Action<State> commit) : State
    {
        public Action<State>? OnPrepare { get; init; }

        public Action<State>? OnClose { get; init; }

        public override void Prepare() => OnPrepare?.Invoke(this);

        public override void Commit(Batch batch) => commit(this);

        public override void Close() => OnClose?.Invoke(this);
    }

    private sealed class Unawaited : State
    {
        public override async void Commit(Batch batch) => await Task.Yield();
    }
}
