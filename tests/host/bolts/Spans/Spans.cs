using Polybolt;

await new Spans().RunAsync();

/// <summary>Marks the start and the end of each handler.</summary>
internal sealed class Spans : AsyncBolt
{
    public override async Task ProcessAsync(StreamTuple tuple, CancellationToken cancellationToken)
    {
        Emit(tuple["key"], tuple["n"], "enter");
        await Task.Delay(5, cancellationToken);
        Emit(tuple["key"], tuple["n"], "leave");
    }
}
