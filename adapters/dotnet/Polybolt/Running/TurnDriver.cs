using System.Runtime.CompilerServices;
using Polybolt.Values;
using Polybolt.Wire;

namespace Polybolt.Running;

/// <summary>Takes turns, one at a time: makes each one's calls, and answers with the key's new value or with a failure.</summary>
internal abstract class TurnDriver(KeyedBoltBase bolt, Link link, TurnOffer? offer) : Driver(bolt, link)
{
    private readonly TurnReader _turns = new();
    private readonly ByteBuffer _value = new();
    private readonly Lock _fetching = new();
    private volatile bool _mayEmit;
    private int _call;
    private bool _hasInputEnded;
    private Exception? _readError;

    /// <summary>Waits for the answer to a fetch; null if the input ends first.</summary>
    public Func<Packed?> ReadAnswer { get; set; } = () => null;

    /// <summary>The key of the turn under way.</summary>
    public StateKey Key => new(_turns.Key);

    // No classic host gets as far as a turn.
    public FramedOutbox Reports => (FramedOutbox)Outbox;

    protected override IReadOnlyList<Type> RetryOn => bolt.RetryOn;

    protected bool MayEmit { get => _mayEmit; set => _mayEmit = value; }

    /// <summary>The hooks that must not return before their work is done.</summary>
    protected abstract Delegate[] Hooks { get; }

    /// <summary>Where the bolt may emit, in words.</summary>
    protected abstract string EmittingHooks { get; }

    public override Task PrepareAsync()
    {
        var name = bolt.GetType().Name;
        if (offer is null) return Refuse($"{name} is a {Kind} bolt, so in the topology the bolt needs `{Kind}`.");
        if (Hooks.Any(IsAsyncVoid))
        {
            return Refuse($"{name} has an async void hook, so its call would end at the first await: await in an AsyncBolt.");
        }
        try
        {
            CheckType();
        }
        catch (ValueException error)
        {
            return Refuse($"The state of {name} cannot be stored: {error.Message}.");
        }
        return base.PrepareAsync();
    }

    [MethodImpl(Hot.Path)]
    public void Accept(PackedMap frame)
    {
        _turns.Open(frame);
        StartTiming();
        while (!Halted && !_hasInputEnded && _turns.NextTurn()) TakeTurn();
        StopTiming();
        if (_readError is { } error) throw new ProtocolException(error.Message, error);
    }

    public void Tick(long id) => Outbox.Progress(id + 1, id + 1);

    /// <summary>Asks the host about a list or a map, and waits for its answer.</summary>
    public Packed Fetch(ReadOnlySpan<byte> question)
    {
        lock (_fetching)
        {
            if (!_hasInputEnded)
            {
                Reports.Fetch(_turns.Id, question);
                try
                {
                    if (ReadAnswer() is { } answer) return answer;
                }
                catch (Exception error)
                {
                    _readError = error;
                }
            }
            // The turn then gets no answer, even if the bolt catches this.
            _hasInputEnded = true;
            throw new OperationCanceledException("The input ended while the state was being read.");
        }
    }

    protected abstract void CheckType();

    protected abstract void BeginTurn(Packed value);

    protected virtual bool MustStopBefore(in Call call) => false;

    protected abstract void Make(in Call call);

    protected abstract void WriteValue(ByteBuffer target);

    [MethodImpl(Hot.Inline)]
    protected StreamTuple TupleOf(in Call call)
    {
        var sender = offer!.Inputs[call.Head.As<int>()];
        if (!call.Fourth.IsNil) sender = sender with { Origin = call.Fourth.Copy() };
        return new StreamTuple(sender, _turns.Id, call.Third.Bytes.AsSpan().ToArray(), call.Time);
    }

    [MethodImpl(Hot.Path)]
    protected override void Send(in Route route, object? messageId, ReadOnlySpan<byte> tuple)
    {
        // Under the lock, so that no other thread's emit slips in after the turn's result.
        lock (Outbox.Gate)
        {
            if (!MayEmit) throw new EmitException($"Cannot emit here: a {Kind} bolt emits only in {EmittingHooks}.");
            Reports.AddEmit(_call, route.Stream, tuple);
        }
    }

    [MethodImpl(Hot.Path)]
    private void TakeTurn()
    {
        BeginTurn(_turns.Value);
        for (_call = 0; _turns.NextCall(out var call); _call++)
        {
            if (MustStopBefore(call))
            {
                Finish(isWhole: false);
                return;
            }
            try
            {
                Make(call);
            }
            catch (Exception error)
            {
                Fail(error, _call);
                return;
            }
            MayEmit = false;
            if (_hasInputEnded) return;
        }
        Finish(isWhole: true);
    }

    [MethodImpl(Hot.Path)]
    private void Finish(bool isWhole)
    {
        try
        {
            _value.Clear();
            WriteValue(_value);
            Reports.FinishTurn(_turns.Id, _value.Written, _call, isWhole);
        }
        catch (Exception error)
        {
            Fail(error, call: null);
        }
    }

    private void Fail(Exception error, int? call)
    {
        MayEmit = false;
        if (_hasInputEnded) return;
        if (Cause(error) is FatalException) Report(error);
        else Reports.FailTurn(StandIn(_turns.Id), FaultOf(error) with { Call = call });
    }
}
