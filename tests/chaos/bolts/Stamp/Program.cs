using System.Collections.Generic;
using Polybolt;

await new Stamp().RunAsync();

/// <summary>Adds C#'s letter to the trail of a part, joins the two, and gives them their record's key. Now and then a part waits for the next tick.</summary>
internal sealed class Stamp : Bolt
{
    private readonly Stack<StreamTuple> _kept = [];

    public override bool AutoAck => false;

    public override void Process(StreamTuple tuple)
    {
        if (tuple.Get<long>("part") % 509 == 0) _kept.Push(tuple);
        else Finish(tuple);
    }

    public override void Tick()
    {
        while (_kept.TryPop(out var tuple)) Finish(tuple);
    }

    private void Finish(StreamTuple tuple)
    {
        var part = tuple.Get<long>("part");
        With(anchors: [tuple]).Emit($"k{part / 2 % 1000}", $"{tuple.Get<string>("trail")}c{part}");
        Ack(tuple);
    }
}
