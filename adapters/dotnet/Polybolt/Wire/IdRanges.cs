using System.Runtime.CompilerServices;
using Polybolt.Values;

namespace Polybolt.Wire;

/// <summary>Ids as a list of <c>[first, count]</c> ranges. An id that follows the last one costs nothing.</summary>
internal sealed class IdRanges
{
    private readonly ByteBuffer _closed = new();
    private long _first;
    private long _end;

    public int Count { get; private set; }

    public int Bytes => _closed.Length;

    [MethodImpl(Hot.Inline)]
    public void Add(long first, long end)
    {
        if (Count == 0 || first != _end)
        {
            if (Count++ > 0) WriteLast(_closed);
            _first = first;
        }
        _end = end;
    }

    /// <summary>Writes the list, which must not be empty, and starts afresh.</summary>
    public void MoveTo(ByteBuffer target)
    {
        target.WriteListHeader(Count);
        target.Append(_closed.Written);
        WriteLast(target);
        _closed.Clear();
        Count = 0;
    }

    private void WriteLast(ByteBuffer target)
    {
        target.WriteListHeader(2);
        target.WriteInteger(_first);
        target.WriteInteger(_end - _first);
    }
}
