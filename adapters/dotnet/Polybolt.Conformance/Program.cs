// The subject of protocol/conformance.md: polybolt conformance -- dotnet Polybolt.Conformance.dll
using Polybolt;
using Polybolt.Conformance;

Component subject = Environment.GetEnvironmentVariable("POLYBOLT_SUBJECT") switch
{
    null or "" or "bolt" => new ScriptedBolt(),
    "manual" => new ManualBolt(),
    "concurrent" => new ConcurrentBolt(),
    "batching" => new GroupingBolt(),
    "spout" => new CountingSpout(),
    "aggregator" => new ScriptedAggregator(),
    "state" => new ScriptedState(),
    "keyed" => new ScriptedKeyed(),
    "window" => new ScriptedWindow(),
    var other => throw new ArgumentException($"POLYBOLT_SUBJECT is \"{other}\", which protocol/conformance.md does not list."),
};
await subject.RunAsync();
