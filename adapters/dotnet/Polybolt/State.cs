using System.Reflection;
using Polybolt.Running;

namespace Polybolt;

/// <summary>
/// One shard of a store that takes each batch exactly once. A commit may be repeated, so write the data, the txid and the
/// journal id atomically, and only if <see cref="Batch.IsNew"/>.
/// </summary>
/// <remarks>
/// Each shard has an instance of its own, made and prepared at its first commit. It is closed, and a new one made, whenever
/// its memory may differ from the store: after a hook throws, before a repeated commit, and when another host has led.
/// <c>new MyState().RunAsync()</c> makes them with the constructor that takes no arguments.
/// </remarks>
public abstract class State : ExactlyOnceBolt
{
    /// <summary>This instance's shard, from 0. It is there from <see cref="Component.Prepare"/> on.</summary>
    public int Shard { get; internal set; }

    /// <summary>The topology's <c>state.shards</c>. It is there from <see cref="Component.Prepare"/> on.</summary>
    public int ShardCount => Driver.Link.Handshake.Shards ?? 0;

    /// <summary>Serves the host as <see cref="Component.RunAsync"/> does, with instances from <paramref name="create"/>.</summary>
    public static Task RunAsync(Func<State> create) => new StateFactory(create).RunAsync();

    /// <summary>Starts a commit. Every shard commits every batch, in order.</summary>
    public virtual void BeginCommit(Batch batch) { }

    /// <summary>Takes the shard's whole share of the batch, once, in a repeatable order. It may be empty.</summary>
    public virtual void Update(IReadOnlyList<StreamTuple> tuples) { }

    /// <summary>Makes the batch durable. A repeated commit must emit what the first did.</summary>
    public virtual void Commit(Batch batch) { }

    /// <summary>Override this in place of <see cref="BeginCommit"/> to await something.</summary>
    public virtual Task BeginCommitAsync(Batch batch)
    {
        BeginCommit(batch);
        return Task.CompletedTask;
    }

    /// <summary>Override this in place of <see cref="Update"/> to await something.</summary>
    public virtual Task UpdateAsync(IReadOnlyList<StreamTuple> tuples)
    {
        Update(tuples);
        return Task.CompletedTask;
    }

    /// <summary>Override this in place of <see cref="Commit"/> to await something.</summary>
    public virtual Task CommitAsync(Batch batch)
    {
        Commit(batch);
        return Task.CompletedTask;
    }

    private protected sealed override Driver CreateDriver(Link link)
    {
        var name = GetType().Name;
        var constructor = GetType().GetConstructor(BindingFlags.Instance | BindingFlags.Public | BindingFlags.NonPublic, [])
            ?? throw new InvalidOperationException(
                $"Each shard needs a new {name}, and its constructor takes arguments: use State.RunAsync(() => new {name}(…)).");
        return new StateDriver(this, () => (State)constructor.Invoke(BindingFlags.DoNotWrapExceptions, null, null, null), link);
    }
}

/// <summary>Stands for the states that a function makes.</summary>
internal sealed class StateFactory(Func<State> create) : Component
{
    private protected override Driver CreateDriver(Link link) => new StateDriver(this, create, link);
}
