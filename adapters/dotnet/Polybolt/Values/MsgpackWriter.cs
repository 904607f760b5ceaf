using System.Buffers;
using System.Buffers.Binary;
using System.Runtime.CompilerServices;
using System.Text;
using System.Text.Unicode;

namespace Polybolt.Values;

/// <summary>Writes msgpack. Scalars other than decimals take their shortest form.</summary>
internal static class MsgpackWriter
{
    private const int LongestHeader = 5;
    private const int LongestUncountedText = 16 << 10;

    public static void WriteNil(this ByteBuffer buffer) => buffer.Append(0xc0);

    public static void WriteBool(this ByteBuffer buffer, bool value) => buffer.Append(value ? (byte)0xc3 : (byte)0xc2);

    [MethodImpl(Hot.Inline)]
    public static void WriteInteger(this ByteBuffer buffer, long value)
    {
        if (value >= 0) buffer.WriteUnsigned((ulong)value);
        else buffer.WriteNegative(value);
    }

    [MethodImpl(Hot.Path)]
    public static void WriteUnsigned(this ByteBuffer buffer, ulong value)
    {
        if (value <= 0x7f) buffer.Append((byte)value);
        else if (value <= byte.MaxValue) buffer.WriteCoded(0xcc, value, 1);
        else if (value <= ushort.MaxValue) buffer.WriteCoded(0xcd, value, 2);
        else if (value <= uint.MaxValue) buffer.WriteCoded(0xce, value, 4);
        else buffer.WriteCoded(0xcf, value, 8);
    }

    public static void WriteFloat(this ByteBuffer buffer, double value) =>
        buffer.WriteCoded(0xcb, BitConverter.DoubleToUInt64Bits(value), 8);

    /// <summary>Writes text. A lone surrogate is an error, or U+FFFD if <paramref name="lossy"/>.</summary>
    [MethodImpl(Hot.Inline)]
    public static void WriteText(this ByteBuffer buffer, ReadOnlySpan<char> text, bool lossy = false)
    {
        if (!buffer.TryWriteText(text, lossy, out var read)) throw LoneSurrogate(read);
    }

    /// <summary>Writes nothing and returns false if the char at <paramref name="read"/> is a lone surrogate.</summary>
    [MethodImpl(Hot.Path)]
    public static bool TryWriteText(this ByteBuffer buffer, ReadOnlySpan<char> text, bool lossy, out int read)
    {
        var room = text.Length <= LongestUncountedText ? 3 * text.Length : Encoding.UTF8.GetByteCount(text);
        var target = buffer.GetSpan(room + LongestHeader);

        // The header's size is guessed as if the text were ASCII, so that one pass is enough.
        var guessed = TextHeaderSize(text.Length);
        var isAscii = Ascii.FromUtf16(text, target[guessed..], out read) == OperationStatus.Done;
        var length = read;
        if (!isAscii && Utf8.FromUtf16(text, target[guessed..], out read, out length, lossy) != OperationStatus.Done)
        {
            return false;
        }
        var size = TextHeaderSize(length);
        if (size != guessed) target.Slice(guessed, length).CopyTo(target[size..]);
        PutTextHeader(target, length);
        buffer.Advance(size + length);
        return true;
    }

    public static void WriteUtf8(this ByteBuffer buffer, ReadOnlySpan<byte> text)
    {
        PutTextHeader(buffer.GetSpan(LongestHeader), text.Length);
        buffer.Advance(TextHeaderSize(text.Length));
        buffer.Append(text);
    }

    public static void WriteBytes(this ByteBuffer buffer, ReadOnlySpan<byte> bytes)
    {
        if (bytes.Length <= byte.MaxValue) buffer.WriteCoded(0xc4, (ulong)bytes.Length, 1);
        else if (bytes.Length <= ushort.MaxValue) buffer.WriteCoded(0xc5, (ulong)bytes.Length, 2);
        else buffer.WriteCoded(0xc6, (ulong)bytes.Length, 4);
        buffer.Append(bytes);
    }

    /// <summary>Writes a decimal, from the text of a JSON number.</summary>
    public static void WriteDecimal(this ByteBuffer buffer, ReadOnlySpan<byte> text)
    {
        if (text.Length > Decimals.MaxLength) throw new ValueException(Decimals.TooLong);
        if (text.Length <= byte.MaxValue) buffer.WriteCoded(0xc7, (ulong)text.Length, 1);
        else buffer.WriteCoded(0xc8, (ulong)text.Length, 2);
        buffer.Append(Decimals.ExtType);
        buffer.Append(text);
    }

    /// <summary>Stands in for JSON that is no value, so that only the tuple that holds it fails.</summary>
    public static void WriteUnreadable(this ByteBuffer buffer, string why)
    {
        var text = Encoding.UTF8.GetBytes(why);
        buffer.WriteCoded(0xc9, (ulong)text.Length, 4);
        buffer.Append(MsgpackReader.UnreadableExt);
        buffer.Append(text);
    }

    [MethodImpl(Hot.Inline)]
    public static void WriteListHeader(this ByteBuffer buffer, int count)
    {
        if (count < 16) buffer.Append((byte)(0x90 | count));
        else buffer.Patch(buffer.OpenList(), count);
    }

    /// <summary>Starts a list of unknown length, and returns the place to patch with it.</summary>
    public static int OpenList(this ByteBuffer buffer)
    {
        buffer.Append(0xdd);
        return buffer.Reserve();
    }

    /// <summary>Starts a map of unknown size, and returns the place to patch with it.</summary>
    public static int OpenMap(this ByteBuffer buffer)
    {
        buffer.Append(0xdf);
        return buffer.Reserve();
    }

    private static void WriteNegative(this ByteBuffer buffer, long value)
    {
        if (value >= -32) buffer.Append((byte)value);
        else if (value >= sbyte.MinValue) buffer.WriteCoded(0xd0, (ulong)value, 1);
        else if (value >= short.MinValue) buffer.WriteCoded(0xd1, (ulong)value, 2);
        else if (value >= int.MinValue) buffer.WriteCoded(0xd2, (ulong)value, 4);
        else buffer.WriteCoded(0xd3, (ulong)value, 8);
    }

    [MethodImpl(Hot.Inline)]
    private static void WriteCoded(this ByteBuffer buffer, byte code, ulong value, int width)
    {
        var target = buffer.GetSpan(1 + sizeof(ulong));
        target[0] = code;
        BinaryPrimitives.WriteUInt64BigEndian(target[1..], value << (64 - (8 * width)));
        buffer.Advance(1 + width);
    }

    [MethodImpl(Hot.Inline)]
    private static int TextHeaderSize(int length) => length < 32 ? 1 : length < 0x100 ? 2 : length < 0x10000 ? 3 : LongestHeader;

    [MethodImpl(Hot.Inline)]
    private static void PutTextHeader(Span<byte> target, int length)
    {
        if (length < 32)
        {
            target[0] = (byte)(0xa0 | length);
        }
        else if (length < 0x100)
        {
            target[0] = 0xd9;
            target[1] = (byte)length;
        }
        else if (length < 0x10000)
        {
            target[0] = 0xda;
            BinaryPrimitives.WriteUInt16BigEndian(target[1..], (ushort)length);
        }
        else
        {
            target[0] = 0xdb;
            BinaryPrimitives.WriteInt32BigEndian(target[1..], length);
        }
    }

    private static ValueException LoneSurrogate(int index) => new($"the text has a lone surrogate at index {index}");
}
