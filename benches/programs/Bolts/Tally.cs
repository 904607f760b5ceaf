using System.Diagnostics;
using System.Runtime.InteropServices;

/// <summary>The logic of logic.py: a count and a checksum, which a timer appends to a file.</summary>
sealed class Tally
{
    static readonly TimeSpan MarkEvery = TimeSpan.FromMilliseconds(20);

    readonly StreamWriter file = OwnFile("marks");
    readonly Dictionary<string, long> counts = [];
    (long Count, long Checksum) marked;
    long count;
    long checksum;

    public Tally() => new Thread(KeepMarking) { IsBackground = true }.Start();

    /// <summary>On Linux this is the monotonic clock that the other languages read.</summary>
    public static long Nanoseconds => Stopwatch.GetTimestamp() * (1_000_000_000 / Stopwatch.Frequency);

    public static StreamWriter OwnFile(string suffix)
    {
        var folder = Environment.GetEnvironmentVariable("BENCH_MARKS")
            ?? throw new InvalidOperationException("BENCH_MARKS is not set");
        return File.AppendText(Path.Combine(folder, $"{Environment.ProcessId}.{suffix}"));
    }

    public string Relay(string value)
    {
        Add(value.Length + value[^1]);
        return value;
    }

    public void Purchase(long user, long amount) => Add(user + amount);

    public void Word(string word) =>
        Counted(word, ++CollectionsMarshal.GetValueRefOrAddDefault(counts, word, out _));

    public void Counted(string word, long seen) => Add(seen * word.Length);

    public void Mark()
    {
        lock (file)
        {
            var totals = (Count: Volatile.Read(ref count), Checksum: Volatile.Read(ref checksum));
            if (totals == marked) return;
            marked = totals;
            file.WriteLine($"{Nanoseconds} {totals.Count} {totals.Checksum}");
            file.Flush();
        }
    }

    void Add(long part)
    {
        checksum += part;
        count++;
    }

    void KeepMarking()
    {
        while (true)
        {
            Thread.Sleep(MarkEvery);
            Mark();
        }
    }
}
