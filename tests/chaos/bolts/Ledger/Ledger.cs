using Polybolt;

await new Ledger().RunAsync();

/// <summary>Keeps each key's count and sum, and lists of its numbers that are due at a time. Timers emit them.</summary>
sealed class Ledger : KeyedBolt<long[]>
{
    public override void Process(StreamTuple tuple, KeyState<long[]> state)
    {
        var number = tuple.Get<long>("n");
        if (!state.HasValue) state.SetTimer("total", Conf.Get<long>("end"));
        var totals = state.Value ?? [0, 0];
        state.Value = [totals[0] + 1, totals[1] + number];
        if (tuple["due"] is not long due) return;
        state.List<long>($"{due}").Add(number);
        state.SetTimer($"{due}", due);
    }

    public override void OnTimer(string name, KeyState<long[]> state)
    {
        if (name == "total")
        {
            Emit(state.Key[0], name, state.Value![0], state.Value[1]);
            return;
        }
        var numbers = state.List<long>(name).ToList();
        Emit(state.Key[0], name, numbers.Count, numbers.Sum());
        state.List<long>(name).Clear();
    }
}
