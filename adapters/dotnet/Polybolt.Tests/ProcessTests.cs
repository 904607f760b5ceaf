using Polybolt.Wire;

namespace Polybolt.Tests;

/// <summary>What only a real process shows. <c>polybolt conformance</c> covers the rest of the protocol.</summary>
internal static class ProcessTests
{
    public static void ValuesComeBackInEveryDialectAndCodec()
    {
        var values = Generate.Values(seed: 7, count: 10).ToList();
        foreach (var (codec, framed) in Host.Modes)
        {
            using var host = new Host("subject:bolt", codec, framed).Started();
            host.Feed(0, ("print", "noise"), ("echo", values));
            var (output, status, errors) = host.Finish();
            var tuples = framed ? Tuples(output) : output.Select(message => message.GetValueOrDefault("tuple")).OfType<object>();
            Check.Items(tuples, new List<object?> { values });
            Check.Equal((0, "noise\nnoise\n"), (status, errors));
        }
    }

    public static void AnEarlyPrintAndAChildProcessCannotReachTheProtocol()
    {
        using var host = new Host("noisy").Started();
        host.Feed(0, ("run", null));
        Check.Items(Tuples([host.Until("emits")]), new List<int> { 0 });
        Check.Equal("before the library is called\nfrom a child\n", host.Finish().Errors);
    }

    public static void WorkDoneIsReportedWhileALaterHandlerHangs()
    {
        using var host = new Host("stuck").Started();
        host.Feed(0, ("go", null), ("hang", null));
        var report = host.Until("acks");
        Check.Equal(new[] { new[] { 0, 1 } }, report["acks"]);
        Check.Equal(1, report["read"]);
    }

    public static void AReportInsideAHandlerCoversItsTupleWithoutCallingItHandled()
    {
        using var host = new Host("subject:bolt").Started();
        host.Feed(0, ("span", int.MaxValue));
        var report = host.Until("emits");
        Check.Equal((1, 0), (report["read"], report["handled"]));
    }

    public static void HandledStaysAtTheSlowestConcurrentTuple()
    {
        using var host = new Host("subject:concurrent", offer: new() { ["concurrency"] = 4 }).Started();
        host.Feed(0, ("echo", 1), ("span", int.MaxValue), ("echo", 2));
        Check.Equal(1, host.Until("read", 3L)["handled"]);
    }

    public static void AnotherThreadsAckIsSentWhileTheLoopWaits()
    {
        foreach (var framed in new[] { true, false })
        {
            using var host = new Host("background", framed: framed).Started();
            host.Feed(0, ("go", null));
            if (framed) Check.Equal(new[] { new[] { 0, 1 } }, host.Until("acks")["acks"]);
            else Check.Equal("t0", host.Until("command", "ack")["id"]);
        }
    }

    public static void NoFrameIsLongerThanTheHostAllows()
    {
        using var host = new Host("subject:bolt", Codec.Json, offer: new() { ["max_frame_bytes"] = 4096 }).Started();
        var sixfoldInJson = new string('\0', 1000);
        host.Feed(0, ("many", 2000), ("echo", sixfoldInJson), ("echo", new string('a', 3000)), ("fail", sixfoldInJson));
        var output = host.Finish().Output;
        Check.That(output.All(report => Host.Encode(report, Codec.Json, framed: true).Length <= 4096));
        Check.Equal(2001, Tuples(output).Count());
        Check.Items(Entries(output, "fails").Select(fail => fail["ids"]), new[] { new[] { 1, 1 } }, new[] { new[] { 3, 1 } });
    }

    public static void ADirectEmitToTheWrongTaskFailsItsTuple()
    {
        using var host = new Host("subject:bolt").Started();
        host.Feed(0, ("direct", 3), ("direct", 2));
        var output = host.Finish().Output;
        Check.Equal(3, Entries(output, "emits").Single()["task"]);
        Check.Contains("task 2 does not subscribe", Entries(output, "fails").Single()["error"] as string);
    }

    public static void AFatalErrorExitsWhileTheInputIsOpen()
    {
        foreach (var (subject, framed) in new[] { ("bolt", true), ("concurrent", true), ("bolt", false) })
        {
            using var host = new Host($"subject:{subject}", framed: framed).Started();
            host.Feed(0, ("fatal", "expired"));
            var (output, status, _) = host.Finish(closeInput: false);
            Check.Equal(("expired", 1), (output[^1][framed ? "fatal" : "msg"], status));
        }
    }

    public static void AComponentThatCannotGoOnSaysWhyAndExitsWith1()
    {
        using var broken = new Host("broken", framed: false).Started();
        using var miscast = new Host("subject:spout", offer: new() { ["role"] = "bolt" });
        using var cutShort = new Host("subject:bolt").Started();
        cutShort.Write([0, 0, 0, 9, 0x80]);
        foreach (var (host, why) in new[] { (broken, "no model"), (miscast, "wants a bolt"), (cutShort, "in the middle") })
        {
            var (_, status, errors) = host.Finish();
            Check.Contains(why, errors);
            Check.Equal(1, status);
        }
    }

    public static void TaskIdsAreFoundBehindOtherInput()
    {
        foreach (var component in new[] { "subject:bolt", "asking" })
        {
            using var host = new Host(component, Codec.Json, framed: false).Started();
            host.Feed(0, ("task_ids", "ask"));
            host.Until("need_task_ids", true);
            host.SendClassic("h1", null, "__heartbeat", []);
            host.Send(new[] { 4, 5 });
            var output = host.Finish().Output;
            Check.Items(output.Select(message => message["command"]), "emit", "ack", "sync");
            Check.Equal(new[] { new[] { 4, 5 } }, output[0]["tuple"]);
        }
    }

    public static void StormGetsNoMetricAndNoFinishedAnchorAndItsTicksAreAcked()
    {
        using var host = new Host("subject:bolt", framed: false).Started();
        host.Feed(0, ("metrics", 1));
        host.SendClassic("k", "__system", "__tick", [5]);
        var said = host.Finish().Output.Select(message => $"{message["command"]} {message.GetValueOrDefault("id")}");
        Check.Items(said, "ack t0", "emit ", "ack k");

        using var late = new Host("late anchor", framed: false).Started();
        late.Feed(0, ("go", null));
        Check.Equal(Array.Empty<string>(), late.Until("command", "emit")["anchors"]);
    }

    public static void ASpoutGetsItsOwnIdsBackOnStorm()
    {
        using var host = new Host("subject:spout", Codec.Json, framed: false).Started();
        host.Send(new Map { ["command"] = "next", ["id"] = "" });
        var id = host.Until("command", "emit")["id"];
        host.Send(new Map { ["command"] = "fail", ["id"] = id });
        Check.Equal(new[] { new[] { "fail", "id-0" } }, host.Until("command", "emit")["tuple"]);
    }

    public static void TraceReachesTheHostsLogWithItsLevel()
    {
        using var host = new Host("subject:bolt").Started();
        host.Feed(0, ("log", "{slow}"));
        Check.Equal(new[] { new Map { ["level"] = "warn", ["text"] = "{slow}" } }, host.Until("logs")["logs"]);
    }

    private static IEnumerable<Map> Entries(IEnumerable<Map> reports, string key) =>
        reports.SelectMany(report => report.GetValueOrDefault(key) as List<object?> ?? []).Cast<Map>();

    private static IEnumerable<object?> Tuples(IEnumerable<Map> reports) =>
        Entries(reports, "emits").SelectMany(run => (List<object?>)run["tuples"]!);
}
