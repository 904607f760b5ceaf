using System.Runtime.CompilerServices;

namespace Polybolt;

/// <summary>One batch of an <c>exactly_once</c> topology. A replay differs only in its <see cref="Attempt"/>.</summary>
public sealed record Batch
{
    private const string BeginAgain = "or begin again with a new topology `name` and empty stores.";

    // A field would count in the record's equality.
    private static readonly ConditionalWeakTable<Batch, object?> Checked = [];

    /// <summary>The batch's number, from 1.</summary>
    public required long Txid { get; init; }

    /// <summary>From 1, and higher at each replay.</summary>
    public int Attempt { get; init; } = 1;

    /// <summary>When the batch was cut, in epoch milliseconds. It never falls. Use it in place of the clock.</summary>
    public long Time { get; init; }

    /// <summary>The event time that every partition has reached, in epoch milliseconds; 0 until there is one.</summary>
    public long Watermark { get; init; }

    /// <summary>Random for each journal. Txids of two journals cannot be compared, so store it beside the txid.</summary>
    public required string JournalId { get; init; }

    /// <summary>The shard whose share this is, from 0. For an aggregator it is always 0.</summary>
    public int Shard { get; init; }

    /// <summary>For a state, the last finished batch that gave this shard tuples; 0 if none has.</summary>
    public long LastWritten { get; init; }

    /// <summary>For a state, whether the journal outlives the run. With <c>--local</c> or file spouts it does not.</summary>
    public bool Durable { get; init; } = true;

    /// <summary>Whether the input has ended for good, and this is the last batch. A signal never ends it so.</summary>
    public bool IsFinal { get; init; }

    internal bool WasChecked => Checked.TryGetValue(this, out _);

    /// <summary>
    /// Whether a state must apply this batch, given what its shard stored with the last one. Both are null for an empty store.
    /// Read them inside the transaction that writes.
    /// </summary>
    /// <exception cref="FatalException">A durable journal shows that the store has lost data, or is another's.</exception>
    public bool IsNew(string? storedJournalId, long? storedTxid)
    {
        Checked.AddOrUpdate(this, null);
        var txid = storedTxid ?? 0;
        if (storedJournalId is null && txid != 0)
        {
            throw new FatalException("IsNew takes the stored journal id with the stored txid, or null for both.");
        }
        if (storedJournalId is not null && storedJournalId != JournalId)
        {
            return !Durable ? true : throw new FatalException(
                $"The store of shard {Shard} belongs to another journal ({storedJournalId}, not {JournalId}). "
                + $"Use this journal's store, {BeginAgain}");
        }
        if (Durable && txid < LastWritten)
        {
            var found = txid == 0 ? "is empty" : $"ends at batch {txid}";
            throw new FatalException(
                $"The store of shard {Shard} has lost data: it {found}, but batch {LastWritten} was written to it. "
                + $"Use the store that has that batch, {BeginAgain}");
        }
        return txid < Txid;
    }
}
