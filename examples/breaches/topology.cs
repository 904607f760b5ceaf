#:project lookup/Lookup.csproj
#:property ConcurrentGarbageCollection=false
#:property TieredPGO=false
#:property TreatWarningsAsErrors=true

using System.Globalization;
using Polybolt;

var topology = new Topology("breaches", new() { Kafka = new() { Brokers = "${KAFKA_BROKERS:-localhost:9092}" } });

var events = topology.Spout("events", new()
{
    Kafka = new() { Topics = ["${TOPIC:-breaches}"] },
    Format = "json",
    Where = new() { ["value"] = new { Matches = @"\S" } }, // A blank event is acked.
    Outputs = ["value.address", "value.leak", "partition", "offset"],
    Retry = new() { Attempts = 5 },
    DeadLetters = new() { File = new() { Path = "${DEAD_LETTERS:-dead.jsonl}" } },
});

var lookup = topology.Bolt<Lookup>("lookup", new()
{
    Parallelism = "${TASKS:-1}",
    Concurrency = "${CONCURRENCY:-24}",
    // 100 is the most that one table transaction takes.
    Batch = new() { Size = "${BATCH_SIZE:-100}", Age = TimeSpan.FromSeconds(1) },
    Config = new()
    {
        ["table_url"] = "${TABLE_URL:-http://127.0.0.1:10002/breaches/addresses}",
        ["account"] = "${TABLE_ACCOUNT:-breaches}",
        ["account_key"] = "${TABLE_ACCOUNT_KEY}",
        ["lanes"] = int.Parse(Environment.GetEnvironmentVariable("LANES") ?? "4", CultureInfo.InvariantCulture),
    },
    Inputs = [events],
    Outputs = ["address", "domain", "first_leak"],
});

topology.Sink("addresses", new()
{
    Inputs = [lookup],
    Sql = new() { Url = "${DATABASE_URL:-sqlite:breaches.db}", Table = "addresses", Key = ["address"] },
});

await topology.RunAsync();
