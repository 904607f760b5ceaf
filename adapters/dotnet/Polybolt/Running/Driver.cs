using System.Runtime.CompilerServices;
using Polybolt.Values;
using Polybolt.Wire;

namespace Polybolt.Running;

/// <summary>What a driver works with. <c>OnFatal</c> runs once the host has been told; in a real process it exits.</summary>
internal sealed record Link(Handshake Handshake, Outbox Outbox, TimeProvider Clock, Action<FatalException> OnFatal);

/// <summary>Calls a component's hooks and takes its emits. It does no reading: a session or a harness feeds it.</summary>
internal abstract class Driver(Component component, Link link)
{
    private static readonly Sender Host = new("", "", 0, []);

    private readonly Outputs _outputs = link.Handshake.Outputs;
    private readonly Lock _asking = new();
    private volatile bool _halted;

    public Link Link { get; } = link;

    public Outbox Outbox { get; } = link.Outbox;

    /// <summary>Where lists of task ids come from; only the classic dialect has them.</summary>
    public ClassicInbox? TaskIdSource { get; set; }

    public bool Halted => _halted;

    /// <summary>What the report that says <c>ready</c> calls this bolt, if it is no ordinary one.</summary>
    public virtual string? Kind => null;

    /// <summary>The errors that the bolt counts as transient, besides the usual ones.</summary>
    protected virtual IReadOnlyList<Type> RetryOn => [];

    public virtual Task PrepareAsync() => RunHookAsync(async () =>
    {
        await component.PrepareAsync().ConfigureAwait(false);
        Transient.CheckListed(component, RetryOn);
    });

    public virtual Task CloseAsync() => RunHookAsync(component.CloseAsync);

    [MethodImpl(Hot.Path)]
    public virtual void EmitPlainly(object?[]? arguments) => Emit(new Route(Outputs.DefaultStream), null, arguments);

    [MethodImpl(Hot.Path)]
    public void Emit(in Route route, object? messageId, object?[]? arguments)
    {
        var values = ValueEncoder.Arguments(arguments);
        var fields = _outputs.Check(route, values.Length);
        // Values are encoded outside the outbox's lock: a lazy sequence is user code, which may throw, block or emit.
        var buffer = ByteBuffer.Scratch();
        ValueEncoder.WriteTuple(buffer, values, fields, Link.Handshake.HasDecimals);
        Send(route, messageId, buffer.Written);
        buffer.Clear();
    }

    public int[] EmitForTaskIds(Route route, object? messageId, object?[]? arguments)
    {
        if (route.Task is { } task)
        {
            Emit(route, messageId, arguments);
            return [task];
        }
        if (TaskIdSource is null) throw new NotSupportedException("Only Storm's classic dialect says which tasks an emit went to.");
        // Answers come in the order of the emits, so one thread asks at a time.
        lock (_asking)
        {
            Emit(route with { AsksTaskIds = true }, messageId, arguments);
            Outbox.Flush();
            return TaskIdSource.ReadTaskIds();
        }
    }

    public Fault FaultOf(Exception error) => Cause(error) switch
    {
        RejectException reject => new Fault(Describe(reject)) { Reject = true },
        RetryException retry => RetryFault(Describe(retry), retry.After),
        _ => new Fault(error.ToString()) { Transient = Transient.Matches(error, RetryOn) },
    };

    public Fault RetryFault(string why, TimeSpan after) =>
        new(why) { RetryAfterMs = Link.Handshake.KnowsRetry ? (long)Math.Ceiling(Math.Max(0, after.TotalMilliseconds)) : null };

    [MethodImpl(Hot.Path)]
    protected virtual void Send(in Route route, object? messageId, ReadOnlySpan<byte> tuple) => Outbox.Emit(route, tuple);

    /// <summary>Deals with an error from user code: it fails the tuples, or is logged if none of them is open.</summary>
    protected void Report(Exception error, params ReadOnlySpan<StreamTuple> tuples)
    {
        if (Cause(error) is FatalException fatal) Halt(fatal);
        else if (!Outbox.Fail(tuples, FaultOf(error))) Outbox.Log(Severity.Error, error.ToString());
    }

    /// <summary>Stops the run, because the topology lacks what this kind of bolt needs.</summary>
    protected Task Refuse(string why)
    {
        if (Link.Handshake.Context.IsClassic) Console.Error.WriteLine($"polybolt: {why}");
        Report(new FatalException(why));
        return Task.CompletedTask;
    }

    /// <summary>Stands for an id that is no tuple's, and is answered like one.</summary>
    protected static StreamTuple StandIn(long id) => new(Host, id, [], classicId: null);

    /// <summary>Whether a hook returns at its first await, with its work undone.</summary>
    protected static bool IsAsyncVoid(Delegate hook) => hook.Method.IsDefined(typeof(AsyncStateMachineAttribute), inherit: false);

    protected virtual void CancelHandlers() { }

    protected void StartTiming()
    {
        lock (Outbox.Gate) Outbox.Busy.Start();
    }

    protected void StopTiming()
    {
        lock (Outbox.Gate) Outbox.Busy.Stop();
    }

    // The host is told first, so that it blames no tuple for the cancellations.
    private void Halt(FatalException fatal)
    {
        Outbox.Fatal(Describe(fatal));
        _halted = true;
        CancelHandlers();
        Link.OnFatal(fatal);
    }

    private async Task RunHookAsync(Func<Task> hook)
    {
        if (Halted) return;
        try
        {
            await hook().ConfigureAwait(false);
        }
        catch (Exception error) when (Cause(error) is FatalException fatal)
        {
            Halt(fatal);
        }
    }

    // Parallel loops and Task.Wait wrap what was thrown.
    protected static Exception Cause(Exception error)
    {
        if (error is not AggregateException wrapper) return error;
        var inner = wrapper.Flatten().InnerExceptions;
        return inner.FirstOrDefault(cause => cause is FatalException)
            ?? inner.FirstOrDefault(cause => cause is RejectException)
            ?? inner.OfType<RetryException>().MaxBy(retry => retry.After)
            ?? error;
    }

    private static string Describe(Exception error) =>
        error.InnerException is { } cause ? $"{error.Message}\n{cause}" : error.Message;
}
