using System.Buffers;
using System.Buffers.Binary;
using System.Runtime.CompilerServices;

namespace Polybolt.Values;

/// <summary>A growing buffer whose earlier bytes can be patched once a length or count is known.</summary>
internal sealed class ByteBuffer : IBufferWriter<byte>
{
    private const int InitialBytes = 256;
    private const int KeptBytes = 1 << 20;

    [ThreadStatic]
    private static ByteBuffer? _scratch;

    private byte[] _bytes = new byte[InitialBytes];

    public int Length { get; private set; }

    public Span<byte> Written => _bytes.AsSpan(0, Length);

    /// <summary>An empty buffer of this thread's. Write to it before any user code runs, and clear it afterwards.</summary>
    [MethodImpl(Hot.Inline)]
    public static ByteBuffer Scratch()
    {
        // One that is not empty belongs to a caller further up the stack, or to one that threw.
        var buffer = _scratch;
        return buffer is { Length: 0 } ? buffer : _scratch = new ByteBuffer();
    }

    /// <summary>The contents as one value, valid until the next change.</summary>
    public Packed AsPacked() => new(new ArraySegment<byte>(_bytes, 0, Length));

    public void Advance(int count) => Length += count;

    [MethodImpl(Hot.Inline)]
    public Span<byte> GetSpan(int sizeHint = 0)
    {
        if (_bytes.Length - Length <= sizeHint) Grow(sizeHint);
        return _bytes.AsSpan(Length);
    }

    public Memory<byte> GetMemory(int sizeHint = 0)
    {
        if (_bytes.Length - Length <= sizeHint) Grow(sizeHint);
        return _bytes.AsMemory(Length);
    }

    [MethodImpl(Hot.Inline)]
    public void Append(byte value)
    {
        if (Length == _bytes.Length) Grow(1);
        _bytes[Length++] = value;
    }

    [MethodImpl(Hot.Inline)]
    public void Append(ReadOnlySpan<byte> bytes)
    {
        bytes.CopyTo(GetSpan(bytes.Length));
        Length += bytes.Length;
    }

    /// <summary>Leaves four bytes for <see cref="Patch"/>, and returns their place.</summary>
    public int Reserve()
    {
        Append([0, 0, 0, 0]);
        return Length - sizeof(int);
    }

    public void Patch(int place, int value) => BinaryPrimitives.WriteInt32BigEndian(_bytes.AsSpan(place), value);

    /// <summary>Empties the buffer, and gives back the room that one huge value took.</summary>
    [MethodImpl(Hot.Inline)]
    public void Clear()
    {
        Length = 0;
        if (_bytes.Length > KeptBytes) _bytes = new byte[InitialBytes];
    }

    private void Grow(int wanted)
    {
        var needed = (long)Length + wanted + 1;
        if (needed > Array.MaxLength) throw new ValueException("it takes more than 2 GiB");
        Array.Resize(ref _bytes, (int)Math.Clamp(2L * _bytes.Length, needed, Array.MaxLength));
    }
}
