using Polybolt.Values;

namespace Polybolt.Wire;

/// <summary>Writes a map of up to 15 keys, keeping its header right as they are added.</summary>
internal readonly struct MapWriter
{
    private readonly ByteBuffer _buffer;
    private readonly int _header;

    public MapWriter(ByteBuffer buffer)
    {
        (_buffer, _header) = (buffer, buffer.Length);
        buffer.Append(0x80);
    }

    /// <summary>Adds a key, and returns the buffer for its value.</summary>
    public ByteBuffer Key(ReadOnlySpan<byte> key)
    {
        _buffer.Written[_header]++;
        _buffer.WriteUtf8(key);
        return _buffer;
    }
}
