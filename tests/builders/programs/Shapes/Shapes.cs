// Builds the topology that SHAPE names. shapes.py and shapes.rb build the same.
using Polybolt;

Console.WriteLine("building");
var shape = Environment.GetEnvironmentVariable("SHAPE") switch
{
    "batches" => Batches(),
    "hosts" => Hosts(),
    "state" => WithState(),
    "words" => Words(),
    "mistakes" => Mistakes(),
    _ => new Topology("unfit", new() { Config = new() { ["bytes"] = new byte[1] } }),
};
await shape.RunAsync();

static Topology Batches()
{
    var topology = new Topology("batches", new()
    {
        Kafka = new() { Brokers = "${BROKERS:-localhost:9092}", Properties = new() { ["client.id"] = "shapes" } },
        Config = new()
        {
            ["ratio"] = 0.5,
            ["code"] = "007",
            ["tags"] = new[] { "é", "😀" },
            ["nested"] = new { Flag = true },
            ["plain"] = "$${NOT}",
        },
        ExactlyOnce = new() { BatchSize = 500, Interval = TimeSpan.FromMilliseconds(250) },
        ["drain_timeout"] = TimeSpan.FromMinutes(1),
    });
    var lines = topology.Spout("lines", new()
    {
        Kafka = new() { Topics = ["lines"], Start = new DateTimeOffset(2026, 1, 31, 10, 0, 0, TimeSpan.FromHours(1)) },
        Format = "json",
        Outputs = ["value.text", new { Uid = "value.user.id" }],
        Where = new() { ["value.country"] = new[] { "DE", "FR" } },
        Retry = new() { Attempts = 5, MaxBackoff = TimeSpan.FromSeconds(1.5) },
        DeadLetters = new() { Kafka = new() { Topic = "dead" } },
    });
    var split = topology.Bolt<Split>("split", new()
    {
        Parallelism = 2,
        Inputs = [lines],
        Outputs = new() { ["default"] = ["word"], ["rejects"] = ["line", "why"] },
    });
    topology.Bolt("count", new()
    {
        Command = ["node", "count.js"],
        Env = new() { ["MODE"] = "exact" },
        State = new() { Shards = 8 },
        Inputs = [split.Fields("word"), split.Stream("rejects").Grouping("global")],
        Outputs = ["word", "count"],
        ["hold_timeout"] = "2m",
    });
    topology.Sink("out", new()
    {
        Inputs = ["count"],
        Sql = new() { Url = "sqlite:counts.db", Table = "counts", Key = ["word"], Add = ["count"] },
    });
    return topology;
}

static Topology Hosts()
{
    var topology = new Topology("hosts", new() { Cluster = new() { Partitions = 4 }, ExactlyOnce = false });
    var lines = topology.Spout("lines", new()
    {
        Kafka = new() { Topics = ["lines"] },
        Ordered = "none",
        Retry = new() { BreakerTimeout = "5m" },
    });
    var everywhere = lines.Grouping("all").Scope("host");
    var split = topology.Bolt<Split>("split", new()
    {
        Inputs = [everywhere],
        Outputs = ["word", "count"],
        Tick = "5s",
        RateLimit = "100/s",
    });
    topology.Sink("out", new() { Inputs = [split], Kafka = new() { Topic = "words", Key = "word" } });
    topology.Sink("sums", new()
    {
        Inputs = [split],
        Sql = new() { Url = "sqlite:counts.db", Table = "counts", Key = ["word"], Add = ["count"] },
    });
    return topology;
}

static Topology WithState()
{
    var topology = new Topology("state", new() { StateMemory = "64MiB" });
    var clicks = topology.Spout("clicks", new()
    {
        Kafka = new() { Topics = ["clicks"] },
        Format = "json",
        Outputs = ["value.user", "value.cents"],
        EventTime = new() { Lag = TimeSpan.FromSeconds(5), Idle = "never" },
    });
    var users = topology.Spout("users", new()
    {
        Kafka = new() { Topics = ["users"] },
        Format = "json",
        Outputs = ["value.user", "value.country"],
    });
    var fresh = topology.Bolt("fresh", new()
    {
        Inputs = [clicks.Fields("user")],
        Dedupe = new() { Within = TimeSpan.FromDays(365) },
    });
    var located = topology.Bolt("located", new()
    {
        Inputs = [fresh.Fields("user"), users.Fields("user")],
        Join = new() { Table = "users", AsOf = true, Type = "inner" },
    });
    var revenue = topology.Bolt("revenue", new()
    {
        Inputs = [located.Fields("country")],
        Window = new() { Size = TimeSpan.FromDays(1), TimeZone = "Europe/Berlin" },
        Late = "drop",
        Aggregate = new()
        {
            ["clicks"] = "count",
            ["cents"] = new { Sum = "cents" },
            ["best"] = new { Top = new { N = 3, By = "cents" } },
        },
    });
    topology.Bolt("split", new() { Command = ["node", "split.js"], Inputs = [revenue.Grouping("global")], Keyed = true });
    topology.Bolt("visits", new()
    {
        Command = ["node", "visits.js"],
        Inputs = [clicks.Fields("user")],
        Window = new() { Gap = "30m", Late = "drop" },
    });
    return topology;
}

static Topology Words()
{
    var topology = new Topology("words", new() { ExactlyOnce = new() });
    var lines = topology.Spout("lines", new() { File = new() { Path = "${WORK}/in.txt" } });
    var split = topology.Bolt<Split>("split", new() { Parallelism = 2, Inputs = [lines], Outputs = ["word"] });
    var shout = topology.Bolt("shout", new() { Command = ["ruby", "${PROGRAMS}/shout.rb"], Inputs = [split], Outputs = ["word"] });
    var label = topology.Bolt("label: é", () => new Label("#"), new()
    {
        Cwd = "${WORK}",
        State = new() { Shards = 2 },
        Inputs = [shout.Fields("word")],
        Outputs = ["tag"],
    });
    topology.Sink("out", new() { Inputs = [label], File = new() { Path = "-" } });
    return topology;
}

static Topology Mistakes()
{
    var topology = new Topology("mistakes");
    topology.Spout("lines", new() { File = new() { Path = "in.txt" } });
    topology.Bolt<Split>("split", new()
    {
        Inputs = ["lnes"],
        ["paralelism"] = 2,
        HoldTimeout = "soon",
    });
    topology.Sink("lines", new() { Inputs = ["split"], File = new() { Path = "${NOWHERE}" } });
    return topology;
}

sealed class Split : Bolt
{
    public override void Process(StreamTuple tuple)
    {
        foreach (var word in tuple.Get<string>("value").Split(' ')) Emit(word);
    }
}

sealed class Label(string label) : State
{
    private List<string> _words = [];

    public override void Update(IReadOnlyList<StreamTuple> tuples) => _words = [.. tuples.Select(tuple => tuple.Get<string>("word"))];

    public override void Commit(Batch batch) => _words.ForEach(word => Emit(label + word));
}
