using System.Numerics;
using System.Runtime.CompilerServices;

namespace Polybolt.Values;

/// <summary>Stores a <typeparamref name="T"/> as a value: as an emit would, if that reads back, or else as its JSON.</summary>
internal static class StateCodec<T>
{
    private static readonly bool IsPlain = ReadsBack(typeof(T));

    /// <summary>Throws if no <typeparamref name="T"/> could be stored.</summary>
    public static void Check()
    {
        if (!IsPlain) StateJson.Check(typeof(T));
    }

    /// <summary>Reads a key's value, or a part of the list or map that is named.</summary>
    [MethodImpl(Hot.Path)]
    public static T Read(Packed stored, string? collection = null)
    {
        try
        {
            return IsPlain ? stored.As<T>() : StateJson.Read<T>(stored);
        }
        catch (ValueException error)
        {
            throw Failure("read", collection, error);
        }
    }

    /// <summary>Writes a key's value, or a part of the list or map that is named.</summary>
    [MethodImpl(Hot.Path)]
    public static void Write(ByteBuffer target, T value, bool decimals, string? collection = null)
    {
        try
        {
            if (typeof(T) == typeof(long)) target.WriteInteger((long)(object)value!);
            else if (IsPlain) ValueEncoder.Write(target, value, decimals);
            else StateJson.Write(target, value);
        }
        catch (ValueException error)
        {
            throw Failure("store", collection, error);
        }
    }

    private static ValueException Failure(string action, string? collection, ValueException error)
    {
        var place = collection is null ? "the state's value" : $"an entry of \"{collection}\"";
        return new ValueException($"Cannot {action} {place}: {error.Message}.", error.InnerException);
    }

    private static bool ReadsBack(Type type)
    {
        type = Nullable.GetUnderlyingType(type) ?? type;
        if (type.IsEnum) return false;
        if (Type.GetTypeCode(type) is TypeCode.Boolean or TypeCode.String or (>= TypeCode.SByte and <= TypeCode.Decimal)) return true;
        if (type.IsSZArray) return ReadsBack(type.GetElementType()!);
        return type.GenericTypeArguments switch
        {
            [] => type == typeof(object) || type == typeof(BigInteger),
            [var item] => ReadsBack(item) && type.IsAssignableFrom(typeof(List<>).MakeGenericType(item)),
            [var key, var item] => key == typeof(string) && ReadsBack(item)
                && type.IsAssignableFrom(typeof(Dictionary<,>).MakeGenericType(key, item)),
            _ => false,
        };
    }
}
