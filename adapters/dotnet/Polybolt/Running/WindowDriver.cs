using System.Runtime.CompilerServices;
using Polybolt.Values;
using Polybolt.Wire;

namespace Polybolt.Running;

/// <summary>Makes a window bolt's calls. An accumulator travels wrapped in a list, so that null can be one.</summary>
internal sealed class WindowDriver<T>(WindowBolt<T> bolt, Link link) : TurnDriver(bolt, link, link.Handshake.Window)
{
    private readonly HeldValue<T> _accumulator = new(link.Handshake.HasDecimals);

    public override string Kind => "window";

    protected override Delegate[] Hooks => [bolt.Result];

    protected override string EmittingHooks => "Result";

    protected override void CheckType() => StateCodec<T>.Check();

    [MethodImpl(Hot.Path)]
    protected override void BeginTurn(Packed value)
    {
        if (value.IsNil) _accumulator.Remove();
        else _accumulator.Load(value.Items() is [var only] ? only : throw new ProtocolException("a part is not wrapped"), exists: true);
    }

    [MethodImpl(Hot.Path)]
    protected override void Make(in Call call)
    {
        var accumulator = _accumulator.Exists ? _accumulator.Get()! : bolt.Init();
        if (call.IsTuple)
        {
            _accumulator.Set(bolt.Add(accumulator, TupleOf(call)));
        }
        else if (call.Head.As<string>() == "merge")
        {
            _accumulator.Set(bolt.Merge(accumulator, StateCodec<T>.Read(call.Second)));
        }
        else
        {
            // The host ignores this turn's value.
            _accumulator.Remove();
            MayEmit = true;
            bolt.Result(accumulator, new TimeWindow(Key, call.Second.As<long>(), call.Third.As<long>()));
        }
    }

    [MethodImpl(Hot.Path)]
    protected override void WriteValue(ByteBuffer target)
    {
        if (_accumulator.Exists) target.WriteListHeader(1);
        _accumulator.WriteTo(target);
    }
}
