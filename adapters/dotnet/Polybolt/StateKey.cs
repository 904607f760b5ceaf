using System.Collections;
using Polybolt.Values;
using Polybolt.Wire;

namespace Polybolt;

/// <summary>
/// The values of the fields that the input is grouped by; none under <c>global</c>. It may be kept.
/// <c>Emit([.. key, total])</c> emits them and one more.
/// </summary>
public sealed class StateKey : IReadOnlyList<object?>
{
    private static readonly Sender Nameless = new("", "", 0, []);

    private readonly StreamTuple _values;

    internal StateKey(Packed encoded) => _values = new StreamTuple(Nameless, 0, [.. encoded.Bytes], classicId: null);

    /// <summary>How many fields it has.</summary>
    public int Count => _values.Count;

    /// <summary>The value at a position, as <c>Get&lt;object?&gt;</c> gives it.</summary>
    public object? this[int index] => _values[index];

    /// <inheritdoc cref="StreamTuple.Get{T}(int)"/>
    public T Get<T>(int index) => _values.Get<T>(index);

    /// <inheritdoc/>
    public IEnumerator<object?> GetEnumerator() => _values.ToArray().AsEnumerable().GetEnumerator();

    IEnumerator IEnumerable.GetEnumerator() => GetEnumerator();

    /// <summary>The values as JSON, for logs and debuggers.</summary>
    public override string ToString() => _values.ToString();
}
