using Polybolt;

await new Totals().RunAsync();

/// <summary>Keeps each key's count and sum in SQLite, in one transaction with the shard's txid and journal id, and passes its numbers on.</summary>
sealed class Totals : State
{
    // A task's shards commit one at a time, so they can share a connection.
    private static Sqlite? _database;

    private IReadOnlyList<StreamTuple> _share = [];

    private Sqlite Database => _database ??= new Sqlite(Conf.Get<string>("database"));

    public override void Update(IReadOnlyList<StreamTuple> tuples) => _share = tuples;

    public override void Commit(Batch batch)
    {
        Store(batch);
        foreach (var tuple in _share) Emit(tuple.Get<long>("n"));
    }

    private void Store(Batch batch) => Database.InTransaction(() =>
    {
        if (!IsNew(batch)) return;
        foreach (var tuples in _share.GroupBy(tuple => tuple.Get<string>("key")))
        {
            Database.Run(
                "INSERT INTO totals VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET count = count + ?2, sum = sum + ?3",
                tuples.Key, tuples.LongCount(), tuples.Sum(tuple => tuple.Get<long>("n")));
        }
        Database.Run("REPLACE INTO shards (shard, journal_id, txid) VALUES (?1, ?2, ?3)", (long)Shard, batch.JournalId, batch.Txid);
    });

    private bool IsNew(Batch batch) => Database.Run("SELECT journal_id, txid FROM shards WHERE shard = ?1", (long)Shard) switch
    {
        [string journal, long txid] => batch.IsNew(journal, txid),
        _ => batch.IsNew(null, null),
    };
}
