using Polybolt.Values;

namespace Polybolt;

/// <summary>The topology's <c>config</c>, with the component's own on top. Values convert as a tuple's do.</summary>
public sealed class Conf
{
    private readonly PackedMap _values;

    internal Conf(PackedMap values) => _values = values;

    /// <summary>The keys that are set.</summary>
    public IReadOnlyCollection<string> Keys => _values.Keys;

    /// <summary>The value of a key, or null if it is not set.</summary>
    public object? this[string key] => Get<object?>(key, null);

    /// <summary>Reads a key that must be set.</summary>
    /// <exception cref="KeyNotFoundException">It is not set.</exception>
    /// <exception cref="ValueException">Its value is not exactly a <typeparamref name="T"/>.</exception>
    public T Get<T>(string key)
    {
        if (!_values.TryGetValue(key, out var value)) throw new KeyNotFoundException($"The config has no key \"{key}\".");
        try
        {
            return value.As<T>();
        }
        catch (ValueException error)
        {
            throw new ValueException($"Cannot read the config key \"{key}\": {error.Message}.", error.InnerException);
        }
    }

    /// <summary>Reads a key, or gives <paramref name="fallback"/> if it is not set or is nil.</summary>
    /// <exception cref="ValueException">Its value is not exactly a <typeparamref name="T"/>.</exception>
    public T Get<T>(string key, T fallback) => _values.At(key).IsNil ? fallback : Get<T>(key);
}
