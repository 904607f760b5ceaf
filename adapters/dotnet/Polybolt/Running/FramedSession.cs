using Polybolt.Values;
using Polybolt.Wire;

namespace Polybolt.Running;

/// <summary>The main loop in polybolt's own dialect. A frame with an unknown op is ignored.</summary>
internal sealed class FramedSession(Driver driver, Inbox inbox, FramedOutbox outbox) : Session(driver)
{
    // What came while a turn waited for its entries.
    private readonly Queue<Packed> _setAside = new();

    protected override void Begin()
    {
        if (Driver is TurnDriver turns) turns.ReadAnswer = ReadAnswer;
        outbox.Ready(Driver.Kind);
    }

    protected override Packed? Read()
    {
        // Even if more input is at hand: the host refills the window while the next frame is handled.
        outbox.Rest();
        return _setAside.TryDequeue(out var frame) ? frame : inbox.ReadFrame(Driver.Link.Handshake.Codec);
    }

    protected override void Handle(PackedMap message)
    {
        var op = message.At("op").As<string?>();
        if (Driver is SpoutDriver spout) Handle(spout, op, message);
        else if (Driver is ShareDriver shares) Handle(shares, op, message);
        else if (Driver is TurnDriver turns) Handle(turns, op, message);
        else Handle((BoltDriver)Driver, op, message);
    }

    private Packed? ReadAnswer()
    {
        while (inbox.ReadFrame(Driver.Link.Handshake.Codec) is { } frame)
        {
            var keys = frame.Entries();
            if (keys.At("op").As<string?>() == "entries") return keys.At("answer").Copy();
            _setAside.Enqueue(frame.Copy());
        }
        _setAside.Clear();
        return null;
    }

    private static void Handle(TurnDriver turns, string? op, PackedMap frame)
    {
        switch (op)
        {
            case "turns": turns.Accept(frame); break;
            case "tick": turns.Tick(frame.At("id").As<long>()); break;
        }
    }

    private void Handle(BoltDriver bolt, string? op, PackedMap frame)
    {
        switch (op)
        {
            case "tuples": Wait(bolt.AcceptAsync(new TupleReader(frame, bolt.Link.Handshake))); break;
            case "tick": Wait(bolt.TickAsync(frame.At("id").As<long>())); break;
            case "flush": bolt.FlushBatches(); break;
        }
    }

    private void Handle(ShareDriver shares, string? op, PackedMap frame)
    {
        switch (op)
        {
            case "begin": shares.Begin(ShareDriver.ReadBatch(frame.At("batch").Entries())); break;
            case "tuples": shares.Accept(new TupleReader(frame, shares.Link.Handshake)); break;
            case "complete": Wait(shares.CompleteAsync(frame.At("id").As<long>())); break;
            case "tick": shares.Tick(frame.At("id").As<long>()); break;
            case "forget": Wait(shares.ForgetAsync()); break;
        }
    }

    private void Handle(SpoutDriver spout, string? op, PackedMap frame)
    {
        switch (op)
        {
            case "activate": spout.Activate(); break;
            case "deactivate": spout.Deactivate(); break;
            case "next": spout.Next(frame.At("count").As<long>()); break;
            case "settle":
                foreach (var number in frame.At("acks").RangeIds()) spout.Settle(number, acked: true);
                foreach (var number in frame.At("fails").RangeIds()) spout.Settle(number, acked: false);
                break;
            default: return;
        }
        outbox.Sync(ended: op == "next" && spout.Ended);
    }
}
