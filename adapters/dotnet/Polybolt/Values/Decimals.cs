using System.Globalization;
using System.Numerics;
using System.Runtime.CompilerServices;
using System.Text;

namespace Polybolt.Values;

/// <summary>Decimals. A bolt gets a boxed double, and the digits are kept here for as long as that box lives.</summary>
internal static class Decimals
{
    public const byte ExtType = 1;
    public const int MaxLength = 4096;
    public const string TooLong = "the number has more than 4096 characters";

    // So many digits always survive a double.
    private const int DoubleDigits = 15;

    private static ConditionalWeakTable<object, byte[]>? _digits;

    /// <summary>A decimal as <c>Get&lt;object?&gt;</c> gives it.</summary>
    public static object Read(ReadOnlySpan<byte> text)
    {
        if (IsInteger(text))
        {
            var number = ReadInteger(text);
            if (number < long.MinValue || number > ulong.MaxValue) return number;
            return number > long.MaxValue ? (ulong)number : (object)(long)number;
        }
        object box = Nearest(text);
        LazyInitializer.EnsureInitialized(ref _digits, static () => []).Add(box, text.ToArray());
        return box;
    }

    public static bool IsInteger(ReadOnlySpan<byte> text) => !text.ContainsAny(".eE"u8);

    public static double Nearest(ReadOnlySpan<byte> text) =>
        double.TryParse(text, NumberStyles.Float, CultureInfo.InvariantCulture, out var real) ? real : throw NoNumber();

    /// <summary>The digits of a boxed double, if it came from <see cref="Read"/>.</summary>
    [MethodImpl(Hot.Inline)]
    public static byte[]? DigitsOf(object box) => _digits is { } table && table.TryGetValue(box, out var text) ? text : null;

    /// <summary>The digits that a boxed double came with, or else its shortest.</summary>
    public static string TextOf(object box) =>
        DigitsOf(box) is { } text ? Encoding.ASCII.GetString(text) : ((double)box).ToString("R", CultureInfo.InvariantCulture);

    /// <summary>A number's digits without its sign, point, exponent and outer zeros.</summary>
    public static string Significant(string text) => string.Concat(text.Split('e', 'E')[0].Where(char.IsAsciiDigit)).Trim('0');

    /// <summary>Whether the double nearest to a JSON number is written back with that number's digits.</summary>
    public static bool Survives(ReadOnlySpan<byte> text, double real)
    {
        var exponent = text.IndexOfAny("eE"u8);
        var mantissa = exponent < 0 ? text : text[..exponent];
        if (mantissa is [.., not (byte)'.', (byte)'0'] && mantissa.Contains((byte)'.')) return false;
        if (exponent < 0 && text.Length <= DoubleDigits + 1) return true;
        Span<byte> shortest = stackalloc byte[32];
        if (!double.IsFinite(real) || !real.TryFormat(shortest, out var length, "R", CultureInfo.InvariantCulture)) return false;
        return text.SequenceEqual(shortest[..length])
            || Significant(Encoding.ASCII.GetString(text)) == Significant(Encoding.ASCII.GetString(shortest[..length]));
    }

    private static BigInteger ReadInteger(ReadOnlySpan<byte> text) =>
        BigInteger.TryParse(Encoding.ASCII.GetString(text), NumberStyles.AllowLeadingSign, CultureInfo.InvariantCulture, out var number)
            ? number
            : throw NoNumber();

    private static ValueException NoNumber() => new("a decimal holds no number");
}
