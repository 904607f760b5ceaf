using Polybolt.Testing;

namespace Polybolt.Tests;

internal static class WindowTests
{
    private static readonly HarnessOptions ByKey = new() { Fields = ["key", "n"], KeyFields = ["key"] };

    public static async Task AWindowClosesWhenTheWatermarkReachesItsEnd()
    {
        var harness = await WindowHarness.StartAsync(new Gather(), ByKey with { WindowSize = Ms(10) });
        foreach (var time in new[] { -1, 9, 0, 10 }) harness.Feed(time, "a", time);
        harness.AdvanceWatermark(9);
        Check.Items(harness.Emitted, Result("a", -10, 0, -1));
        harness.AdvanceWatermark(10);
        harness.Feed(9, "a", 1);
        Check.Items(harness.Emitted.Skip(1), Result("a", 0, 10, 0, 9));
        Check.That(harness.Late is [{ Time: 9 }] && harness.OpenWindows is [{ Key: ["a"], Start: 10, End: 20 }]);
    }

    public static async Task HoppingWindowsEqualAPlainComputation()
    {
        var random = new Random(21);
        var harness = await WindowHarness.StartAsync(new Gather(), ByKey with { WindowSize = Ms(10), WindowEvery = Ms(4) });
        var expected = new SortedDictionary<(int End, int Key), List<int>>();
        for (var n = 0; n < 200; n++)
        {
            var (time, key) = (n + random.Next(-14, 5), random.Next(3));
            harness.AdvanceWatermark(n);
            harness.Feed(time, key, n);
            foreach (var end in Enumerable.Range(time + 1, 10).Where(end => end > n && (end - 10) % 4 == 0))
            {
                expected[(end, key)] = [.. expected.GetValueOrDefault((end, key), []), n];
            }
        }
        harness.EndInput();
        Check.Equal(expected.Select(it => Result(it.Key.Key, it.Key.End - 10, it.Key.End, [.. it.Value])), harness.Emitted);
        Check.That(harness.Late.Count > 0);
    }

    public static async Task ATupleBetweenTwoSessionsJoinsThem()
    {
        var harness = await WindowHarness.StartAsync(new Gather(), ByKey with { WindowGap = Ms(10) });
        foreach (var time in new[] { 0, 15, 25, 8 }) harness.Feed(time, "a", time);
        harness.AdvanceWatermark(25);
        harness.Feed(24, "a", 24);
        harness.EndInput();
        Check.Items(harness.Emitted, Result("a", 0, 25, 0, 8, 15), Result("a", 25, 35, 25));
        Check.That(harness.Late is [{ Time: 24 }]);
    }

    public static async Task UpdatesAreEmittedAndAFailedAddIsUndone()
    {
        var harness = await WindowHarness.StartAsync(new Gather(), ByKey with { WindowSize = Ms(10), EmitUpdates = true });
        foreach (var n in new[] { 1, Gather.Emits, 2 }) harness.Feed(0, "a", n);
        harness.EndInput();
        Check.Items(harness.Emitted, Result("a", 0, 10, 1), Result("a", 0, 10, 1, 2), Result("a", 0, 10, 1, 2));
        Check.Contains("emits only in Result", harness.Failed.Single().Error);
    }

    public static Task AHarnessNeedsAWindow() =>
        Check.ThrowsAsync<ArgumentException>("Set WindowSize", () => WindowHarness.StartAsync(new Gather(), ByKey));

    private static TimeSpan Ms(long count) => TimeSpan.FromMilliseconds(count);

    private static Emitted Result(object key, long start, long end, params int[] items) => new(key, start, end, items);

    private sealed class Gather : WindowBolt<List<int>>
    {
        public const int Emits = 1000;

        public override List<int> Init() => [];

        public override List<int> Add(List<int> accumulator, StreamTuple tuple)
        {
            accumulator.Add(tuple.Get<int>("n"));
            if (accumulator[^1] == Emits) Emit("too early");
            return accumulator;
        }

        public override List<int> Merge(List<int> first, List<int> second) => [.. first, .. second];

        public override void Result(List<int> accumulator, TimeWindow window) =>
            Emit(window.Key[0], window.Start, window.End, accumulator.Order());
    }
}
