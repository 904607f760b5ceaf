using System.Diagnostics;
using System.Net.Sockets;
using System.Numerics;

namespace Polybolt.Conformance;

/// <summary>What the subjects have in common.</summary>
internal static class Script
{
    private static readonly string[] Abilities =
    [
        "msgpack", "classic", "task_ids", "concurrency", "batching", "spout", "metrics", "aggregator", "state", "retry", "origin",
        "transient", "exactly_once", "is_new", "decimals", "keyed", "window", "final",
    ];

    private static readonly string[] OriginKeys = ["topic", "partition", "offset", "headers"];

    /// <summary>What the subjects name in <c>RetryOn</c>.</summary>
    public static IReadOnlyList<Type> Listed { get; } = [typeof(LockRecursionException)];

    public static void EmitIfSet(Component bolt, string key, string text)
    {
        if (bolt.Conf.Get(key, false)) bolt.Emit(text);
    }

    public static void Obey(BoltBase bolt, StreamTuple tuple)
    {
        switch (tuple.Get<string>("do"))
        {
            case "other": bolt.With(stream: "other").Emit(tuple["arg"]); break;
            case "direct": bolt.With(stream: "direct", task: tuple.Get<int>("arg")).Emit("direct"); break;
            case "loose": bolt.With(anchors: []).Emit(tuple["arg"]); break;
            case "task_ids": bolt.Emit(bolt.With().EmitForTaskIds(tuple["arg"])); break;
            case "whoami": bolt.Emit(WhoAmI(bolt, tuple)); break;
            default: ObeyAsAnyBolt(bolt, tuple); break;
        }
    }

    public static void ObeyAsAnyBolt(Component bolt, StreamTuple tuple)
    {
        switch (tuple.Get<string>("do"))
        {
            case "abilities": bolt.Emit(Abilities); break;
            case "echo": bolt.Emit(tuple.Get<object>("arg")); break;
            case "kind": bolt.Emit(KindOf(tuple["arg"])); break;
            case "half": bolt.Emit(tuple.Get<double>("arg") / 2); break;
            case "negate" when tuple["arg"] is double: bolt.Emit(-tuple.Get<decimal>("arg")); break;
            case "negate": bolt.Emit(-tuple.Get<BigInteger>("arg")); break;
            case "many":
                for (long i = 0, count = tuple.Get<long>("arg"); i < count; i++) bolt.Emit(i);
                break;
            case "origin": bolt.Emit(tuple.Origin is { } origin ? PartsOf(origin) : null); break;
            case "unencodable": bolt.Emit(BigInteger.Pow(2, 70)); break;
            case "print": Print(tuple.Get<string>("arg")); break;
            case "log": Trace.TraceWarning(tuple.Get<string>("arg")); break;
            case "metrics": Measure(bolt.Metrics, tuple.Get<double>("arg")); break;
            case "extend": bolt.ExtendTimeout(Time(tuple)); break;
            case "span":
                bolt.Emit("enter");
                Thread.Sleep(Time(tuple));
                bolt.Emit("leave");
                break;
            default: throw ErrorFor(tuple);
        }
    }

    public static Exception ErrorFor(StreamTuple tuple) => tuple.Get<string>("do") switch
    {
        "fail" => new InvalidOperationException(tuple.Get<string>("arg")),
        "reject" => new RejectException(tuple.Get<string>("arg")),
        "fatal" => new FatalException(tuple.Get<string>("arg")),
        "retry" => new RetryException(Time(tuple)),
        "transient" => Outage(tuple.Get<string>("arg")),
        var other => new InvalidOperationException($"The subject cannot do \"{other}\"."),
    };

    public static TimeSpan Time(StreamTuple tuple) => TimeSpan.FromMilliseconds(tuple.Get<double>("arg"));

    private static Exception Outage(string kind) => kind switch
    {
        "connection" => new SocketException((int)SocketError.ConnectionRefused),
        "timeout" => new TimeoutException(kind),
        "listed" => new LockRecursionException(kind),
        "rejected" => new RejectException(kind, Outage("connection")),
        _ => new InvalidOperationException(kind, Outage("connection")),
    };

    private static Dictionary<string, object?> PartsOf(Origin origin) =>
        OriginKeys.Where(key => origin[key] is not null).ToDictionary(key => key, key => origin[key]);

    private static string KindOf(object? value) => value switch
    {
        null => "nil",
        bool => "bool",
        long or ulong or BigInteger => "integer",
        double => "float",
        string => "text",
        byte[] => "bytes",
        List<object?> => "list",
        _ => "map",
    };

    private static List<object?> WhoAmI(BoltBase bolt, StreamTuple tuple) =>
    [
        bolt.Context.ComponentId, bolt.Context.TaskId,
        tuple.Source, tuple.Stream, tuple.SourceTask,
        bolt.Conf["conformance.setting"],
    ];

    private static void Print(string text)
    {
        Console.WriteLine(text);
        using var echo = Process.Start("echo", [text]);
        echo.WaitForExit();
    }

    private static void Measure(ComponentMetrics metrics, double value)
    {
        metrics.Counter("seen", value);
        metrics.Gauge("level", value);
        metrics.Histogram("size", value);
    }
}
