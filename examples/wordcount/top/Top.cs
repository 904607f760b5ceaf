using Polybolt;
using Counts = System.Collections.Generic.Dictionary<string, long>;

await new Top().RunAsync();

/// <summary>Keeps the words with the highest totals, logs them as they change, and emits them at the end.</summary>
sealed class Top : KeyedBolt<Counts>
{
    private int _size;

    public override void Prepare() => _size = Conf.Get("top", 10);

    public override void Process(StreamTuple tuple, KeyState<Counts> state)
    {
        var word = tuple.Get<string>("word");
        var leaders = state.Value ??= [];
        leaders[word] = tuple.Get<long>("count");
        // Each tuple has a whole total, so a word that is dropped can come back.
        if (leaders.Count > _size) leaders.Remove(Ranked(leaders).Last().Key);
        if (!leaders.ContainsKey(word)) return;
        state.SetTimer("log", 0, TimerClock.Batch);
        // Event time gets there only when the input ends for good.
        state.SetTimer("end", DateTimeOffset.MaxValue);
    }

    public override void OnTimer(string name, KeyState<Counts> state)
    {
        var ranking = Ranked(state.Value!);
        if (name == "log") Log.Info($"top words: {string.Join(", ", ranking.Select(leader => $"{leader.Key} {leader.Value}"))}");
        else foreach (var (word, count) in ranking) Emit(word, count);
    }

    private static IEnumerable<KeyValuePair<string, long>> Ranked(Counts leaders) =>
        leaders.OrderByDescending(entry => entry.Value).ThenBy(entry => entry.Key, StringComparer.Ordinal);
}
