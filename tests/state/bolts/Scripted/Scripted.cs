using Polybolt;

if (args[0] == "keyed") await new Scripted().RunAsync();
else await new Sum().RunAsync();

/// <summary>Does as each tuple says, like its namesake in scripted.py.</summary>
internal sealed class Scripted : KeyedBolt<List<object>>
{
    public override void Process(StreamTuple tuple, KeyState<List<object>> state)
    {
        var (order, n) = (tuple.Get<string>("do"), tuple.Get<long>("n"));
        var (all, last) = (state.List<long>("all"), state.Map<long, long>("last"));
        if (order == "collect")
        {
            all.Add(n);
            last[n % 3] = n;
            return;
        }
        var value = state.Value ??= [];
        value.Add(n);
        Emit(state.Key[0], "tuple", tuple.Time, value);
        switch (order)
        {
            case "timer" or "poison_timer":
                state.SetTimer(order, n);
                break;
            case "cancel":
                state.CancelTimer("timer");
                break;
            case "clear":
                state.Clear();
                break;
            case "poison":
                all.Add(n);
                throw new InvalidOperationException("poison");
            case "flaky" when IsFirst(order):
                throw new InvalidOperationException("flaky");
            case "crash" when IsFirst(order):
                Environment.Exit(3);
                break;
            case "large":
                value.Add(new string('x', 3_000_000));
                break;
            case "read":
                object[] entries = [all.ToList(), last.Select(entry => new[] { entry.Key, entry.Value }).ToList()];
                Emit(state.Key[0], "read", tuple.Time, entries);
                break;
        }
    }

    public override void OnTimer(string name, KeyState<List<object>> state)
    {
        Emit(state.Key[0], name, state.Time, state.Value);
        if (name == "poison_timer") throw new InvalidOperationException("poison");
    }

    private static bool IsFirst(string name)
    {
        var wasSeen = File.Exists(name);
        File.WriteAllText(name, "");
        return !wasSeen;
    }
}

/// <summary>Adds up each window's numbers.</summary>
internal sealed class Sum : WindowBolt<long>
{
    public override long Init() => 0;

    public override long Add(long accumulator, StreamTuple tuple) => accumulator + tuple.Get<long>("n");

    public override long Merge(long first, long second) => first + second;

    public override void Result(long accumulator, TimeWindow window) => Emit(window.Key[0], window.Start, window.End, accumulator);
}
