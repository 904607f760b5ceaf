using Polybolt.Testing;

namespace Polybolt.Tests;

internal static class KeyedTests
{
    private static readonly HarnessOptions ByKey = new() { Fields = ["key", "arg"], KeyFields = ["key"] };
    private static readonly HarnessOptions ByTime = ByKey with { OrderByTime = true };

    public static async Task EqualKeysShareAValueAndAreGivenInCanonicalForm()
    {
        var harness = await StartAsync<long>(ByKey, (bolt, _, state) => bolt.Emit([.. state.Key, ++state.Value]));
        foreach (var key in new object?[] { 1, 1.0, "1", null, 19.90m, 19.9 }) harness.Feed(0, key, null);
        Check.Items(harness.Emitted, new(1, 1), new(1, 2), new("1", 1), new(null, 1), new(19.9, 1), new(19.9, 2));
        Check.Equal((2, 4), (harness.StateOf(1).Value, harness.Keys.Count));
    }

    public static async Task ReadingAnAbsentNumberStoresNothingAndSettingZeroDoes()
    {
        var harness = await StartAsync<long>(ByKey, (bolt, tuple, state) =>
        {
            bolt.Emit(state.Value, state.HasValue);
            if (tuple["arg"] is "zero") state.Value = 0;
            if (tuple["arg"] is "clear") state.ClearValue();
        });
        foreach (var step in new[] { "read", "zero", "clear", "read" }) harness.Feed(0, "a", step);
        Check.Items(harness.Emitted.Select(emitted => emitted.Values[1]), false, false, true, false);
        Check.Items(harness.Keys);
    }

    public static async Task ThrowingUndoesTheValueTheRowsTheTimersAndTheEmits()
    {
        var harness = await StartAsync<List<string>>(ByKey, (bolt, tuple, state) =>
        {
            var arg = tuple.Get<string>("arg");
            (state.Value ??= []).Add(arg);
            state.List<string>("log").Add(arg);
            state.SetTimer(arg, 5);
            bolt.Emit(arg);
            if (state.List<string>("log").Last() == "bad") throw new RejectException("no good");
        });
        foreach (var arg in new[] { "x", "bad", "y" }) harness.Feed(0, "a", arg);
        var stored = harness.StateOf("a");
        Check.Items(stored.Value!, "x", "y");
        Check.Items(stored.List<string>("log"), "x", "y");
        Check.Items(stored.Timers, new("x", 5), new("y", 5));
        Check.Items(harness.Emitted, new("x"), new("y"));
        Check.That(harness.Failed is [{ Id: 1, Rejected: true, Error: "no good" }]);
    }

    public static async Task ErrorsEmitChecksOriginsAndMetricsAreThoseOfOtherBolts()
    {
        Action<KeyedBolt<long>>[] steps =
        [
            _ => throw new RetryException(TimeSpan.FromSeconds(2)),
            _ => throw new TimeoutException(),
            bolt => bolt.Emit(1, 2),
            bolt => bolt.Metrics.Counter("seen"),
            _ => throw new FatalException("stop"),
        ];
        var options = new HarnessOptions { Outputs = { ["default"] = ["x"], ["topics"] = ["x"] } };
        var harness = await StartAsync<long>(options, (bolt, tuple, _) =>
        {
            steps[tuple.Get<int>(0)](bolt);
            bolt.With(stream: "topics").Emit(tuple.Origin?.Topic);
        });
        for (var step = 0; step < 4; step++) harness.FeedWithOrigin(new Origin { Topic = "orders" }, 0, step);
        Check.That(harness.Failed is [{ RetryAfter.TotalSeconds: 2 }, { Transient: true }, { Transient: false }]);
        Check.Contains("the emit has 2 value(s)", harness.Failed[2].Error);
        Check.Items(harness.Emitted, new Emitted("orders") { Stream = "topics" });
        Check.Equal(1.0, harness.Counters["seen"]);
        Check.Throws<FatalException>("stop", () => harness.Feed(0, 4));
    }

    public static async Task NothingOfACallCanBeUsedAfterItButTheKey()
    {
        var uses = new List<Action>();
        var (keys, subject) = (new List<StateKey>(), default(KeyedBolt<long>));
        var harness = await StartAsync<long>(ByKey, (bolt, _, state) =>
        {
            var (list, map) = (state.List<int>("list"), state.Map<int, int>("map"));
            list.Add(1);
            list.Add(2);
            var entries = list.GetEnumerator();
            entries.MoveNext();
            uses.AddRange(() => state.Value++, state.Clear, () => state.SetTimer("t", 1), () => list.Add(1), () => map.Remove(1));
            uses.AddRange(() => entries.MoveNext(), () => keys.Add(state.Key));
            keys.Add(state.Key);
            subject = bolt;
        });
        harness.Feed(0, "a", null);
        harness.Feed(0, "b", null);
        uses.ForEach(use => Check.Throws<InvalidOperationException>("after its call", use));
        Check.Throws<EmitException>("only in Process and OnTimer", () => subject!.Emit(1));
        Check.Items(keys.Select(key => key.Get<string>(0)), "a", "b");
    }

    public static async Task ListsAndMapsAreReadInPagesAndMayChangeUnderTheirLoops()
    {
        var harness = await StartAsync<long>(ByKey, (bolt, _, state) =>
        {
            var (list, map) = (state.List<int>("list"), state.Map<int, decimal>("map"));
            for (var n = 2500; n > 0; n--) list.Add(n);
            foreach (var n in list) list.Add(-n);
            foreach (var n in list.Take(2500)) map[n] = n / 100m;
            foreach (var n in map.Keys.Where(n => n % 1000 != 0)) map.Remove(n);
            bolt.Emit(list.Count, list.Last(), map.Keys, map[1000], map.ContainsKey(1), map.GetValueOrDefault(7, -1));
            list.Clear();
        });
        harness.Feed(0, "a", null);
        Check.Items(harness.Emitted, new Emitted(5000, -1, new[] { 1000, 2000 }, 10, false, -1));
        Check.Items(harness.StateOf("a").Map<int, decimal>("map").Values, 10, 20);
        Check.Items(harness.StateOf("a").List<int>("list"));
    }

    public static async Task ByTimeTuplesAndTimersWaitForTheWatermarkAndComeInOrder()
    {
        var harness = await StartAsync<long>(ByTime, (bolt, tuple, state) =>
        {
            bolt.Emit("tuple", tuple.Time);
            if (tuple["arg"] is long time) state.SetTimer("due", time);
        });
        foreach (var (time, arg) in new (long, long?)[] { (30, null), (10, 20), (20, null), (40, 41) }) harness.Feed(time, "a", arg);
        Check.Items(harness.Emitted);
        harness.AdvanceWatermark(40);
        Check.Items(harness.Emitted, new("tuple", 10), new("tuple", 20), new("due", 20), new("tuple", 30));
        harness.Feed(39, "a", null);
        Check.That(harness.Late is [{ Time: 39 }]);
        harness.EndInput();
        Check.Items(harness.Emitted.Skip(4), new("tuple", 40), new("due", 41));
    }

    public static async Task TimersReplaceOneAnotherAndGoByTheirOwnClock()
    {
        var harness = await StartAsync<long>(ByKey, (bolt, _, state) =>
        {
            state.SetTimer("event", state.Time + 10);
            state.SetTimer("cancelled", 0);
            state.CancelTimer("cancelled");
            state.SetTimer("wall", bolt.Clock.GetUtcNow().AddSeconds(1), TimerClock.Batch);
        });
        harness.Feed(0, "a", null);
        harness.Feed(5, "a", null);
        harness.AdvanceWatermark(15);
        Check.Items(harness.Emitted);
        harness.AdvanceClock(TimeSpan.FromSeconds(2));
        harness.AdvanceWatermark(16);
        Check.Items(harness.Emitted.Select(emitted => emitted.Values[0]), "wall", "event");
    }

    public static async Task ATimerThatSetsItselfAgainStopsAtTheEnd()
    {
        var harness = await StartAsync<long>(ByKey, (_, _, state) => state.SetTimer("again", 10));
        harness.Feed(0, "a", null);
        harness.AdvanceWatermark(25);
        harness.EndInput();
        Check.Items(harness.Emitted.Select(emitted => emitted.Values[1]), 10, 20, 30);
    }

    public static async Task AKeyExpiresAfterItsLatestTupleUnlessItHasATimer()
    {
        var harness = await StartAsync<long>(ByKey with { Ttl = TimeSpan.FromMilliseconds(10) }, (_, tuple, state) =>
        {
            state.Value++;
            if (tuple["arg"] is long time) state.SetTimer("due", time);
        });
        harness.Feed(0, "old", null);
        harness.Feed(0, "timed", 100);
        harness.Feed(5, "new", null);
        harness.AdvanceWatermark(11);
        Check.Items(harness.Keys.Select(key => key[0]), "new", "timed");
    }

    public static async Task AnAsyncVoidHookOrAMissingOnTimerStopsTheRun()
    {
        await Check.ThrowsAsync<FatalException>("async void", () => KeyedHarness.StartAsync(new Hasty()));
        var harness = await KeyedHarness.StartAsync(new Deaf());
        harness.Feed(0, "a");
        Check.Throws<FatalException>("does not override OnTimer", harness.EndInput);
    }

    public static async Task OnlyAKeyedTupleHasATime()
    {
        var harness = await BoltHarness.StartAsync(new Lambda((bolt, tuple) => bolt.Emit(tuple.Time)));
        await harness.FeedAsync("a");
        Check.Contains("Only the tuples of a KeyedBolt", harness.Failed.Single().Error);
    }

    public static void ATurnTooLargeForAFrameFailsAlone()
    {
        using var host = StartSubject();
        var emits = Enumerable.Repeat(Call("echo", new string('x', 1000)), 20).ToArray();
        host.Send(Turns(emits, [Call("set", 1)]));
        var reports = host.Finish().Output;
        var failure = (Map)((List<object?>)reports.Single(report => report.ContainsKey("fails"))["fails"]!)[0]!;
        Check.Contains("max_frame_bytes is 16384", (string?)failure["error"]);
        Check.That(!failure.ContainsKey("call"));
        Check.Equal(new[] { new[] { 1, 1 } }, reports.Single(report => report.ContainsKey("results"))["results"]);
    }

    public static void ATurnGetsNoAnswerIfTheInputEndsDuringItsFetch()
    {
        using var host = StartSubject();
        host.Send(Turns([Call("count_list", "log")], [Call("set", 1)]));
        host.Until("fetch");
        var (reports, status, errors) = host.Finish();
        Check.That(!reports.Exists(report => report.ContainsKey("results") || report.ContainsKey("fails")));
        Check.Equal((0, ""), (status, errors));
    }

    private static Host StartSubject()
    {
        var keyed = new Map { ["inputs"] = new[] { new[] { "in", "default" } } };
        return new Host("subject:keyed", offer: new() { ["keyed"] = keyed, ["max_frame_bytes"] = 16384 }).Started();
    }

    private static object[] Call(string action, object arg) => [0, 0, new[] { action, arg }];

    private static Map Turns(params object[][][] calls) =>
        new() { ["op"] = "turns", ["id"] = 0, ["turns"] = calls.Select((turn, key) => new object?[] { new[] { key }, null, turn }) };

    private static Task<KeyedHarness<T>> StartAsync<T>(HarnessOptions options, Action<KeyedBolt<T>, StreamTuple, KeyState<T>> process) =>
        KeyedHarness.StartAsync(new KeyedLambda<T>(process), options);

    private sealed class Hasty : KeyedBolt<long>
    {
        public override async void Process(StreamTuple tuple, KeyState<long> state) => await Task.Yield();
    }

    private sealed class Deaf : KeyedBolt<long>
    {
        public override void Process(StreamTuple tuple, KeyState<long> state) => state.SetTimer("due", 1);
    }
}
