using System.Collections;

namespace Polybolt.Values;

/// <summary>Compares bytes, lists and maps by their contents, and anything else by its own equality.</summary>
internal static class ValueComparer
{
    /// <summary>With <paramref name="exactly"/>, two decimals that share a double are told apart.</summary>
    public static bool Same(object? left, object? right, bool exactly = false) => (left, right) switch
    {
        (byte[] a, byte[] b) => a.AsSpan().SequenceEqual(b),
        (byte[], _) or (_, byte[]) => false,
        (IDictionary a, IDictionary b) =>
            a.Count == b.Count && a.Keys.Cast<object>().All(key => b.Contains(key) && Same(a[key], b[key], exactly)),
        (IList a, IList b) => a.Count == b.Count && Enumerable.Range(0, a.Count).All(i => Same(a[i], b[i], exactly)),
        (double, double) when exactly =>
            left.Equals(right) && Decimals.Significant(Decimals.TextOf(left)) == Decimals.Significant(Decimals.TextOf(right)),
        _ => Equals(left, right),
    };

    public static int Hash(object? value)
    {
        var hash = new HashCode();
        switch (value)
        {
            case byte[] bytes:
                hash.AddBytes(bytes);
                break;
            case IDictionary map:
                // Added up, because the order of the entries does not count.
                hash.Add(map.Keys.Cast<object>().Aggregate(0, (sum, key) => sum + HashCode.Combine(key, Hash(map[key]))));
                break;
            case IList list:
                foreach (var item in list) hash.Add(Hash(item));
                break;
            default:
                hash.Add(value);
                break;
        }
        return hash.ToHashCode();
    }
}
