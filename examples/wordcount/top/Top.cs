using Polybolt;

await new Top().RunAsync();

/// <summary>Keeps each word's running total, logs the leaders as they change, and emits them at the end.</summary>
sealed class Top : Bolt
{
    private readonly Dictionary<string, long> _counts = [];
    private int _size;
    private string _logged = "";

    public override void Prepare() => _size = Conf.Get("top", 10);

    public override void Process(StreamTuple tuple) => _counts[tuple.Get<string>("word")] = tuple.Get<long>("count");

    public override void Tick()
    {
        var ranking = string.Join(", ", Leaders().Select(leader => $"{leader.Key} {leader.Value}"));
        if (ranking != _logged) Log.Info($"top words: {ranking}");
        _logged = ranking;
    }

    public override void Close()
    {
        foreach (var (word, count) in Leaders()) Emit(word, count);
    }

    private IEnumerable<KeyValuePair<string, long>> Leaders() =>
        _counts.OrderByDescending(entry => entry.Value).ThenBy(entry => entry.Key, StringComparer.Ordinal).Take(_size);
}
