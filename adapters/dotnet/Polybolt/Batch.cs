namespace Polybolt;

/// <summary>One batch of an <c>exactly_once</c> topology. A replay differs only in its <see cref="Attempt"/>.</summary>
public sealed record Batch
{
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
}
