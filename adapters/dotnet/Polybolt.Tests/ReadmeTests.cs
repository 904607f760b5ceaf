using Polybolt.Testing;
using Samples;

namespace Polybolt.Tests;

internal static class ReadmeTests
{
    public static void EverySampleIsCompiled()
    {
        var paragraphs = Blocks("csharp").SelectMany(block => block.Split("\n\n")).ToList();
        Check.That(paragraphs.Count > 10);
        foreach (var paragraph in paragraphs) Check.Contains(Unindented(paragraph), Unindented(Resource("Samples.cs")));
    }

    public static void TheAdvisedSettingsAreThoseThatTheTestsRunWith()
    {
        foreach (var line in Blocks("xml").Single().Trim().Split('\n')) Check.Contains(line.Trim(), Resource("Component.props"));
    }

    public static void TheFirstSampleRunsAsAProgram()
    {
        var inputs = new Map { ["in"] = new Map { ["default"] = new[] { "value", "unused" } } };
        using var host = new Host("readme", offer: new() { ["inputs"] = inputs }).Started();
        host.Feed(0, ("word", null));
        var run = new Map { ["stream"] = "default", ["tuples"] = new[] { new[] { "word" } }, ["anchors"] = new[] { 0 } };
        Check.Equal(new[] { run }, host.Until("emits")["emits"]);
        Check.Equal(0, host.Finish().Status);
    }

    public static async Task TheHarnessSamplesPass()
    {
        Check.Items((await Samples.Program.TestSplitAsync()).Acked, 0);
        Check.Items((await Samples.Program.TestTotalsAsync()).Acked, 0, 1);
        Check.Items((await Samples.Program.TestVisitsAsync()).Keys);
    }

    public static async Task MeanPriceKeepsDecimalsExact()
    {
        var options = new HarnessOptions { Fields = ["shop", "price"], KeyFields = ["shop"], WindowSize = TimeSpan.FromMinutes(1) };
        var harness = await WindowHarness.StartAsync(new MeanPrice(), options);
        harness.Feed(60_000, "north", 0.10m);
        harness.Feed(60_001, "north", 0.2);
        harness.EndInput();
        Check.Items(harness.Emitted, new Emitted("north", 60_000, 0.15m));
    }

    public static async Task SumTakesEachBatchOnceAndRefusesAnotherJournal()
    {
        var folder = Directory.CreateTempSubdirectory("polybolt-");
        var sums = await Samples.Program.TestSumAsync(folder.FullName);
        sums.Feed(4);
        Check.Items(await sums.CommitAsync(), new Emitted(0, 9));
        await Check.ThrowsAsync<FatalException>("another journal", () => sums.CommitAsync(sums.Next with { JournalId = "new" }));
        folder.Delete(recursive: true);
    }

    public static async Task ScreenRoutesAndRejects()
    {
        var harness = await BoltHarness.StartAsync(new Screen(), new() { Fields = ["cents"], Conf = { ["limit"] = 5 } });
        foreach (var cents in new[] { 5, 6, -1 }) await harness.FeedAsync(cents);
        Check.Items(harness.Emitted.Select(emitted => emitted.Stream), "default", "large");
        Check.That(harness.Failed is [{ Id: 2, Rejected: true }]);
    }

    public static async Task WindowAcksAtTheTick()
    {
        var harness = await BoltHarness.StartAsync(new Window());
        await harness.FeedAsync("a");
        Check.Items(harness.Acked);
        await harness.TickAsync();
        Check.Items(harness.Emitted, new Emitted(1) { Anchors = [0] });
        Check.Items(harness.Acked, 0);
    }

    public static async Task LoadEmitsAfterItsAwait()
    {
        var path = Path.GetTempFileName();
        await File.WriteAllTextAsync(path, "text");
        var harness = await BoltHarness.StartAsync(new Load(), new() { Fields = ["path"] });
        await harness.FeedAsync(path);
        File.Delete(path);
        Check.Items(harness.Emitted, new Emitted("text") { Anchors = [0] });
    }

    public static async Task NumbersEndsAndComesBackForARetry()
    {
        var harness = await SpoutHarness.StartAsync(new Numbers());
        harness.Next(4);
        Check.That(harness.Ended);
        harness.Ack(1);
        harness.Fail(2);
        Check.That(!harness.Ended);
        harness.Next(2);
        Check.That(harness.Ended);
        Check.Items(harness.Emitted.Select(emitted => emitted.Values[0]), 1, 2, 3, 2);
        Check.Throws<ArgumentException>("No unfinished tuple", () => harness.Ack(1));
    }

    private static IEnumerable<string> Blocks(string language) =>
        Resource("README.md").Split($"```{language}\n").Skip(1).Select(rest => rest.Split("```")[0]);

    private static string Unindented(string code) => string.Join('\n', code.Trim().Split('\n').Select(line => line.Trim()));

    private static string Resource(string name)
    {
        using var reader = new StreamReader(typeof(ReadmeTests).Assembly.GetManifestResourceStream(name)!);
        return reader.ReadToEnd();
    }
}
