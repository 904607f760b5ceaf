global using Map = System.Collections.Generic.Dictionary<string, object?>;
using System.Collections;
using System.Globalization;
using System.Runtime.CompilerServices;

namespace Polybolt.Tests;

/// <summary>Assertions. They share no code with the adapter.</summary>
internal static class Check
{
    public static void That(bool condition, [CallerArgumentExpression(nameof(condition))] string text = "")
    {
        if (!condition) throw new InvalidOperationException($"Not true: {text}");
    }

    /// <summary>Compares deeply. Integers of any width are alike, and differ from floats.</summary>
    public static void Equal(object? expected, object? actual)
    {
        var (wanted, found) = (Show(expected), Show(actual));
        if (wanted != found) throw new InvalidOperationException($"Expected {Cut(wanted)}\nbut found {Cut(found)}");
    }

    public static void Items<T>(IEnumerable<T> actual, params T[] expected) => Equal(expected, actual);

    public static void Contains(string part, string? text)
    {
        if (text?.Contains(part) != true) throw new InvalidOperationException($"Expected \"{part}\" in: {Cut(text ?? "null")}");
    }

    public static void Throws<T>(string part, Action action) where T : Exception =>
        ThrowsAsync<T>(part, () => Task.Run(action)).GetAwaiter().GetResult();

    public static async Task ThrowsAsync<T>(string part, Func<Task> action) where T : Exception
    {
        try
        {
            await action();
        }
        catch (T error)
        {
            Contains(part, error.Message);
            return;
        }
        throw new InvalidOperationException($"Expected a {typeof(T).Name} that says \"{part}\"");
    }

    private static string Cut(string text) => text.Length > 2000 ? text[..2000] : text;

    private static string Show(object? value) => value switch
    {
        null => "nil",
        string text => $"\"{text}\"",
        double real => real.ToString("R", CultureInfo.InvariantCulture) + "f",
        byte[] bytes => $"x{Convert.ToHexString(bytes)}",
        IDictionary map => $"{{{string.Join(", ", map.Keys.Cast<object>().Select(key => $"{Show(key)}: {Show(map[key])}"))}}}",
        IEnumerable items => $"[{string.Join(", ", items.Cast<object?>().Select(Show))}]",
        _ => Convert.ToString(value, CultureInfo.InvariantCulture)!,
    };
}
