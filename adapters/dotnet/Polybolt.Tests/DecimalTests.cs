using System.Numerics;
using System.Runtime.CompilerServices;
using System.Text.Json;
using Polybolt.Testing;
using Polybolt.Values;

namespace Polybolt.Tests;

internal static class DecimalTests
{
    private const string Numbers =
        """{"a":[90071992547409.93,1.234567890123456789,9007199254740993.0],"b":19.90,"c":18446744073709551616,"d":1e400,"e":0.1}""";

    public static async Task AJsonElementIsEmittedWithItsDigits()
    {
        using var json = JsonDocument.Parse(Numbers);
        Check.Contains($"[{Numbers}]", (await Through(0, _ => json.RootElement)).ToString());
    }

    public static async Task TheDigitsFollowAValueIntoOtherContainers()
    {
        var emitted = await Through(new Map { ["price"] = 19.90m }, tuple => new List<object?> { tuple.Get<Map>(0)["price"], 19.9 });
        Check.Contains("[[19.90,19.9]]", emitted.ToString());
    }

    public static async Task ADecimalIsADoubleUnlessItsDigitsAreAskedFor()
    {
        var tuple = await Of(90071992547409.93m);
        Check.Equal(90071992547409.94, tuple.Get<double>(0));
        Check.That(tuple[0] is 90071992547409.94);
        Check.Equal(90071992547409.93m, tuple.Get<decimal>(0));
        Check.Equal(new[] { 19.90m, 0.1m }, (await Of(new List<object> { 19.90m, 0.1 })).Get<decimal[]>(0));
        Check.Equal(9007199254740993, (await Of(9007199254740993.0m)).Get<long>(0));
        Check.Equal(0.5f, (await Of(0.50m)).Get<float>(0));
        Check.Equal(UInt128.MaxValue, (await Of(UInt128.MaxValue)).Get<UInt128>(0));
    }

    public static async Task ADecimalIsNotRoundedToAnExactType()
    {
        var almostOne = await Of(1.00000000000000000001m);
        Check.Throws<ValueException>("1.00000000000000000001", () => almostOne.Get<long>(0));
        using var json = JsonDocument.Parse("0.12345678901234567890123456789012");
        var tooLong = await Of(json.RootElement);
        Check.Throws<ValueException>("cannot be read exactly", () => tooLong.Get<decimal>(0));
    }

    public static void EmitsAreEqualOnlyIfTheirNumbersAre()
    {
        Check.That(new Emitted(19.90m) == new Emitted(19.9));
        Check.That(new Emitted(90071992547409.93m) != new Emitted(90071992547409.94m));
    }

    public static void ANumberHasALimit() =>
        Check.Throws<ValueException>("4096 characters", () => ValueEncoder.Pack(BigInteger.Pow(10, 4096)));

    public static void AHostThatOffersNoDecimalsIsSentNone()
    {
        using var json = JsonDocument.Parse("[19.90, 1e400]");
        Check.Equal("[19.9]", Plainly(json.RootElement[0]));
        foreach (var value in new object[] { 19.90m, BigInteger.Pow(2, 64), json.RootElement[1] })
        {
            Check.Throws<ValueException>("this host carries no decimals", () => Plainly(value));
        }
    }

    public static void TheDigitsGoWithTheirDouble()
    {
        var digits = DigitsOfADroppedDouble();
        GC.Collect();
        Check.That(!digits.IsAlive);
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static WeakReference DigitsOfADroppedDouble() => new(Decimals.DigitsOf(Decimals.Read("1.50"u8)) ?? (object)"none");

    private static string Plainly(object value)
    {
        var buffer = new ByteBuffer();
        ValueEncoder.WriteTuple(buffer, [value], fields: null, decimals: false);
        return buffer.AsPacked().ToString();
    }

    private static async Task<Emitted> Through(object? value, Func<StreamTuple, object?> map)
    {
        var harness = await BoltHarness.StartAsync(new Lambda((bolt, tuple) => bolt.Emit(map(tuple))));
        await harness.FeedAsync(value);
        return harness.Emitted.Single();
    }

    private static Task<StreamTuple> Of(object? value) => TupleTests.Of(value);
}
