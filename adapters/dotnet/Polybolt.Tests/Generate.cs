using System.Text;

namespace Polybolt.Tests;

/// <summary>Seeded values that crowd the edges of each encoding.</summary>
internal static class Generate
{
    private static readonly int[] Lengths = [0, 1, 2, 10, 11, 15, 16, 31, 32, 85, 86, 255, 256];
    private static readonly string[] Keys = ["$bytes", "$float", "$map", "", "a", "é"];
    private static readonly int[] Letters = ['a', '"', '\\', '\n', 0, 0x7f, 0xe9, 0x2028, 0xfffd, 0xffff, 0x1f600, 0x10ffff];
    private static readonly double[] Floats =
        [0.0, -0.0, 1.0, 1e15, 1e16, 1e300, double.NaN, double.PositiveInfinity, double.NegativeInfinity, double.Epsilon];

    public static IEnumerable<object?> Values(int seed, int count)
    {
        var random = new Random(seed);
        return Enumerable.Range(0, count).Select(_ => Value(random, depth: 3));
    }

    private static object? Value(Random random, int depth) => random.Next(depth > 0 ? 10 : 8) switch
    {
        0 => null,
        1 => random.Next(2) == 0,
        2 => unchecked((random.Next(2) == 0 ? 1 : -1) * ((1L << random.Next(64)) + random.Next(-1, 2))),
        3 => ulong.MaxValue - (ulong)random.NextInt64(),
        4 => Pick(random, Floats),
        5 => BitConverter.Int64BitsToDouble(random.NextInt64(long.MinValue, long.MaxValue)),
        6 => Text(random, Letters[..random.Next(1, Letters.Length + 1)]),
        7 => random.GetItems<byte>([0, 0xbe, 0xc1, 0xff], Pick(random, Lengths)),
        8 => Enumerable.Range(0, random.Next(18)).Select(_ => Value(random, depth - 1)).ToList(),
        _ => random.GetItems(Keys, random.Next(4)).Distinct().ToDictionary(key => key, _ => Value(random, depth - 1)),
    };

    private static string Text(Random random, int[] letters) =>
        string.Concat(random.GetItems(letters, Pick(random, Lengths)).Select(letter => new Rune(letter)));

    private static T Pick<T>(Random random, T[] items) => items[random.Next(items.Length)];
}
