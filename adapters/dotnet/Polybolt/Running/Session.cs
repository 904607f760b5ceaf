using Polybolt.Values;

namespace Polybolt.Running;

/// <summary>The main loop: reads what the host sends, in one dialect, and passes it to a driver.</summary>
internal abstract class Session(Driver driver)
{
    protected Driver Driver { get; } = driver;

    public void Run()
    {
        var outbox = Driver.Outbox;
        outbox.StartFlusher();
        Wait(Driver.PrepareAsync());
        Begin();
        while (Read() is { } message)
        {
            outbox.Attend();
            Handle(message.Entries());
        }
        outbox.Attend();
        Wait(Driver.CloseAsync());
    }

    protected abstract void Begin();

    protected abstract Packed? Read();

    protected abstract void Handle(PackedMap message);

    protected void Wait(Task work)
    {
        if (!work.IsCompleted) Driver.Outbox.Rest();
        work.GetAwaiter().GetResult();
    }
}
