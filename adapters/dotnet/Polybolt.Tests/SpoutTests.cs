using Polybolt.Testing;

namespace Polybolt.Tests;

/// <summary>When a spout that has finished is asked again.</summary>
internal static class SpoutTests
{
    public static async Task AnAckLeavesItFinished()
    {
        var (spout, harness) = await FinishedAsync(new Retrying());
        harness.Ack(1);
        harness.Next();
        Check.Equal((true, 1), (harness.Ended, spout.Calls));
    }

    public static async Task AFailureThatItDoesNotHearLeavesItFinished()
    {
        var (spout, harness) = await FinishedAsync(new Deaf());
        harness.Fail(1);
        harness.Next();
        Check.Equal((true, 1), (harness.Ended, spout.Calls));
    }

    public static async Task AFailureThatItHearsReopensItUntilItEmitsNothing()
    {
        var (spout, harness) = await FinishedAsync(new Retrying());
        harness.Fail(2);
        harness.Fail(1);
        harness.Next(2);
        Check.Equal((false, 3), (harness.Ended, spout.Calls));
        harness.Next(5);
        Check.Equal((true, 4), (harness.Ended, spout.Calls));
        Check.Items(harness.Emitted.Select(emitted => emitted.Values[0]), 1, 2, 2, 1);
    }

    public static async Task FinishingAgainEndsItAtOnce()
    {
        var (spout, harness) = await FinishedAsync(new Retrying());
        harness.Fail(1);
        harness.Fail(2);
        spout.Finish();
        harness.Next();
        Check.Equal((true, 1), (harness.Ended, spout.Calls));
    }

    private static async Task<(Deaf, SpoutHarness)> FinishedAsync(Deaf spout)
    {
        var harness = await SpoutHarness.StartAsync(spout);
        harness.Next(3);
        Check.Equal((true, 1), (harness.Ended, spout.Calls));
        return (spout, harness);
    }

    /// <summary>Emits two tuples and finishes, in its first call.</summary>
    private class Deaf : Spout
    {
        public int Calls { get; private set; }

        protected Queue<object> Again { get; } = [];

        public override void Next()
        {
            if (Again.TryDequeue(out var id)) With(id).Emit(id);
            if (++Calls > 1) return;
            With(id: 1).Emit(1);
            With(id: 2).Emit(2);
            Finish();
        }
    }

    private sealed class Retrying : Deaf
    {
        public override void Fail(object id) => Again.Enqueue(id);
    }
}
