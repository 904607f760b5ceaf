namespace Polybolt.Running;

/// <summary>Keeps an instance for each shard, for as long as its memory is sure to match its store.</summary>
internal sealed class StateDriver(Component component, Func<State> create, Link link) : ShareDriver(component, link)
{
    private readonly SortedDictionary<int, (State State, long Txid)> _shards = [];
    private List<StreamTuple> _share = [];
    private State? _latest;
    private bool _hasWarned;

    public override string Kind => "state";

    protected override IReadOnlyList<Type> RetryOn => _latest?.RetryOn ?? [];

    public override Task PrepareAsync() => Link.Handshake.Shards is null
        ? Refuse("This bolt is a state, so the topology needs `exactly_once`, and the bolt `state: {shards: N}`.")
        : Task.CompletedTask;

    public override async Task ForgetAsync()
    {
        foreach (var shard in _shards.Keys.ToList()) await DiscardAsync(shard).ConfigureAwait(false);
    }

    public override Task CloseAsync() => ForgetAsync();

    protected override void Open(Batch batch) => _share = [];

    protected override void Add(StreamTuple tuple) => _share.Add(tuple);

    protected override async Task FinishAsync(Batch batch)
    {
        var (shard, tuples) = (batch.Shard, _share);
        _share = [];
        if (_shards.TryGetValue(shard, out var kept) && kept.Txid != batch.Txid - 1)
        {
            await DiscardAsync(shard).ConfigureAwait(false);
        }
        var state = _shards.ContainsKey(shard) ? kept.State : await StartAsync(shard).ConfigureAwait(false);
        (_shards[shard], _latest) = ((state, batch.Txid), state);
        try
        {
            MayEmit = true;
            await state.BeginCommitAsync(batch).ConfigureAwait(false);
            await state.UpdateAsync(tuples).ConfigureAwait(false);
            await state.CommitAsync(batch).ConfigureAwait(false);
        }
        catch (Exception error) when (Cause(error) is not FatalException)
        {
            await DiscardAsync(shard).ConfigureAwait(false);
            throw;
        }
        if (tuples.Count == 0 || batch.WasChecked || _hasWarned) return;
        _hasWarned = true;
        state.Log.Warn($"{state.GetType().Name} committed without checking its stored txid, so a store that has lost data "
            + "would go unnoticed: write only if batch.IsNew(storedJournalId, storedTxid).");
    }

    private async Task<State> StartAsync(int shard)
    {
        var state = create();
        var name = state.GetType().Name;
        if (state.IsAttached) throw new FatalException($"Each shard needs a new {name}, and this one has been used already.");
        if (IsAsyncVoid(state.BeginCommit) || IsAsyncVoid(state.Update) || IsAsyncVoid(state.Commit))
        {
            throw new FatalException(
                $"{name} has an async void hook, so its commit would end at the first await: override the …Async twin.");
        }
        state.Shard = shard;
        state.Join(this);
        _latest = state;
        await state.PrepareAsync().ConfigureAwait(false);
        Transient.CheckListed(state, state.RetryOn);
        return state;
    }

    private async Task DiscardAsync(int shard)
    {
        MayEmit = false;
        _shards.Remove(shard, out var kept);
        try
        {
            await kept.State.CloseAsync().ConfigureAwait(false);
        }
        catch (Exception error)
        {
            Outbox.Log(Severity.Error, error.ToString());
        }
    }
}
