using Polybolt;

await new Lookup().RunAsync();

/// <summary>Records each event's leak under its address, and emits the addresses that are new.</summary>
public sealed class Lookup : BatchingBolt
{
    private Register _register = null!;
    private uint _lanes;

    public override async Task PrepareAsync()
    {
        var table = new Table(new Uri(Conf.Get<string>("table_url")), Conf.Get<string>("account"), Conf.Get<string>("account_key"));
        await table.CreateAsync();
        (_register, _lanes) = (new Register(table), Conf.Get<uint>("lanes"));
    }

    // One transaction takes one domain. A group's batches run one at a time, so lanes keep a large domain from being the limit.
    public override object GroupKey(StreamTuple tuple)
    {
        var sighting = Read(tuple);
        return (sighting.Domain, (uint)sighting.Address.GetHashCode() % _lanes);
    }

    public override async Task ProcessBatchAsync(
        object? key, IReadOnlyList<StreamTuple> tuples, CancellationToken cancellationToken)
    {
        var sightings = tuples.Select(Read).ToList();
        var entries = await _register.RecordAsync(sightings, onConflict: () => Log.Debug("another task wrote first"));
        foreach (var (tuple, sighting) in tuples.Zip(sightings))
        {
            // Not "if it was just inserted": a replay after a failed SQL write finds the address stored, and must emit it again.
            var entry = entries[sighting.Address];
            if (entry.FirstEvent == sighting.Event) With(anchors: [tuple]).Emit(entry.Address, entry.Domain, entry.Leaks[0]);
        }
    }

    private static Sighting Read(StreamTuple tuple) =>
        Sighting.Parse(tuple["address"] as string, tuple["leak"] as string, $"{tuple["partition"]}@{tuple["offset"]}");
}
