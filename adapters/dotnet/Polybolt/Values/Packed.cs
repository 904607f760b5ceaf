using System.Globalization;
using System.Text;

namespace Polybolt.Values;

/// <summary>One msgpack value, not yet decoded. The default is an absent one, which reads as nil or as empty.</summary>
internal readonly struct Packed(ArraySegment<byte> bytes)
{
    public ArraySegment<byte> Bytes => bytes;

    public Kind Kind => bytes.Count == 0 ? Kind.Nil : new MsgpackReader(bytes).Read().Kind;

    public bool IsNil => Kind == Kind.Nil;

    public T As<T>() => IsNil ? (T)Conversion.To(typeof(T), null)! : ValueDecoder.Read<T>(bytes);

    public Packed Copy() => bytes.Count == 0 ? default : new(bytes.ToArray());

    public List<Packed> Items() => Children(Kind.List, perItem: 1);

    /// <summary>The entries of a map. Integer keys, which Storm's msgpack handshake has, become text.</summary>
    public PackedMap Entries()
    {
        var children = Children(Kind.Map, perItem: 2);
        var entries = new PackedMap();
        for (var i = 0; i < children.Count; i += 2)
        {
            entries[Convert.ToString(children[i].As<object?>(), CultureInfo.InvariantCulture) ?? ""] = children[i + 1];
        }
        return entries;
    }

    /// <summary>The ids in a list of <c>[first, count]</c> ranges.</summary>
    public IEnumerable<long> RangeIds()
    {
        foreach (var range in Items())
        {
            if (range.Items() is not [var first, var count]) throw new ProtocolException("a range is not [first, count]");
            for (long id = first.As<long>(), end = id + count.As<long>(); id < end; id++) yield return id;
        }
    }

    /// <summary>The value as JSON.</summary>
    public override string ToString()
    {
        var json = new ByteBuffer();
        MsgpackToJson.Transcode(bytes, json);
        return Encoding.UTF8.GetString(json.Written);
    }

    private List<Packed> Children(Kind kind, int perItem)
    {
        if (IsNil) return [];
        var reader = new MsgpackReader(bytes);
        var header = reader.Read();
        if (header.Kind != kind) throw new ProtocolException($"a {kind} was expected, not {header.Kind}");
        var children = new List<Packed>();
        for (var left = header.Number * perItem; left > 0; left--)
        {
            var start = reader.Position;
            // The last child is all that is left, which spares a pass over a frame's tuples.
            if (left > 1 || start == bytes.Count) reader.Skip();
            children.Add(new(left > 1 ? bytes[start..reader.Position] : bytes[start..]));
        }
        return children;
    }
}

/// <summary>A map of undecoded values, in which a missing key gives an absent value.</summary>
internal sealed class PackedMap : Dictionary<string, Packed>
{
    public Packed At(string key) => TryGetValue(key, out var value) ? value : default;
}
