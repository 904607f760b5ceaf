using System.Runtime.CompilerServices;
using Polybolt.Values;
using Polybolt.Wire;

namespace Polybolt;

/// <summary>One input of a bolt. Its values are decoded when asked for. It never changes, and may be kept.</summary>
public sealed class StreamTuple
{
    private readonly Sender _sender;
    private readonly byte[] _encoded;
    private readonly long _time;
    private readonly bool _hasTime;

    internal StreamTuple(Sender sender, long id, byte[] encoded, byte[]? classicId) =>
        (_sender, Id, _encoded, ClassicId) = (sender, id, encoded, classicId);

    internal StreamTuple(Sender sender, long id, byte[] encoded, long time) : this(sender, id, encoded, classicId: null) =>
        (_time, _hasTime) = (time, true);

    /// <summary>The tuple's place in this process's input, counted from 0. A replay gets a new one.</summary>
    public long Id { get; }

    /// <summary>The component that emitted it.</summary>
    public string Source => _sender.Source;

    /// <summary>The stream that it came on.</summary>
    public string Stream => _sender.Stream;

    /// <summary>The task that emitted it. A keyed bolt or a window bolt is not told, and finds 0.</summary>
    public int SourceTask => _sender.Task;

    /// <summary>Its event time, in epoch milliseconds.</summary>
    /// <exception cref="InvalidOperationException">The bolt is not a keyed bolt or a window bolt.</exception>
    public long Time =>
        _hasTime ? _time : throw new InvalidOperationException("Only the tuples of a KeyedBolt or a WindowBolt have a time.");

    /// <summary>The names of its values.</summary>
    public IReadOnlyList<string> Fields => _sender.Fields.AsReadOnly();

    /// <summary>The record that it came from, through first anchors; null unless that record's spout has <c>carry</c>.</summary>
    public Origin? Origin => Origin.From(_sender.Origin);

    /// <summary>How many values it has.</summary>
    public int Count => (int)new MsgpackReader(_encoded).Read().Number;

    /// <summary>The id as a classic host wrote it, in msgpack.</summary>
    internal byte[]? ClassicId { get; }

    internal int Size => _encoded.Length;

    internal bool IsSettled { get; private set; }

    /// <summary>Whether its handler's return has acked it, unless it was settled before.</summary>
    internal bool HasPassed { get; set; }

    /// <summary>The value of a field, as <c>Get&lt;object?&gt;</c> gives it.</summary>
    public object? this[string field] => Get<object?>(field);

    /// <summary>The value at a position, as <c>Get&lt;object?&gt;</c> gives it.</summary>
    public object? this[int index] => Get<object?>(index);

    /// <summary>
    /// Reads a field as a <typeparamref name="T"/>, never rounding or truncating, except that a decimal
    /// gives its nearest double. Nil gives null where the type allows it.
    /// As <see cref="object"/> it is null, a bool, a long (a ulong or a BigInteger beyond that), a double, a string, a byte[],
    /// a <c>List&lt;object?&gt;</c> or a <c>Dictionary&lt;string, object?&gt;</c>, and can be emitted again exactly.
    /// </summary>
    /// <exception cref="KeyNotFoundException">The stream has no such field.</exception>
    /// <exception cref="ValueException">The value is not exactly a <typeparamref name="T"/>.</exception>
    [MethodImpl(Hot.Inline)]
    public T Get<T>(string field) => Get<T>(IndexOf(field));

    /// <summary>Reads the value at a position, as <see cref="Get{T}(string)"/> reads a field.</summary>
    [MethodImpl(Hot.Inline)]
    public T Get<T>(int index) =>
        typeof(T) == typeof(string) && AsciiAt(index) is { } text ? Unsafe.As<string, T>(ref text) : Decode<T>(index);

    /// <summary>All the values. <c>Emit(tuple.ToArray())</c> passes the tuple on unchanged.</summary>
    public object?[] ToArray()
    {
        var values = new object?[Count];
        for (var i = 0; i < values.Length; i++) values[i] = Get<object?>(i);
        return values;
    }

    /// <summary>The values as JSON, for logs and debuggers.</summary>
    public override string ToString()
    {
        try
        {
            return new Packed(_encoded).ToString();
        }
        catch (ProtocolException error)
        {
            return $"tuple {Id}, in which {error.Message}";
        }
    }

    /// <summary>Marks the tuple as acked or failed; false if it was already. The outbox's lock is held.</summary>
    [MethodImpl(Hot.Inline)]
    internal bool Settle()
    {
        if (IsSettled) return false;
        IsSettled = true;
        return true;
    }

    [MethodImpl(Hot.Path)]
    private string? AsciiAt(int index) => ValueDecoder.ReadAscii(From(index));

    [MethodImpl(Hot.Path)]
    private T Decode<T>(int index)
    {
        var encoded = From(index);
        try
        {
            return ValueDecoder.Read<T>(encoded);
        }
        catch (ValueException error)
        {
            throw ValueException.At("Cannot read", index, _sender.Fields, error);
        }
    }

    [MethodImpl(Hot.Inline)]
    private int IndexOf(string field)
    {
        var fields = _sender.Fields;
        for (var i = 0; i < fields.Length; i++)
        {
            if (fields[i] == field) return i;
        }
        throw NoSuchField(field);
    }

    [MethodImpl(Hot.Inline)]
    private ReadOnlySpan<byte> From(int index)
    {
        var reader = new MsgpackReader(_encoded);
        ArgumentOutOfRangeException.ThrowIfNegative(index);
        ArgumentOutOfRangeException.ThrowIfGreaterThanOrEqual(index, reader.Read().Number);
        if (index > 0) reader.Skip(index);
        return _encoded.AsSpan(reader.Position);
    }

    private KeyNotFoundException NoSuchField(string field) =>
        new($"The stream \"{Stream}\" of \"{Source}\" has no field \"{field}\"; its fields are [{string.Join(", ", Fields)}].");
}
