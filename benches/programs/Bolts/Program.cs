// Bolts on polybolt's C# adapter: `dotnet Bolts.dll Relay`.
using Polybolt;

Component bolt = args[0] switch
{
    "Relay" => new Relay(),
    "Filter" => new Filter(),
    "Split" => new Split(),
    "Count" => new Count(),
    "Top" => new Top(),
    "Wait" => new Wait(),
    "Latency" => new Latency(),
    "Sellers" => new Sellers(),
    "WinningBid" => new WinningBid(),
    var name => throw new ArgumentException($"no bolt is named {name}"),
};
await bolt.RunAsync();

abstract class Tallying : Bolt
{
    protected Tally Tally { get; } = new();

    public override void Close() => Tally.Mark();
}

sealed class Relay : Tallying
{
    public override void Process(StreamTuple tuple) => Emit(Tally.Relay(tuple.Get<string>("value")));
}

/// <summary>The host has parsed the record, filtered it and picked these fields.</summary>
sealed class Filter : Tallying
{
    public override void Process(StreamTuple tuple)
    {
        var (user, amount) = (tuple.Get<long>("user"), tuple.Get<long>("amount"));
        Tally.Purchase(user, amount);
        Emit(user, amount);
    }
}

sealed class Split : Bolt
{
    public override void Process(StreamTuple tuple)
    {
        foreach (var word in tuple.Get<string>("value").Split(' ')) Emit(word);
    }
}

sealed class Count : Tallying
{
    public override void Process(StreamTuple tuple) => Tally.Word(tuple.Get<string>("word"));
}

/// <summary>The end of the three-language word count.</summary>
sealed class Top : Tallying
{
    readonly Dictionary<string, long> latest = [];

    public override void Process(StreamTuple tuple)
    {
        var (word, seen) = (tuple.Get<string>("word"), tuple.Get<long>("count"));
        latest[word] = seen;
        Tally.Counted(word, seen);
    }

    public override void Close()
    {
        base.Close();
        Console.WriteLine(string.Join(' ', latest.OrderByDescending(entry => entry.Value).Take(10)));
    }
}

/// <summary>Waits as for a remote call, with many tuples at once.</summary>
sealed class Wait : AsyncBolt
{
    readonly Tally tally = new();
    readonly Lock gate = new();
    int milliseconds;

    public override void Prepare() => milliseconds = Conf.Get<int>("wait_ms");

    public override async Task ProcessAsync(StreamTuple tuple, CancellationToken cancellationToken)
    {
        await Task.Delay(milliseconds, cancellationToken);
        var value = tuple.Get<string>("value");
        lock (gate) tally.Relay(value);
        Emit(value);
    }

    public override void Close() => tally.Mark();
}

/// <summary>Notes when each record was due and when it arrived.</summary>
sealed class Latency : Bolt
{
    const int StampDigits = 19;
    const int DelaysPerWrite = 500;

    readonly StreamWriter file = Tally.OwnFile("delays");
    long seen;

    public override void Process(StreamTuple tuple)
    {
        var value = tuple.Get<string>("value");
        file.WriteLine($"{value.AsSpan(0, StampDigits)} {Tally.Nanoseconds}");
        if (++seen % DelaysPerWrite == 0) file.Flush();
        Emit(value);
    }
}
