using System.Buffers.Binary;
using Polybolt.Values;

namespace Polybolt.Wire;

internal enum Codec
{
    Msgpack,
    Json,
}

/// <summary>
/// Cuts the input into frames or messages, however the reads fall. Each comes as msgpack, and is valid until the next
/// call; null is the clean end of the input.
/// </summary>
internal sealed class Inbox(Stream stream)
{
    private const int UsualBytes = 512 << 10;

    private readonly ByteBuffer _transcoded = new();
    private byte[] _bytes = GC.AllocateUninitializedArray<byte>(UsualBytes);
    private int _start;
    private int _end;

    /// <summary>Runs before each read, any of which may wait.</summary>
    public Action? BeforeRead { get; set; }

    private ReadOnlySpan<byte> Unread => _bytes.AsSpan(_start.._end);

    /// <summary>The codec of the handshake, or null if the input is empty.</summary>
    public Codec? DetectCodec() => !Fill(1) ? null : Unread[0] == '{' ? Codec.Json : Codec.Msgpack;

    public Packed? ReadFrame(Codec codec)
    {
        if (!Fill(sizeof(uint))) return End(Unread.IsEmpty);
        var length = sizeof(uint) + (long)BinaryPrimitives.ReadUInt32BigEndian(Unread);
        if (length > Array.MaxLength) throw new ProtocolException($"a frame claims {length} bytes, and the limit is 2 GiB");
        if (!Fill((int)length)) return End(clean: false);
        var body = Take((int)length)[sizeof(uint)..];
        return codec == Codec.Json ? Transcode(body, dollarForms: true) : new Packed(body);
    }

    public Packed? ReadMessage(Codec codec, bool dollarForms = true) =>
        codec == Codec.Json ? ReadJsonMessage(dollarForms) : ReadMsgpackMessage();

    private Packed? ReadMsgpackMessage()
    {
        var (length, pending) = (0, 1L);
        while (!MsgpackReader.TrySkip(Unread, ref length, ref pending))
        {
            if (!Fill(Unread.Length + 1)) return End(Unread.IsEmpty);
        }
        return new Packed(Take(length));
    }

    private Packed? ReadJsonMessage(bool dollarForms)
    {
        var (line, searched) = (0, 0);
        while (true)
        {
            var newline = Unread[searched..].IndexOf((byte)'\n');
            if (newline < 0)
            {
                searched = Unread.Length;
                if (!Fill(searched + 1)) return End(Unread.Trim(" \r\n"u8).IsEmpty);
                continue;
            }
            searched += newline + 1;
            var isEnd = Unread[line..searched].TrimEnd("\r\n"u8).SequenceEqual("end"u8);
            if (isEnd) return Transcode(Take(searched)[..line], dollarForms);
            line = searched;
        }
    }

    private Packed Transcode(ReadOnlySpan<byte> json, bool dollarForms)
    {
        _transcoded.Clear();
        JsonToMsgpack.Transcode(json, _transcoded, dollarForms);
        return _transcoded.AsPacked();
    }

    private static Packed? End(bool clean) =>
        clean ? null : throw new ProtocolException("the input ended in the middle of a frame or message");

    private ArraySegment<byte> Take(int length)
    {
        _start += length;
        return new(_bytes, _start - length, length);
    }

    /// <summary>Reads until <paramref name="wanted"/> bytes are unread; false if the input ends first.</summary>
    private bool Fill(int wanted)
    {
        while (_end - _start < wanted)
        {
            if (_start == _end || _end == _bytes.Length) MakeRoom(wanted);
            BeforeRead?.Invoke();
            var count = stream.Read(_bytes, _end, _bytes.Length - _end);
            if (count == 0) return false;
            _end += count;
        }
        return true;
    }

    // The buffer grows only as bytes really arrive, and shrinks after a huge frame.
    private void MakeRoom(int wanted)
    {
        var size = _bytes.Length;
        if (Unread.Length == size) size = (int)Math.Min(2L * size, Array.MaxLength);
        else if (wanted <= UsualBytes && size > 8 * UsualBytes) size = UsualBytes;
        var target = size == _bytes.Length ? _bytes : GC.AllocateUninitializedArray<byte>(size);
        Unread.CopyTo(target);
        (_bytes, _start, _end) = (target, 0, _end - _start);
    }
}
