using Polybolt;

await new Split().RunAsync();

internal sealed class Split : Bolt
{
    private bool _hasFailed;

    public override void Process(StreamTuple tuple)
    {
        var sentence = tuple.Get<string>("sentence");
        if (sentence == "fails once" && !_hasFailed)
        {
            _hasFailed = true;
            throw new InvalidOperationException("not this time");
        }

        foreach (var word in sentence.Split(' ', StringSplitOptions.RemoveEmptyEntries))
        {
            Emit(word);
        }
    }
}
