using System.Runtime.CompilerServices;
using Polybolt.Values;

namespace Polybolt.Running;

/// <summary>The value of the turn under way. It is decoded when first read, and goes back as it came if it never was.</summary>
internal sealed class HeldValue<T>(bool decimals)
{
    private Packed _stored;
    private T? _value;
    private bool _isDecoded;

    public bool Exists { get; private set; }

    [MethodImpl(Hot.Inline)]
    public void Load(Packed stored, bool exists) => (_stored, _value, _isDecoded, Exists) = (stored, default, false, exists);

    [MethodImpl(Hot.Inline)]
    public T? Get()
    {
        if (Exists && !_isDecoded) Set(StateCodec<T>.Read(_stored));
        return _value;
    }

    [MethodImpl(Hot.Inline)]
    public void Set(T value) => (_value, _isDecoded, Exists) = (value, true, true);

    public void Remove() => Load(default, exists: false);

    [MethodImpl(Hot.Inline)]
    public void WriteTo(ByteBuffer target)
    {
        if (!Exists) target.WriteNil();
        else if (_isDecoded) StateCodec<T>.Write(target, _value!, decimals);
        else target.Append(_stored.Bytes);
    }
}
