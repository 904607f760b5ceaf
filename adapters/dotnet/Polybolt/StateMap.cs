using System.Collections;
using System.Diagnostics.CodeAnalysis;
using Polybolt.Values;

namespace Polybolt;

/// <summary>
/// A key's map, which stays in the host. Setting and removing wait for nothing; reading asks the host.
/// Entries are copies, so set one again after changing it.
/// </summary>
/// <typeparam name="TKey">The type of an entry's key. Keys are compared as values, so 1 equals 1.0.</typeparam>
/// <typeparam name="T">The type of an entry's value.</typeparam>
public sealed class StateMap<TKey, T> : IReadOnlyDictionary<TKey, T>
{
    private readonly KeyState _state;
    private readonly string _name;

    internal StateMap(KeyState state, string name) => (_state, _name) = (state, name);

    /// <summary>How many entries it has.</summary>
    public int Count => _state.Rows.Count(_name);

    /// <inheritdoc/>
    public IEnumerable<TKey> Keys => this.Select(entry => entry.Key);

    /// <inheritdoc/>
    public IEnumerable<T> Values => this.Select(entry => entry.Value);

    /// <summary>Reads an entry, or sets it to what the value is now.</summary>
    /// <exception cref="KeyNotFoundException">There is no entry to read.</exception>
    /// <exception cref="ValueException">The key or the value cannot be stored exactly.</exception>
    public T this[TKey key]
    {
        get => TryGetValue(key, out var value) ? value : throw new KeyNotFoundException($"The map \"{_name}\" has no such key.");
        set => _state.Rows.Put(_name, key, value);
    }

    /// <inheritdoc/>
    public bool ContainsKey(TKey key) => _state.Rows.Get(_name, key) is not null;

    /// <inheritdoc/>
    public bool TryGetValue(TKey key, [MaybeNullWhen(false)] out T value)
    {
        var found = _state.Rows.Get(_name, key);
        value = found is { } stored ? StateCodec<T>.Read(stored, _name) : default;
        return found is not null;
    }

    /// <summary>Removes an entry, if there is one.</summary>
    public void Remove(TKey key) => _state.Rows.Remove(_name, key);

    /// <summary>Removes every entry.</summary>
    public void Clear() => _state.Rows.Drop(_name);

    /// <summary>The entries, in a fixed order in which whole numbers from 0 up are rising. The loop may remove them.</summary>
    public IEnumerator<KeyValuePair<TKey, T>> GetEnumerator()
    {
        foreach (var (_, key, value) in _state.Rows.Entries(_name, _state))
        {
            yield return new(StateCodec<TKey>.Read(key, _name), StateCodec<T>.Read(value, _name));
        }
    }

    IEnumerator IEnumerable.GetEnumerator() => GetEnumerator();
}
