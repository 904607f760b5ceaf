using System.Numerics;
using Polybolt.Values;

namespace Polybolt.Testing;

/// <summary>A key in the form in which the host compares keys. <c>Id</c> is equal for equal keys, and sorts them.</summary>
internal readonly record struct CanonicalKey(string Id, Packed Value)
{
    public static CanonicalKey Of(object? key)
    {
        var value = ValueEncoder.Pack(Canonical(ValueEncoder.Pack(key).As<object?>()));
        return new(Convert.ToHexString(value.Bytes), value);
    }

    public bool Equals(CanonicalKey other) => Id == other.Id;

    public override int GetHashCode() => Id.GetHashCode(StringComparison.Ordinal);

    private static object? Canonical(object? value) => value switch
    {
        double real when double.IsInteger(real) && real >= long.MinValue && real < ulong.MaxValue => new BigInteger(real),
        // A new box has none of a decimal's digits.
        double real => real,
        BigInteger wide => (double)wide,
        List<object?> list => list.ConvertAll(Canonical),
        Dictionary<string, object?> map => new SortedDictionary<string, object?>(
            map.ToDictionary(entry => entry.Key, entry => Canonical(entry.Value)), StringComparer.Ordinal),
        _ => value,
    };
}
