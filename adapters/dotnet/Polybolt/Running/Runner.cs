using System.Diagnostics;
using Polybolt.Wire;

namespace Polybolt.Running;

/// <summary>Runs a component as this process: the handshake, the session and the exit status.</summary>
internal sealed class Runner(Component component, Stream input, Stream output)
{
    private Outbox? _outbox;
    private volatile bool _hostIsGone;

    /// <summary>Returns at the orderly end. Anything else ends the process with status 1.</summary>
    public void Run()
    {
        string? failure = null;
        try
        {
            Converse();
        }
        catch (Exception error)
        {
            failure = error is ProtocolException ? $"polybolt: cannot read what the host sent: {error.Message}" : error.ToString();
        }
        _outbox?.Close();
        if (failure is not null) Console.Error.WriteLine(failure);
        if (failure is not null || _hostIsGone) Environment.Exit(1);
    }

    private void Converse()
    {
        var inbox = new Inbox(input);
        if (inbox.DetectCodec() is not { } codec || inbox.ReadMessage(codec, dollarForms: false) is not { } greeting)
        {
            Console.Error.WriteLine("polybolt: no handshake came. Name this program as a command in a topology, and run that.");
            return;
        }
        var handshake = new Handshake(greeting, codec);
        var role = component is Spout ? "spout" : "bolt";
        if (handshake.Role is { } wanted && wanted != role)
        {
            throw new InvalidOperationException($"The topology wants a {wanted}, and {component.GetType().Name} is a {role}.");
        }
        handshake.Answer(Send);

        _outbox = handshake.Context.IsClassic
            ? new ClassicOutbox(Send, handshake.Codec, handshake.MaxFrameBytes)
            : new FramedOutbox(Send, handshake.Codec, handshake.MaxFrameBytes);
        var driver = component.Attach(new Link(handshake, _outbox, TimeProvider.System, _ => Environment.Exit(1)));
        Session session = _outbox is FramedOutbox framed
            ? new FramedSession(driver, inbox, framed)
            : new ClassicSession(driver, inbox);

        using var listener = new HostTraceListener(component.Log);
        Trace.Listeners.Add(listener);
        try
        {
            session.Run();
            // A handler on another thread may have stopped the run just as the input ended.
            if (driver.Halted) Environment.Exit(1);
        }
        finally
        {
            Trace.Listeners.Remove(listener);
        }
    }

    private void Send(ReadOnlySpan<byte> bytes)
    {
        if (_hostIsGone) return;
        try
        {
            output.Write(bytes);
        }
        catch (IOException error)
        {
            _hostIsGone = true;
            Console.Error.WriteLine($"polybolt: cannot write to the host: {error.Message}");
            // From another thread: this one holds the outbox's lock, which an exit handler that logs would wait for.
            new Thread(() => Environment.Exit(1)).Start();
        }
    }
}
