using System.Collections;
using System.Globalization;
using System.Numerics;

namespace Polybolt.Values;

/// <summary>Converts a decoded value to the type that the user asked for, if nothing is lost.</summary>
internal static class Conversion
{
    public static object? To(Type type, object? value)
    {
        if (type == typeof(object) || type == value?.GetType()) return value;
        var plain = Nullable.GetUnderlyingType(type);
        if (value is null) return !type.IsValueType || plain is not null ? null : throw Mismatch(type, value);
        type = plain ?? type;
        if (type.IsInstanceOfType(value)) return value;
        var converted = value switch
        {
            long or ulong or double => ToNumber(type, value),
            BigInteger number => FromWhole(type, number),
            string text when type == typeof(decimal) => ToDecimal(text),
            byte[] bytes when type == typeof(ReadOnlyMemory<byte>) => new ReadOnlyMemory<byte>(bytes),
            List<object?> list => ToList(type, list),
            Dictionary<string, object?> map => ToMap(type, map),
            _ => null,
        };
        return converted ?? throw Mismatch(type, value);
    }

    private static object? ToNumber(Type type, object value)
    {
        if (value is not double real) return FromWhole(type, value is long signed ? signed : (ulong)value);
        if (type == typeof(float)) return (float)real == real || double.IsNaN(real) ? (float)real : null;
        // A float converts if its shortest digits fit, so 0.1 gives 0.1m.
        if (type == typeof(decimal)) return ToDecimal(Decimals.TextOf(value));
        if (!double.IsInteger(real)) return null;
        if (Decimals.DigitsOf(value) is null) return FromWhole(type, new BigInteger(real));
        var text = Decimals.TextOf(value);
        // Parsing a zero with a huge exponent could take any time.
        if (real == 0) return Decimals.Significant(text).Length == 0 ? FromWhole(type, 0) : null;
        return BigInteger.TryParse(text, NumberStyles.Float, CultureInfo.InvariantCulture, out var whole) ? FromWhole(type, whole) : null;
    }

    private static object? FromWhole(Type type, BigInteger number)
    {
        if (type == typeof(BigInteger)) return number;
        if (type == typeof(Int128)) return Exactly<Int128>(number);
        if (type == typeof(UInt128)) return Exactly<UInt128>(number);
        return type.IsEnum ? null : Type.GetTypeCode(type) switch
        {
            TypeCode.SByte => Exactly<sbyte>(number),
            TypeCode.Byte => Exactly<byte>(number),
            TypeCode.Int16 => Exactly<short>(number),
            TypeCode.UInt16 => Exactly<ushort>(number),
            TypeCode.Int32 => Exactly<int>(number),
            TypeCode.UInt32 => Exactly<uint>(number),
            TypeCode.Int64 => Exactly<long>(number),
            TypeCode.UInt64 => Exactly<ulong>(number),
            TypeCode.Single => Exactly<float>(number),
            TypeCode.Double => Exactly<double>(number),
            TypeCode.Decimal => Exactly<decimal>(number),
            _ => null,
        };
    }

    private static object? Exactly<T>(BigInteger number) where T : INumberBase<T>
    {
        var result = T.CreateSaturating(number);
        return T.IsFinite(result) && BigInteger.CreateChecked(result) == number ? result : null;
    }

    private static decimal? ToDecimal(string text)
    {
        if (!decimal.TryParse(text, NumberStyles.Float, CultureInfo.InvariantCulture, out var number)) return null;
        // Parsing rounds in silence, which shows as a change in the digits.
        return Decimals.Significant(number.ToString(CultureInfo.InvariantCulture)) == Decimals.Significant(text) ? number : null;
    }

    private static object? ToList(Type type, List<object?> list)
    {
        if (type.IsSZArray && type != typeof(byte[]))
        {
            var array = Array.CreateInstanceFromArrayType(type, list.Count);
            for (var i = 0; i < list.Count; i++) array.SetValue(To(type.GetElementType()!, list[i]), i);
            return array;
        }
        if (type.GenericTypeArguments is not [var itemType] || Create(type, typeof(List<>)) is not IList result) return null;
        foreach (var item in list) result.Add(To(itemType, item));
        return result;
    }

    private static IDictionary? ToMap(Type type, Dictionary<string, object?> map)
    {
        if (type.GenericTypeArguments is not [var keyType, var valueType] || keyType != typeof(string)) return null;
        if (Create(type, typeof(Dictionary<,>)) is not IDictionary result) return null;
        foreach (var (key, value) in map) result.Add(key, To(valueType, value));
        return result;
    }

    private static object? Create(Type wanted, Type collection)
    {
        var type = collection.MakeGenericType(wanted.GenericTypeArguments);
        return wanted.IsAssignableFrom(type) ? Activator.CreateInstance(type) : null;
    }

    private static ValueException Mismatch(Type type, object? value)
    {
        var found = value switch
        {
            null => "nil",
            bool => "a bool",
            long or ulong or BigInteger => FormattableString.Invariant($"the integer {value}"),
            double => $"the float {Decimals.TextOf(value)}",
            string => "text",
            byte[] => "bytes",
            IDictionary => "a map",
            _ => "a list",
        };
        return new($"{found} cannot be read exactly as {type}");
    }
}
