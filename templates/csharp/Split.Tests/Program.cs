// A plain program, so that it needs nothing from NuGet. The harness works in any test framework.
using System.Diagnostics;
using Polybolt.Testing;

var harness = await BoltHarness.StartAsync(new Split());
await harness.FeedAsync("Hello stream");

Trace.Assert(harness.Emitted is [{ Values: ["hello"] }, { Values: ["stream"] }], string.Join('\n', harness.Emitted));
Trace.Assert(harness.Failed is [], string.Join('\n', harness.Failed));
Console.WriteLine("OK");
