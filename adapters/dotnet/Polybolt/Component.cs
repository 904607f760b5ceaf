using System.Runtime.CompilerServices;
using Polybolt.Running;
using Polybolt.Values;
using Polybolt.Wire;

namespace Polybolt;

/// <summary>What bolts and spouts share. Emits, acks, logs and metrics are safe from any thread.</summary>
public abstract class Component
{
    private Driver? _driver;

    private protected Component() => Metrics = new ComponentMetrics(this);

    /// <summary>The configuration. It is there from <see cref="Prepare"/> on.</summary>
    public Conf Conf => Driver.Link.Handshake.Conf;

    /// <summary>This task's place in the topology. It is there from <see cref="Prepare"/> on.</summary>
    public TaskContext Context => Driver.Link.Handshake.Context;

    /// <summary>The system's clock, or the fake one in a test harness. It is there from <see cref="Prepare"/> on.</summary>
    public TimeProvider Clock => Driver.Link.Clock;

    /// <summary>The host's log. <see cref="System.Diagnostics.Trace"/> leads there too.</summary>
    public ComponentLog Log { get; } = new();

    /// <summary>Counters, gauges and histograms.</summary>
    public ComponentMetrics Metrics { get; }

    internal Driver Driver => _driver ?? throw NotRunning();

    internal bool IsAttached => _driver is not null;

    /// <summary>Runs once, before any input. It may emit. If it throws, the process exits.</summary>
    public virtual void Prepare() { }

    /// <summary>Override this in place of <see cref="Prepare"/> to await something.</summary>
    public virtual Task PrepareAsync()
    {
        Prepare();
        return Task.CompletedTask;
    }

    /// <summary>Runs once, after the last input has been handled. It may emit; nothing emitted after it is sent.</summary>
    public virtual void Close() { }

    /// <summary>Override this in place of <see cref="Close"/> to await something.</summary>
    public virtual Task CloseAsync()
    {
        Close();
        return Task.CompletedTask;
    }

    /// <summary>
    /// Emits a tuple, with one value for each field of the stream. A bolt's emit is anchored to the input being handled.
    /// A lone null is one nil, and a lone array is one list unless it is an <c>object?[]</c>.
    /// The call blocks while the bolts downstream are full.
    /// </summary>
    /// <exception cref="ValueException">A value cannot be sent exactly. Nothing is emitted.</exception>
    /// <exception cref="EmitException">The tuple does not fit the stream. Nothing is emitted.</exception>
    [MethodImpl(Hot.Inline)]
    public void Emit(params object?[]? values) => Driver.EmitPlainly(values);

    /// <summary>Holds off this task's timeouts for a while; call it before the slow work. On Storm it does nothing.</summary>
    public void ExtendTimeout(TimeSpan time)
    {
        ArgumentOutOfRangeException.ThrowIfLessThan(time, TimeSpan.Zero);
        Driver.Outbox.Extend((long)Math.Ceiling(time.TotalMilliseconds));
    }

    /// <summary>
    /// Serves the host over standard input and output, and finishes when the host has closed the input and
    /// <see cref="Close"/> has run. If the component cannot go on, the process exits with status 1.
    /// </summary>
    public Task RunAsync()
    {
        var (input, output) = Descriptors.Claim();
        Debugging.WaitIfAsked();
        var runner = new Runner(this, input, output);
        return Task.Factory.StartNew(runner.Run, CancellationToken.None, TaskCreationOptions.LongRunning, TaskScheduler.Default);
    }

    internal Driver Attach(Link link)
    {
        if (IsAttached) throw new InvalidOperationException($"This {GetType().Name} has run already; make a new one.");
        Join(CreateDriver(link));
        return Driver;
    }

    internal void Join(Driver driver) => (_driver, Log.Outbox) = (driver, driver.Outbox);

    private protected abstract Driver CreateDriver(Link link);

    private InvalidOperationException NotRunning() =>
        new($"{GetType().Name} is not running yet. Do this in Prepare or later, under RunAsync or a test harness.");
}
