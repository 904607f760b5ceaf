using Polybolt.Values;

namespace Polybolt.Testing;

/// <summary>Tests a state with no host. Instances are made and closed just as in a topology.</summary>
/// <param name="create">Makes an instance.</param>
/// <param name="options">What the topology would say.</param>
public sealed class StateHarness(Func<State> create, HarnessOptions? options = null)
    : BatchHarness(new StateFactory(create), options ?? new HarnessOptions())
{
    /// <summary>Commits what has been fed as one batch, and gives what it emitted, without anchors.</summary>
    /// <exception cref="BatchException">A hook threw.</exception>
    public Task<IReadOnlyList<Emitted>> CommitAsync(Batch? batch = null) => RunFedAsync(batch);

    /// <summary>Commits a batch, and then again in a new instance, as after a crash just before the ack.</summary>
    /// <param name="stored">Reads the store, as anything that could be emitted. The repeat must leave it as it was.</param>
    /// <param name="batch">In place of <see cref="BatchHarness.Next"/>.</param>
    /// <exception cref="BatchException">A hook threw, or the repeat changed the store or emitted something else.</exception>
    public async Task<IReadOnlyList<Emitted>> CommitTwiceAsync(Func<object?> stored, Batch? batch = null)
    {
        ArgumentNullException.ThrowIfNull(stored);
        var first = await CommitAsync(batch).ConfigureAwait(false);
        var before = ValueEncoder.Pack(stored());
        var second = await ReplayAsync().ConfigureAwait(false);
        var after = ValueEncoder.Pack(stored());
        if (!ValueComparer.Same(before.As<object?>(), after.As<object?>()))
        {
            throw new BatchException($"The repeated commit changed the store from {before} to {after}.");
        }
        return first.SequenceEqual(second) ? first : throw new BatchException(
            $"The commit emitted ({string.Join("; ", first)}), but its repeat emitted ({string.Join("; ", second)}).");
    }

    /// <summary>Closes every instance, as the host has it do when another host has led.</summary>
    public Task ForgetAsync() => StepAsync(Shares.ForgetAsync);
}
