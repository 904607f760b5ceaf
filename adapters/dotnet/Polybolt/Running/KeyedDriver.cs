using System.Runtime.CompilerServices;
using Polybolt.Values;
using Polybolt.Wire;

namespace Polybolt.Running;

/// <summary>Makes a keyed bolt's calls, each with a state of its own.</summary>
internal sealed class KeyedDriver<T> : TurnDriver
{
    private readonly KeyedBolt<T> _bolt;
    private readonly HeldValue<T> _value;
    private readonly KeyRows _rows;

    public KeyedDriver(KeyedBolt<T> bolt, Link link) : base(bolt, link, link.Handshake.Keyed) =>
        (_bolt, _value, _rows) = (bolt, new(link.Handshake.HasDecimals), new(this));

    public override string Kind => "keyed";

    protected override Delegate[] Hooks => [_bolt.Process, _bolt.OnTimer];

    protected override string EmittingHooks => "Process and OnTimer";

    protected override void CheckType() => StateCodec<T>.Check();

    [MethodImpl(Hot.Path)]
    protected override void BeginTurn(Packed value)
    {
        _value.Load(value, exists: !value.IsNil);
        _rows.BeginTurn();
    }

    [MethodImpl(Hot.Path)]
    protected override bool MustStopBefore(in Call call) => _rows.WouldOvertakeTimer(call);

    [MethodImpl(Hot.Path)]
    protected override void Make(in Call call)
    {
        var state = new KeyState<T>(_rows, _value, call.Time);
        MayEmit = true;
        try
        {
            if (call.IsTuple) _bolt.Process(TupleOf(call), state);
            else _bolt.OnTimer(call.Head.As<string>(), state);
        }
        finally
        {
            state.End();
        }
    }

    [MethodImpl(Hot.Path)]
    protected override void WriteValue(ByteBuffer target) => _value.WriteTo(target);
}
