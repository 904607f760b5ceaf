using System.Numerics;
using System.Text.Json;
using Polybolt.Testing;

namespace Polybolt.Tests;

internal static class BoltTests
{
    public static async Task WhatGetGivesIsEmittedAgainExactly()
    {
        var values = Generate.Values(seed: 5, count: 300).ToList();
        var harness = await BoltHarness.StartAsync(new Lambda((bolt, tuple) => bolt.Emit(tuple.Get<object>("value"))));
        foreach (var value in values) await harness.FeedAsync(value);
        Check.Equal(values, harness.Emitted.Select(emitted => emitted.Values.Single()));
        Check.Equal(Enumerable.Range(0, 300), harness.Acked);
        Check.Equal(Enumerable.Range(0, 300), harness.Emitted.Select(emitted => emitted.Anchors.Single()));
    }

    public static async Task ALoneNullOrTypedArrayIsOneValue()
    {
        var harness = await Run((bolt, tuple) =>
        {
            bolt.Emit(null);
            bolt.Emit("a b".Split(' '));
            bolt.Emit(new object?[] { 1, 2 });
            bolt.Emit(tuple.ToArray());
        });
        Check.Items(harness.Emitted.Select(emitted => emitted.Values), [null], [new[] { "a", "b" }], [1, 2], ["in"]);
    }

    public static async Task OtherTypesAreEmittedAsTheValuesTheyHold()
    {
        using var json = JsonDocument.Parse("""{"$bytes": [1, 1.0]}""");
        var harness = await Run((bolt, _) =>
            bolt.Emit('c', 0.5f, (Int128)ulong.MaxValue, new sbyte[] { -1 }, new byte[] { 1, 2 }.AsMemory(1), json.RootElement));
        Check.Items(
            harness.Emitted.Single().Values,
            "c", 0.5, ulong.MaxValue, new[] { -1 }, new byte[] { 2 }, new Map { ["$bytes"] = new object[] { 1, 1.0 } });
    }

    public static async Task ABadValueThrowsInsideEmitNamingItsFieldAndSpoilsNothing()
    {
        var loop = new List<object?>();
        loop.Add(loop);
        object[] bad =
            ["a\ud800", BigInteger.Pow(10, 4096), DateTime.UnixEpoch, new Dictionary<int, int> { [1] = 1 }, new int[1, 1], loop];
        foreach (var value in bad)
        {
            var harness = await Run(
                (bolt, _) =>
                {
                    bolt.Emit(1, 2);
                    Check.Throws<ValueException>("the field \"second\"", () => bolt.Emit("fine", value));
                    bolt.Emit(3, 4);
                },
                new() { Outputs = { ["default"] = ["first", "second"] } });
            Check.Items(harness.Emitted, new Emitted(1, 2) { Anchors = [0] }, new Emitted(3, 4) { Anchors = [0] });
        }
    }

    public static async Task AnEmitThatDoesNotFitItsStreamFailsTheTuple()
    {
        var options = new HarnessOptions { Outputs = { ["default"] = ["word"] } };
        Check.Contains("fields are [word], and the emit has 2", await ErrorOf(bolt => bolt.Emit(1, 2)));
        Check.Contains("\"other\": it is not among", await ErrorOf(bolt => bolt.With("other").Emit(1)));
        Check.Contains("max_frame_bytes", await ErrorOf(bolt => bolt.Emit(new byte[64 << 20])));

        async Task<string> ErrorOf(Action<Bolt> emit) => (await Run((bolt, _) => emit(bolt), options)).Failed.Single().Error;
    }

    public static async Task ALazySequenceMayEmitWhileItIsBeingEmitted()
    {
        var harness = await Run((bolt, _) => bolt.Emit(Enumerable.Range(0, 2).Select(i =>
        {
            bolt.Emit(i);
            return i;
        })));
        Check.Items(harness.Emitted.Select(emitted => emitted.Values[0]), 0, 1, new[] { 0, 1 });
    }

    public static async Task AnErrorFailsOnlyItsTupleWithTheTrace()
    {
        var harness = await BoltHarness.StartAsync(new Lambda((bolt, tuple) => bolt.Emit(6 / tuple.Get<int>(0))));
        foreach (var divisor in new[] { 2, 0, 3 }) await harness.FeedAsync(divisor);
        Check.Items(harness.Acked, 0, 2);
        Check.That(harness.Failed is [{ Id: 1, Rejected: false }]);
        Check.Contains("DivideByZeroException", harness.Failed[0].Error);
        Check.Contains(nameof(AnErrorFailsOnlyItsTupleWithTheTrace), harness.Failed[0].Error);
    }

    public static async Task ARejectedTupleIsNotAcked()
    {
        Action<Bolt, StreamTuple>[] ways =
        [
            (_, _) => throw new RejectException("bad"),
            (bolt, tuple) => bolt.Reject(tuple, "bad"),
            (_, _) => Parallel.Invoke(() => throw new RejectException("bad")),
        ];
        foreach (var reject in ways)
        {
            var harness = await Run(reject);
            Check.Items(harness.Failed, new Failure(0, "bad", Rejected: true));
            Check.Items(harness.Acked);
        }
    }

    public static async Task AFatalErrorStopsEverything()
    {
        var harness = await BoltHarness.StartAsync(new Lambda((_, _) => throw new FatalException("expired")));
        await Check.ThrowsAsync<FatalException>("expired", () => harness.FeedAsync(1));
        await Check.ThrowsAsync<FatalException>("expired", harness.CloseAsync);
        Check.Items(harness.Acked);
    }

    public static async Task AManualBoltKeepsTuplesAndTheFirstOutcomeStands()
    {
        var kept = new List<StreamTuple>();
        var bolt = new Lambda((_, tuple) => kept.Add(tuple)) { AutoAck = false };
        var harness = await BoltHarness.StartAsync(bolt);
        foreach (var word in new[] { "a", "b", "c" }) await harness.FeedAsync(word);
        Check.Items(harness.Acked);

        bolt.With(anchors: kept).Emit(kept.Select(tuple => tuple[0]));
        bolt.Fail(kept[1], "no");
        kept.ForEach(bolt.Ack);
        kept.ForEach(bolt.Ack);
        Check.Items(harness.Emitted, new Emitted("a b c".Split(' ')) { Anchors = [0, 1, 2] });
        Check.Items(harness.Acked, 0, 2);
        Check.Items(harness.Failed, new Failure(1, "no", Rejected: false));
    }

    public static async Task AnErrorAfterTheAckIsLogged()
    {
        var harness = await Run((bolt, tuple) =>
        {
            bolt.Ack(tuple);
            throw new TimeoutException("too late");
        });
        Check.Items(harness.Failed);
        Check.Contains("too late", harness.Logs.Single().Text);
    }

    public static async Task HooksEmitUnanchoredAndATickThatThrowsIsLogged()
    {
        var harness = await BoltHarness.StartAsync(new Lambda((_, _) => { })
        {
            OnPrepare = bolt => bolt.Emit("start"),
            OnTick = _ => throw new TimeoutException("bad tick"),
            OnClose = bolt => bolt.With("other", task: 2).Emit("end"),
        });
        await harness.TickAsync();
        await harness.FeedAsync(1);
        await harness.CloseAsync();
        Check.Items(harness.Emitted, new Emitted("start"), new Emitted("end") { Stream = "other", Task = 2 });
        Check.Contains("bad tick", harness.Logs.Single(line => line.Severity == Severity.Error).Text);
        Check.Items(harness.Acked, 1);
    }

    public static async Task EmitsFromManyThreadsArriveWholeAndAnchored()
    {
        var harness = await Run((bolt, _) => Parallel.For(0, 8000, i => bolt.Emit(i, new string((char)('a' + (i % 26)), 500))));
        Check.Equal(Enumerable.Range(0, 8000), harness.Emitted.Select(emitted => emitted.Values[0]).Order());
        Check.That(harness.Emitted.All(emitted => emitted is { Anchors: [0], Values: [long i, string text] }
            && text == new string((char)('a' + (i % 26)), 500)));
    }

    public static async Task MetricsAddUpAndNonsenseIsRefused()
    {
        var harness = await Run((bolt, _) =>
        {
            foreach (var value in new[] { 1.5, 2 })
            {
                bolt.Metrics.Counter("seen", value);
                bolt.Metrics.Gauge("level", value);
                bolt.Metrics.Histogram("size", value);
            }
            Check.Throws<ArgumentOutOfRangeException>("seen", () => bolt.Metrics.Counter("seen", -1));
            Check.Throws<ArgumentOutOfRangeException>("level", () => bolt.Metrics.Gauge("level", double.NaN));
            bolt.ExtendTimeout(TimeSpan.FromMinutes(2));
        });
        Check.Items(harness.Acked, 0);
        Check.Equal((3.5, 2.0), (harness.Counters["seen"], harness.Gauges["level"]));
        Check.Items(harness.Histograms["size"], 1.5, 2);
        Check.Items(harness.Extensions, TimeSpan.FromMinutes(2));
    }

    public static async Task AnyTextCanBeLogged()
    {
        var harness = await Run((bolt, _) =>
        {
            bolt.Log.Warn("a\ud800");
            bolt.Log.Info(new string('x', 65_540));
        });
        Check.Equal(new LogLine(Severity.Warn, "a\ufffd"), harness.Logs[0]);
        Check.Contains("(4 more characters)", harness.Logs[1].Text);
    }

    public static async Task ASynchronousBoltSaysThatItCannotUseConcurrency() =>
        Check.Contains("AsyncBolt", (await Run((_, _) => { }, new() { Concurrency = 2 })).Logs.Single().Text);

    public static Task AnAsyncVoidHandlerIsRefusedBecauseItWouldAckTooSoon() =>
        Check.ThrowsAsync<InvalidOperationException>("async void", () => BoltHarness.StartAsync(new AsyncVoid()));

    public static void EmittingBeforeTheStartSaysWhatToDo() =>
        Check.Throws<InvalidOperationException>("in Prepare or later", () => new Lambda((_, _) => { }).Emit(1));

    public static void EmittedTuplesCompareByContents()
    {
        Check.That(new Emitted(1, new[] { "a" }) == new Emitted(1L, new List<string> { "a" }));
        Check.That(new Emitted(1) != new Emitted(1.0) && new Emitted(1) != new Emitted(1) { Anchors = [0] });
    }

    private static async Task<BoltHarness> Run(Action<Bolt, StreamTuple> process, HarnessOptions? options = null)
    {
        var harness = await BoltHarness.StartAsync(new Lambda(process), options);
        await harness.FeedAsync("in");
        return harness;
    }

    private sealed class AsyncVoid : Bolt
    {
        public override async void Process(StreamTuple tuple) => await Task.Yield();
    }
}
