namespace Polybolt.Testing;

/// <summary>What the topology would say about the component under test.</summary>
public sealed record HarnessOptions
{
    /// <summary>The fields of a bolt's input.</summary>
    public IReadOnlyList<string> Fields { get; init; } = ["value"];

    /// <summary>The fields that the input is grouped by. Tuples that agree in them run one at a time, or share state.</summary>
    public IReadOnlyList<string> KeyFields { get; init; } = [];

    /// <summary>The fields of each input stream but the one that <see cref="Fields"/> describes.</summary>
    public Dictionary<(string Source, string Stream), string[]> OtherInputs { get; } = [];

    /// <summary>The fields of each output stream. If there are none, any emit is allowed.</summary>
    public Dictionary<string, string[]> Outputs { get; } = [];

    /// <summary>The configuration.</summary>
    public Dictionary<string, object?> Conf { get; } = [];

    /// <summary>The component of each task, by task id. The one under test is task 1, and its input comes from task 2.</summary>
    public Dictionary<int, string> Components { get; } = new() { [1] = "subject", [2] = BoltHarness.Source };

    /// <summary>How many tuples, or batches, are handled at once.</summary>
    public int Concurrency { get; init; } = 1;

    /// <summary>The topology's <c>batch.size</c>.</summary>
    public int? BatchSize { get; init; }

    /// <summary>The topology's <c>batch.age</c>.</summary>
    public TimeSpan? BatchAge { get; init; }

    /// <summary>A bolt's <c>exactly_once</c>, under which a handler's emits are all anchored.</summary>
    public bool ExactlyOnce { get; init; }

    /// <summary>A state's <c>state.shards</c>.</summary>
    public int Shards { get; init; } = 1;

    /// <summary>A keyed bolt's <c>order: time</c>.</summary>
    public bool OrderByTime { get; init; }

    /// <summary>A keyed bolt's <c>ttl</c>.</summary>
    public TimeSpan? Ttl { get; init; }

    /// <summary>A window bolt's <c>window.size</c>.</summary>
    public TimeSpan? WindowSize { get; init; }

    /// <summary>A window bolt's <c>window.every</c>, for hopping windows.</summary>
    public TimeSpan? WindowEvery { get; init; }

    /// <summary>A window bolt's <c>window.gap</c>, for sessions.</summary>
    public TimeSpan? WindowGap { get; init; }

    /// <summary>A window bolt's <c>emit: updates</c>. Each tuple counts as a batch.</summary>
    public bool EmitUpdates { get; init; }
}
