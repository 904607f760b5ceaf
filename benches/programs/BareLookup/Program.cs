// The table calls of examples/breaches in a plain loop, with no Kafka, host or SQL: BareLookup TABLE_URL EVENTS WORKERS
using System.Text.Json;

var register = new Register(new Table(new Uri(args[0]), "breaches", accountKey: "a2V5"));
var options = new ParallelOptions { MaxDegreeOfParallelism = int.Parse(args[2]) };
await Parallel.ForEachAsync(File.ReadLines(args[1]).Index(), options, async (line, _) =>
{
    var fields = JsonSerializer.Deserialize<Dictionary<string, string>>(line.Item)!;
    await register.RecordAsync([Sighting.Parse(fields["address"], fields["leak"], $"0@{line.Index}")]);
});
// It is measured from outside, and killed then.
await Task.Delay(Timeout.Infinite);
