using System.Globalization;
using Polybolt.Values;
using Polybolt.Wire;

namespace Polybolt.Running;

/// <summary>The main loop in Storm's dialect.</summary>
internal sealed class ClassicSession : Session
{
    private readonly ClassicInbox _inbox;
    private long _nextId;

    public ClassicSession(Driver driver, Inbox inbox) : base(driver)
    {
        inbox.BeforeRead = driver.Outbox.Rest;
        driver.TaskIdSource = _inbox = new ClassicInbox(inbox, driver.Link.Handshake.Codec);
    }

    // The answer to the first heartbeat or command shows that the component is ready.
    protected override void Begin() { }

    protected override Packed? Read() => _inbox.ReadMessage();

    protected override void Handle(PackedMap message)
    {
        if (Driver is SpoutDriver spout) Handle(spout, message);
        else Handle((BoltDriver)Driver, message);
    }

    private void Handle(BoltDriver bolt, PackedMap message)
    {
        var stream = message.At("stream").As<string?>();
        if (stream == "__heartbeat")
        {
            Wait(bolt.IdleAsync());
            bolt.Outbox.Sync();
            return;
        }
        var tuples = new TupleReader(message, bolt.Link.Handshake, _nextId++);
        if (stream == "__tick" && tuples.Next() is { } tick)
        {
            Wait(bolt.TickAsync(tick.Id));
            // Storm keeps a tick in memory until it is acked.
            bolt.Outbox.Ack(tick);
        }
        else Wait(bolt.AcceptAsync(tuples));
    }

    private static void Handle(SpoutDriver spout, PackedMap message)
    {
        var command = message.At("command").As<string?>();
        var id = message.At("id").As<object?>() as string;
        switch (command)
        {
            case "activate": spout.Activate(); break;
            case "deactivate": spout.Deactivate(); break;
            case "next": spout.Next(1); break;
            case "ack" or "fail" when long.TryParse(id, CultureInfo.InvariantCulture, out var number):
                spout.Settle(number, acked: command == "ack");
                break;
        }
        spout.Outbox.Sync();
    }
}
