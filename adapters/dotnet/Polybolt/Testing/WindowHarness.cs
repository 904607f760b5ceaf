using System.Numerics;
using Polybolt.Values;

namespace Polybolt.Testing;

/// <summary>Tests a window bolt with no host. As in the host, hopping windows share parts, and sessions are merged.</summary>
public sealed class WindowHarness : TurnHarness
{
    private readonly long _size;
    private readonly long _every;
    private readonly long? _gap;

    // A part is a session, or the longest span that no window's bound cuts.
    private readonly List<(Span Span, Packed Accumulator)> _parts = [];
    private readonly List<Span> _open = [];

    private WindowHarness(KeyedBoltBase bolt, HarnessOptions options) : base(bolt, options, "window")
    {
        _gap = (long?)options.WindowGap?.TotalMilliseconds;
        _size = (long?)options.WindowSize?.TotalMilliseconds ?? 0;
        _every = (long?)options.WindowEvery?.TotalMilliseconds ?? _size;
        var isValid = _gap is null ? _every > 0 && _every <= _size : _gap > 0 && (_size, _every, options.EmitUpdates) == (0, 0, false);
        if (!isValid) throw new ArgumentException("Set WindowSize, with a WindowEvery that is no longer; or WindowGap alone.");
    }

    /// <summary>The windows that have a tuple and have not closed, in the order in which they will.</summary>
    public IReadOnlyList<TimeWindow> OpenWindows =>
        [.. InOrder(_open).Select(window => new TimeWindow(new StateKey(window.Key.Value), window.Start, window.End))];

    /// <summary>Makes a harness and runs the bolt's start-up hook. The key is <see cref="HarnessOptions.KeyFields"/>.</summary>
    public static async Task<WindowHarness> StartAsync<TAccumulator>(WindowBolt<TAccumulator> bolt, HarnessOptions options)
    {
        ArgumentNullException.ThrowIfNull(options);
        var harness = new WindowHarness(bolt, options);
        await harness.StepAsync(harness.Driver.PrepareAsync).ConfigureAwait(false);
        return harness;
    }

    private protected override bool Accept(FedTuple tuple) => _gap is { } gap ? AddToSession(tuple, gap) : AddToWindows(tuple);

    private protected override void RunDue()
    {
        foreach (var window in InOrder(_open.Where(window => HasEnded || window.End <= Watermark)))
        {
            EmitResult(window);
            _open.Remove(window);
            _parts.RemoveAll(part => window.Overlaps(part.Span) && !_open.Exists(part.Span.Overlaps));
        }
    }

    private static List<Span> InOrder(IEnumerable<Span> windows) =>
        [.. windows.OrderBy(window => window.End).ThenBy(window => window.Key.Id, StringComparer.Ordinal)];

    private static long Floor(long time, long step) => time - (((time % step) + step) % step);

    private bool AddToSession(FedTuple tuple, long gap)
    {
        if (tuple.Time < Watermark) return false;
        var own = new Span(tuple.Key, tuple.Time, tuple.Time + gap);
        List<Span> joined = [own, .. _open.Where(own.Overlaps)];
        var session = own with { Start = joined.Min(span => span.Start), End = joined.Max(span => span.End) };
        if (TryAdd(tuple, session))
        {
            _open.RemoveAll(own.Overlaps);
            _open.Add(session);
        }
        return true;
    }

    private bool AddToWindows(FedTuple tuple)
    {
        var windows = new List<Span>();
        for (var start = Floor(tuple.Time, _every); start + _size > Math.Max(tuple.Time, Watermark); start -= _every)
        {
            windows.Insert(0, new Span(tuple.Key, start, start + _size));
        }
        if (windows.Count == 0) return false;
        var length = (long)BigInteger.GreatestCommonDivisor(_size, _every);
        var first = Floor(tuple.Time, length);
        if (TryAdd(tuple, new Span(tuple.Key, first, first + length)))
        {
            _open.AddRange(windows.FindAll(window => !_open.Contains(window)));
            if (Options.EmitUpdates) windows.ForEach(EmitResult);
        }
        return true;
    }

    /// <summary>Makes one part of the tuple and of all that the span has.</summary>
    private bool TryAdd(FedTuple tuple, Span span)
    {
        if (Merged(span) is not { } merged || Call(merged, tuple.Call) is not { } added) return false;
        _parts.RemoveAll(part => span.Overlaps(part.Span));
        _parts.Add((span, added.Value));
        return true;
    }

    private void EmitResult(Span window)
    {
        if (Merged(window) is { } merged) Call(merged, "result", window.Start, window.End);
    }

    private StoredKey? Merged(Span span)
    {
        var merged = new StoredKey(span.Key);
        foreach (var (_, accumulator) in _parts.Where(part => span.Overlaps(part.Span)).OrderBy(part => part.Span.Start))
        {
            merged = merged.Value.IsNil ? merged with { Value = accumulator } : Call(merged, "merge", accumulator.Items()[0]);
            if (merged is null) break;
        }
        return merged;
    }

    private sealed record Span(CanonicalKey Key, long Start, long End)
    {
        public bool Overlaps(Span other) => Key.Id == other.Key.Id && Start < other.End && other.Start < End;
    }
}
