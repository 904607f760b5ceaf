using System.Numerics;
using Polybolt.Testing;

namespace Polybolt.Tests;

internal static class TupleTests
{
    public static async Task NumbersConvertWhenNothingIsLost()
    {
        Check.Equal(255, (await Of(255)).Get<byte>(0));
        Check.Equal(3, (await Of(3.0)).Get<int>(0));
        Check.Equal(9007199254740992.0, (await Of(1L << 53)).Get<double>(0));
        Check.Equal(ulong.MaxValue, (await Of(ulong.MaxValue)).Get<BigInteger>(0));
        Check.Equal(0.5f, (await Of(0.5)).Get<float>(0));
        Check.Equal(0.1m, (await Of(0.1)).Get<decimal>(0));
        Check.Equal(-12.50m, (await Of("-12.50")).Get<decimal>(0));
        Check.Equal(7, (await Of(7)).Get<int?>(0));
    }

    public static async Task NothingIsRoundedOrTruncated()
    {
        await Refuses<int>(1L << 31);
        await Refuses<uint>(-1);
        await Refuses<long>(ulong.MaxValue);
        await Refuses<long>(1.5);
        await Refuses<long>(9223372036854775808.0);
        await Refuses<long>(double.NaN);
        await Refuses<double>((1L << 53) + 1);
        await Refuses<double>(long.MaxValue);
        await Refuses<float>(0.1);
        await Refuses<decimal>(1e-40);
        await Refuses<decimal>(1e300);
        await Refuses<decimal>(double.NaN);
        await Refuses<decimal>("0.12345678901234567890123456789012");
        await Refuses<int[]>(new[] { 1.0, 1.5 });
    }

    public static async Task KindsAreNotMixedUp()
    {
        await Refuses<string>(1);
        await Refuses<string>("a"u8.ToArray());
        await Refuses<byte[]>("a");
        await Refuses<int>("1");
        await Refuses<int>(true);
        await Refuses<int>(null);
    }

    public static async Task NilIsNullWhereTheTypeAllowsIt()
    {
        var tuple = await Of(null);
        Check.That(tuple.Get<string?>("value") is null && tuple.Get<long?>("value") is null && tuple["value"] is null);
    }

    public static async Task ListsAndMapsTakeTheTypeAskedFor()
    {
        var tuple = await Of(new Map { ["a"] = new[] { 1, 2 } });
        Check.Equal(2, tuple.Get<Dictionary<string, int[]>>(0)["a"][1]);
        Check.Equal(1.0, tuple.Get<IReadOnlyDictionary<string, IReadOnlyList<double>>>(0)["a"][0]);
        Check.Equal("""[{"a":[1,2]}]""", tuple.ToString());
    }

    public static async Task AMissingFieldIsNamedWithThoseThatExist()
    {
        var tuple = await Of(1);
        Check.Throws<KeyNotFoundException>("no field \"valeu\"; its fields are [value]", () => tuple.Get<int>("valeu"));
        Check.Throws<ArgumentOutOfRangeException>("index", () => tuple.Get<int>(1));
    }

    public static async Task ConfigConvertsLikeATupleAndNamesItsKey()
    {
        var bolt = new Lambda((_, _) => { });
        await BoltHarness.StartAsync(bolt, new() { Conf = { ["top"] = 2.5, ["unset"] = null } });
        Check.Equal(2.5, bolt.Conf.Get<double>("top"));
        Check.Equal((4, 5), (bolt.Conf.Get("unset", 4), bolt.Conf.Get("absent", 5)));
        Check.Throws<ValueException>("\"top\"", () => bolt.Conf.Get("top", 10));
        Check.Throws<KeyNotFoundException>("\"absent\"", () => bolt.Conf.Get<int>("absent"));
    }

    private static async Task Refuses<T>(object? value)
    {
        var tuple = await Of(value);
        Check.Throws<ValueException>("the field \"value\"", () => tuple.Get<T>("value"));
    }

    internal static async Task<StreamTuple> Of(object? value)
    {
        StreamTuple? seen = null;
        var harness = await BoltHarness.StartAsync(new Lambda((_, tuple) => seen = tuple));
        await harness.FeedAsync(value);
        return seen!;
    }
}
