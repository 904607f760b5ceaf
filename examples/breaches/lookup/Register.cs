using Polybolt;

/// <summary>An address's row in the table. <c>ETag</c> is the version that was read, or null for a row to insert.</summary>
sealed record Entry(string Domain, string Address, string FirstEvent, IReadOnlyList<string> Leaks, string? ETag);

/// <summary>Adds leaks to the table. Doing so twice changes nothing, and any number of processes may do so at once.</summary>
sealed class Register(Table table)
{
    private const int MostTries = 5;

    /// <summary>Records up to 100 sightings in one domain, and gives the entry of each address as it now stands.</summary>
    public async Task<Dictionary<string, Entry>> RecordAsync(IReadOnlyList<Sighting> sightings, Action? onConflict = null)
    {
        var byAddress = sightings.GroupBy(sighting => sighting.Address).ToList();
        for (var tries = 0; tries < MostTries; tries++)
        {
            // One read each: Azure answers a query for several row keys by scanning the whole partition.
            var stored = await Task.WhenAll(byAddress.Select(seen => table.ReadAsync(seen.First().Domain, seen.Key)));
            var entries = stored.Zip(byAddress, Merge).ToList();
            var changed = entries.Where((entry, i) => entry.Leaks.Count != stored[i]?.Leaks.Count).ToList();
            if (changed.Count == 0 || await table.TryWriteAsync(changed)) return entries.ToDictionary(entry => entry.Address);
            onConflict?.Invoke();
        }
        throw new RetryException(TimeSpan.FromMilliseconds(Random.Shared.Next(500)), "other tasks keep changing these addresses");
    }

    private static Entry Merge(Entry? stored, IEnumerable<Sighting> sightings)
    {
        var first = sightings.First();
        var entry = stored ?? new Entry(first.Domain, first.Address, first.Event, [], ETag: null);
        return entry with { Leaks = [.. entry.Leaks.Union(sightings.Select(sighting => sighting.Leak))] };
    }
}
