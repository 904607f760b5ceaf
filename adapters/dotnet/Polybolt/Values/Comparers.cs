using System.Collections;
using System.Collections.Concurrent;
using System.Reflection;

namespace Polybolt.Values;

/// <summary>A stored collection comes back with the default comparer, so one that has another is refused.</summary>
internal static class Comparers
{
    private static readonly ConcurrentDictionary<Type, (PropertyInfo Property, object? Usual)?> Known = new();

    public static void Check(object collection)
    {
        if (Known.GetOrAdd(collection.GetType(), Describe) is not var (property, usual)) return;
        var comparer = property.GetValue(collection);
        // For equality, though not for order, the ordinal comparer is the default.
        if (Equals(comparer, usual) || (usual is IEqualityComparer && Equals(comparer, StringComparer.Ordinal))) return;
        throw new ValueException($"a {collection.GetType()} would be read back without its comparer");
    }

    /// <summary>Checks every dictionary in a value whose declared type is made of lists and dictionaries.</summary>
    public static void CheckWithin(object? value, Type declared)
    {
        if (value is not IEnumerable items || !MayHaveOne(declared)) return;
        var itemType = declared.GetElementType() ?? declared.GenericTypeArguments[^1];
        if (value is IDictionary map) Check(map);
        if (!MayHaveOne(itemType)) return;
        foreach (var item in (value as IDictionary)?.Values ?? items) CheckWithin(item, itemType);
    }

    public static bool MayHaveOne(Type declared) => declared.GenericTypeArguments switch
    {
        [_, _] => true,
        [var item] => MayHaveOne(item),
        _ => declared.GetElementType() is { } item && MayHaveOne(item),
    };

    private static (PropertyInfo, object?)? Describe(Type type)
    {
        var property = type.GetProperty("Comparer") ?? type.GetProperty("KeyComparer");
        if (property?.PropertyType is not { GenericTypeArguments: [var key] } kind) return null;
        var family = kind.GetGenericTypeDefinition() == typeof(IComparer<>) ? typeof(Comparer<>) : typeof(EqualityComparer<>);
        return (property, family.MakeGenericType(key).GetProperty("Default")!.GetValue(null));
    }
}
