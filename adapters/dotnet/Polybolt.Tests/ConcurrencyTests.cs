using System.Collections.Concurrent;
using Polybolt.Testing;

namespace Polybolt.Tests;

internal static class ConcurrencyTests
{
    public static async Task EqualKeysNeverOverlapAndEmitsKeepTheirAnchors()
    {
        var busyKeys = new ConcurrentDictionary<int, bool>();
        var bolt = new AsyncLambda(async (bolt, tuple) =>
        {
            var key = tuple.Get<int>("value");
            Check.That(busyKeys.TryAdd(key, true) && busyKeys.Count <= 8);
            for (var i = 0; i < tuple.Id % 4; i++) await Task.Yield();
            await Task.Run(() => bolt.Emit(key, tuple.Id));
            busyKeys.TryRemove(key, out _);
        });
        var harness = await BoltHarness.StartAsync(bolt, new() { Concurrency = 8, KeyFields = ["value"] });
        var random = new Random(6);
        await Task.WhenAll(Enumerable.Range(0, 1000).Select(_ => harness.FeedAsync(random.Next(20))));

        Check.Equal(Enumerable.Range(0, 1000), harness.Acked.Order());
        Check.That(harness.Emitted.All(emitted => emitted.Anchors.Single().Equals(emitted.Values[1])));
        var idsByKey = harness.Emitted.GroupBy(emitted => emitted.Values[0], emitted => emitted.Anchors[0]);
        foreach (var ids in idsByKey) Check.Equal(ids.Order(), ids);
    }

    public static async Task HandlersOverlapUpToTheLimitAndATickWaitsForThem()
    {
        var release = new TaskCompletionSource();
        var harness = await BoltHarness.StartAsync(Blocked(release.Task), new() { Concurrency = 3 });
        Task[] calls = [.. Enumerable.Range(0, 5).Select(i => harness.FeedAsync(i)), harness.TickAsync()];
        Check.Equal(3, harness.Emitted.Count);

        release.SetResult();
        await Task.WhenAll(calls);
        Check.Equal(11, harness.Emitted.Count);
        Check.Equal(new Emitted("tick"), harness.Emitted[^1]);
    }

    public static async Task NoMoreInputIsTakenWhileTooManyWaitForTheirKeys()
    {
        foreach (var (waiting, started) in new[] { (7, 2), (8, 1) })
        {
            var release = new TaskCompletionSource();
            var harness = await BoltHarness.StartAsync(Blocked(release.Task), new() { Concurrency = 2, KeyFields = ["value"] });
            Task[] calls = [.. Enumerable.Repeat("a", 1 + waiting).Append("b").Select(key => harness.FeedAsync(key))];
            Check.Equal(started, harness.Emitted.Count);
            release.SetResult();
            await Task.WhenAll(calls);
        }
    }

    public static async Task AKeyIsFreeOnceItsHandlerThrows()
    {
        var bolt = new AsyncLambda((_, tuple) => tuple.Id == 0 ? throw new TimeoutException() : Task.CompletedTask);
        var harness = await BoltHarness.StartAsync(bolt, new() { Concurrency = 2, KeyFields = ["value"] });
        await Task.WhenAll(harness.FeedAsync("a"), harness.FeedAsync("a"));
        Check.Equal((0, 1), (harness.Failed.Single().Id, harness.Acked.Single()));
    }

    public static async Task AFatalErrorCancelsTheOtherHandlersWithoutFailingTheirTuples()
    {
        var bolt = new StopsAtTheSecond();
        var harness = await BoltHarness.StartAsync(bolt, new() { Concurrency = 2 });
        await Check.ThrowsAsync<FatalException>("expired", () => Task.WhenAll(harness.FeedAsync(1), harness.FeedAsync(2)));
        await Check.ThrowsAsync<OperationCanceledException>("", () => bolt.First);
        Check.That(harness is { Acked: [], Failed: [] });
    }

    public static async Task ADelayFollowsTheFakeClock()
    {
        var harness = await BoltHarness.StartAsync(new AsyncLambda((bolt, _) => Task.Delay(TimeSpan.FromHours(1), bolt.Clock)));
        var fed = harness.FeedAsync(1);
        harness.Clock.Advance(TimeSpan.FromMinutes(59));
        Check.Items(harness.Acked);
        harness.Clock.Advance(TimeSpan.FromMinutes(1));
        await fed;
        Check.Items(harness.Acked, 0);
    }

    public static async Task GroupsAreHandledBySizeByAgeAtAFlushAndAtTheEnd()
    {
        var harness = await BoltHarness.StartAsync(Counting(), new() { BatchSize = 2, BatchAge = TimeSpan.FromSeconds(10) });
        foreach (var key in new[] { "a", "b", "a" }) await harness.FeedAsync(key);
        Check.Items(harness.Emitted, new Emitted(2) { Anchors = [0, 2] });

        await harness.AdvanceAsync(TimeSpan.FromSeconds(9));
        await harness.FeedAsync("c");
        await harness.TickAsync();
        Check.Items(harness.Acked, 0, 2);
        await harness.AdvanceAsync(TimeSpan.FromSeconds(1));
        Check.Items(harness.Acked, 0, 2, 1);
        await harness.AdvanceAsync(TimeSpan.FromSeconds(9));
        Check.Items(harness.Acked, 0, 2, 1, 3);

        await harness.FeedAsync("d");
        await harness.FlushAsync();
        Check.Equal(5, harness.Acked[^1]);
        await harness.FeedAsync("e");
        await harness.CloseAsync();
        Check.Equal(6, harness.Acked[^1]);
    }

    public static async Task AllGroupsAreHandledOnceTheyHold16MiB()
    {
        var harness = await BoltHarness.StartAsync(Counting(), new() { Fields = ["key", "body"] });
        for (var key = 0; key < 3; key++) await harness.FeedAsync(key, new byte[4 << 20]);
        Check.Items(harness.Acked);
        await harness.FeedAsync(3, new byte[4 << 20]);
        Check.Items(harness.Acked, 0, 1, 2, 3);
    }

    public static async Task GroupKeysAreComparedByContents()
    {
        var harness = await BoltHarness.StartAsync(Counting(), new() { BatchSize = 2 });
        object?[] keys = [null, new byte[] { 1 }, new List<int> { 1 }, new Map { ["a"] = 1 }];
        foreach (var key in keys.Concat(keys)) await harness.FeedAsync(key);
        Check.Items(harness.Acked, 0, 4, 1, 5, 2, 6, 3, 7);
    }

    public static async Task ABadGroupOrKeyFailsNothingElse()
    {
        var bolt = new BatchLambda((_, tuples) => tuples[0][0] is "bad" ? throw new TimeoutException() : Task.CompletedTask);
        var harness = await BoltHarness.StartAsync(bolt);
        foreach (var key in new[] { "a", "bad", "no key", "bad", "c" }) await harness.FeedAsync(key);
        await harness.CloseAsync();
        Check.Items(harness.Acked, 0, 4);
        Check.Items(harness.Failed.Select(failure => failure.Id), 2, 1, 3);
    }

    public static async Task BatchesThatShareAGroupOrAKeyWaitForEachOther()
    {
        var release = new TaskCompletionSource();
        var bolt = new BatchLambda((bolt, tuples) =>
        {
            bolt.Emit(tuples[0].Id);
            return release.Task;
        });
        var options = new HarnessOptions { Fields = ["group", "key"], KeyFields = ["key"], BatchSize = 1, Concurrency = 4 };
        var harness = await BoltHarness.StartAsync(bolt, options);
        Task[] calls = [harness.FeedAsync("a", 1), harness.FeedAsync("a", 2), harness.FeedAsync("b", 1), harness.FeedAsync("c", 3)];
        Check.Items(harness.Emitted.Select(emitted => emitted.Values[0]), 0, 3);
        release.SetResult();
        await Task.WhenAll(calls);
        Check.Items(harness.Acked.Order(), 0, 1, 2, 3);
    }

    private static AsyncLambda Blocked(Task release) => new(async (bolt, _) =>
    {
        bolt.Emit("enter");
        await release;
        bolt.Emit("leave");
    });

    private static BatchLambda Counting() => new(async (bolt, tuples) =>
    {
        await Task.Yield();
        bolt.Emit(tuples.Count);
    });

    private sealed class StopsAtTheSecond : AsyncBolt
    {
        public Task First { get; private set; } = Task.CompletedTask;

        public override Task ProcessAsync(StreamTuple tuple, CancellationToken cancellationToken) =>
            tuple.Id == 0 ? First = Task.Delay(Timeout.Infinite, cancellationToken) : throw new FatalException("expired");
    }
}
