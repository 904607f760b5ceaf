using System.Numerics;
using System.Text.Json.Serialization;
using Polybolt.Testing;
using Polybolt.Values;

namespace Polybolt.Tests;

/// <summary>Whatever type a state has, it comes back as it was, or is refused.</summary>
internal static class StateTypeTests
{
    public static void ValuesAndCollectionsComeBack()
    {
        Same(long.MinValue);
        Same(ulong.MaxValue);
        Same<int?>(3);
        Same(19.90m);
        Same(decimal.MinValue);
        Same(0.0000000000000000000000000001m);
        Same(double.NaN);
        Same(BigInteger.Pow(2, 70));
        Same('x');
        Same(new byte[] { 0, 255 });
        Same(new List<decimal?> { 1.10m, null });
        Same<IReadOnlyDictionary<string, long[]>>(new Dictionary<string, long[]> { ["a"] = [1] });
        Same(new Dictionary<int, string> { [1] = "a" });
        Same(new Dictionary<string, Guid> { ["$bytes"] = Guid.Empty });
        Same(new HashSet<string> { "a", "b" });
        Same(new Queue<double>([1, double.PositiveInfinity, 0.1]));
        Same((Count: 2L, Total: 19.90m));
        Same<(int, string)?>((1, "a"));
        Same(new List<KeyValuePair<string, int>> { new("a", 1) });
        Same(DayOfWeek.Friday);
    }

    public static void ARecordIsStoredAsAMapThatOthersCanRead()
    {
        var order = new Order("ann", 19.90m, DayOfWeek.Friday, new DateTimeOffset(2026, 1, 1, 0, 0, 0, TimeSpan.FromHours(2)));
        Check.Equal("""{"User":"ann","Price":19.90,"Day":"Friday","At":"2026-01-01T00:00:00+02:00"}""", Store(order).ToString());
        Same(order);
        Same(new Point(1, 2));
        Same<Point?>(new Point(1, 2));
    }

    public static void APlainClassKeepsWhatIsPrivateOrReadOnly()
    {
        var tally = new Tally(7, step: 2) { Skipped = 1, Anything = new List<object?> { 1, new byte[] { 2 }, 3.0 } };
        tally.Add(5);
        var back = RoundTrip(tally);
        back.Add(6);
        Check.Equal((4, 11, 7, 0), (back.Count, back.Sum(), back.Start, back.Skipped));
        Check.Items(back.Items, 0, 5, 6);
        Check.Equal(tally.Anything, back.Anything);
        Check.Equal(0, RoundTrip(new Tally(0, step: 1)).Count);
        Check.Equal(6, RoundTrip(new Doubled(3)).Twice);
    }

    public static void AMemberThatWasAddedLaterHasItsInitialValue()
    {
        var grown = StateCodec<Grown>.Read(Store(new Point(1, 2)));
        Check.Equal((1, 5, 0), (grown.X, grown.Z, grown.Tags.Count));
    }

    public static void ADerivedClassIsKeptOnlyIfItIsListed()
    {
        Same<Shape>(new Circle(2));
        Check.Throws<ValueException>("JsonDerivedType", () => Store<Base>(new Derived(1)));
    }

    public static async Task ATypeThatWouldLoseDataIsRefusedAtTheStart()
    {
        await RefusedAsync<Stack<int>>("Stack");
        await RefusedAsync<List<(int, PriorityQueue<int, int>)>>("PriorityQueue");

        static Task RefusedAsync<T>(string name) =>
            Check.ThrowsAsync<FatalException>(name, () => KeyedHarness.StartAsync(new KeyedLambda<T>((_, _, _) => { })));
    }

    public static void AValueOfAnotherTypeIsAnErrorThatNamesItsPlace()
    {
        Check.Throws<ValueException>("Cannot read the state's value: text", () => StateCodec<long>.Read(Store("a")));
        Check.Throws<ValueException>("Cannot read an entry of \"log\"", () => StateCodec<Order>.Read(Store(1), "log"));
        Check.Throws<ValueException>("Cannot store the state's value", () => Store<object>(new Point(1, 2)));
    }

    private static Packed Store<T>(T value)
    {
        var buffer = new ByteBuffer();
        StateCodec<T>.Check();
        StateCodec<T>.Write(buffer, value, decimals: true);
        return buffer.AsPacked();
    }

    private static T RoundTrip<T>(T value) => StateCodec<T>.Read(Store(value));

    private static void Same<T>(T value) => Check.Equal(value, RoundTrip(value));

    private sealed record Order(string User, decimal Price, DayOfWeek Day, DateTimeOffset At);

    private readonly record struct Point(int X, int Y);

    private sealed record Grown(int X, int Z = 5)
    {
        public List<string> Tags { get; } = [];
    }

    [JsonDerivedType(typeof(Circle), "circle")]
    private abstract record Shape;

    private sealed record Circle(int Radius) : Shape;

    private record Base;

    private sealed record Derived(int Extra) : Base;

    private sealed class Doubled(int half)
    {
        public int Twice { get; } = 2 * half;
    }

    private sealed class Tally(long start, long step)
    {
        private long _sum;

        public long Start { get; } = start;

        public long Count { get; private set; }

        public List<long> Items { get; } = [0];

        public long Mean => _sum / Count;

        public object? Anything { get; set; }

        [JsonIgnore]
        public long Skipped { get; set; }

        public long Sum() => _sum;

        public void Add(long item)
        {
            (Count, _sum) = (Count + step, _sum + item);
            Items.Add(item);
        }
    }
}
