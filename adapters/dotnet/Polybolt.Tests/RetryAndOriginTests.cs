using Polybolt.Testing;

namespace Polybolt.Tests;

internal static class RetryAndOriginTests
{
    public static async Task ARetryIsNeverEarlierThanAsked()
    {
        var harness = await BoltHarness.StartAsync(
            new Lambda((_, tuple) => throw new RetryException(TimeSpan.FromMicroseconds(tuple.Get<long>(0)), "busy")));
        foreach (var microseconds in new[] { 1_500_000, 1001, 0, -5000 }) await harness.FeedAsync(microseconds);
        Check.Items(harness.Failed.Select(failure => failure.RetryAfter?.TotalMilliseconds), 1500, 2, 0, 0);
        Check.That(harness.Failed.All(failure => failure is { Error: "busy", Rejected: false }));
    }

    public static async Task OfSeveralRetriesTheLatestStands()
    {
        static Task Later(int seconds) => Task.FromException(new RetryException(TimeSpan.FromSeconds(seconds)));
        var harness = await BoltHarness.StartAsync(new Lambda((_, _) => Task.WaitAll(Later(1), Later(3), Later(2))));
        await harness.FeedAsync(1);
        Check.Equal(TimeSpan.FromSeconds(3), harness.Failed.Single().RetryAfter);
    }

    public static async Task AKeptTupleKeepsItsOrigin()
    {
        var kept = new List<StreamTuple>();
        var harness = await BoltHarness.StartAsync(new Lambda((_, tuple) => kept.Add(tuple)));
        var full = new Origin
        {
            Topic = "orders",
            Partition = 2,
            Offset = 1L << 40,
            Headers = new Dictionary<string, byte[]?> { ["trace"] = [0xff, 0], ["empty"] = null },
        };
        await harness.FeedWithOriginAsync(full, "a");
        await harness.FeedWithOriginAsync(new() { Offset = 0 }, "b");
        await harness.FeedAsync("c");
        Check.That(kept.Select(tuple => tuple.Origin).SequenceEqual([full, new() { Offset = 0 }, null]));
        Check.That(kept[0].Origin != full with { Headers = null });
        Check.Items([kept[0].Origin!["topic"], kept[1].Origin!["topic"]], "orders", null);
        Check.Throws<KeyNotFoundException>("no \"key\"", () => _ = full["key"]);
    }
}
