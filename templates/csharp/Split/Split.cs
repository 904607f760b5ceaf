using Polybolt;

/// <summary>Emits each word of a sentence. Returning acks the tuple, and throwing fails it.</summary>
public sealed class Split : Bolt
{
    public override void Process(StreamTuple tuple)
    {
        var words = tuple.Get<string>("value").Split(' ', StringSplitOptions.RemoveEmptyEntries);
        foreach (var word in words) Emit(word.ToLowerInvariant());
    }
}
