using System.Collections;
using Polybolt.Values;

namespace Polybolt;

/// <summary>
/// A key's list, which stays in the host. Adding waits for nothing; reading asks the host, a page at a time.
/// Entries are copies, so changing one in place stores nothing.
/// </summary>
/// <typeparam name="T">The type of an entry.</typeparam>
public sealed class StateList<T> : IReadOnlyCollection<T>
{
    private readonly KeyState _state;
    private readonly string _name;

    internal StateList(KeyState state, string name) => (_state, _name) = (state, name);

    /// <summary>How many entries it has.</summary>
    public int Count => _state.Rows.Count(_name);

    /// <summary>Adds an entry at the end, as it is now.</summary>
    /// <exception cref="ValueException">It cannot be stored exactly.</exception>
    public void Add(T item) => _state.Rows.Append(_name, item);

    /// <summary>Removes every entry.</summary>
    public void Clear() => _state.Rows.Drop(_name);

    /// <summary>The entries, in the order in which they were added.</summary>
    public IEnumerator<T> GetEnumerator()
    {
        // What is added meanwhile is left out, or a loop that adds might never end.
        long? left = null;
        foreach (var (size, _, value) in _state.Rows.Entries(_name, _state))
        {
            yield return StateCodec<T>.Read(value, _name);
            if ((left = (left ?? size) - 1) == 0) break;
        }
    }

    IEnumerator IEnumerable.GetEnumerator() => GetEnumerator();
}
