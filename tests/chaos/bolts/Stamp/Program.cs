using Polybolt;

await new Stamp().RunAsync();

/// <summary>Adds C#'s letter to the trail of a part, and writes both as one line.</summary>
internal sealed class Stamp : Bolt
{
    public override void Process(StreamTuple tuple) =>
        Emit($"{tuple.Get<string>("trail")}c{tuple.Get<long>("part")}");
}
