using System.Runtime.CompilerServices;
using Polybolt.Values;

namespace Polybolt.Wire;

// What a keyed bolt or a window bolt reports. The effects of the turn under way wait here for its result, or for a fetch.
internal sealed partial class FramedOutbox
{
    private readonly Entries _results = new();
    private readonly Entries _effects = new();

    [MethodImpl(Hot.Path)]
    public void AddEffect(ReadOnlySpan<byte> effect)
    {
        lock (Gate) _effects.Add().Append(effect);
    }

    /// <summary>Adds an emit to the turn's effects. The caller holds the lock.</summary>
    [MethodImpl(Hot.Path)]
    public void AddEmit(int call, string stream, ReadOnlySpan<byte> tuple)
    {
        if (tuple.Length > FlushBytes) CheckEmit(stream, tuple);
        var effect = _effects.Add();
        effect.WriteListHeader(4);
        effect.WriteUtf8("emit"u8);
        effect.WriteInteger(call);
        effect.WriteText(stream, lossy: true);
        effect.Append(tuple);
    }

    /// <summary>Answers a turn, of whose calls <paramref name="done"/> were made.</summary>
    [MethodImpl(Hot.Path)]
    public void FinishTurn(long id, ReadOnlySpan<byte> value, int done, bool isWhole)
    {
        lock (Gate)
        {
            var isLarge = (long)value.Length + _effects.Buffer.Length > FlushBytes;
            if (isLarge) Flush();
            var isShort = isWhole && _effects.Count == 0;
            var result = isLarge ? new ByteBuffer() : _results.Add();
            result.WriteListHeader(isShort ? 2 : 4);
            result.WriteInteger(id);
            result.Append(value);
            if (!isShort)
            {
                result.WriteInteger(done);
                _effects.MoveTo(result);
            }
            if (isLarge)
            {
                CheckSize(result.Written, "Cannot send the key's value with its changes and emits: that");
                _results.Add().Append(result.Written);
            }
            Reach(id + 1, id + 1);
            Changed();
        }
    }

    public void FailTurn(StreamTuple standIn, Fault fault)
    {
        lock (Gate)
        {
            _effects.Clear();
            Reach(standIn.Id + 1, standIn.Id + 1);
            Fail([standIn], fault);
        }
    }

    /// <summary>Sends a fetch at once. <paramref name="question"/> is its last three items.</summary>
    public void Fetch(long id, ReadOnlySpan<byte> question)
    {
        lock (Gate)
        {
            var fetch = new ByteBuffer();
            fetch.WriteListHeader(5);
            fetch.WriteInteger(id);
            _effects.CopyTo(fetch);
            fetch.Append(question);
            if (fetch.Length > FlushBytes)
            {
                CheckSize(fetch.Written, "Cannot send the key's changes and emits: that");
                Flush();
            }
            _effects.Clear();
            Reach(id + 1, id);
            LastKey("fetch"u8).Append(fetch.Written);
            FlushNow();
        }
    }
}
