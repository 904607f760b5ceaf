using System.Diagnostics;

namespace Polybolt.Tests;

/// <summary>The components that <see cref="ProcessTests"/> and <see cref="ReadmeTests"/> run as real processes.</summary>
internal static class Components
{
    public static Task RunAsync(string name)
    {
        if (name == "noisy") Console.WriteLine("before the library is called");
        return name == "readme" ? Samples.Program.RunAsync() : Create(name).RunAsync();
    }

    private static Component Create(string name) => name switch
    {
        "noisy" => new Lambda((bolt, _) =>
        {
            using var child = Process.Start("sh", ["-c", "cat; echo from a child; [ -z \"$POLYBOLT_CHILD\" ]"]);
            child.WaitForExit();
            bolt.Emit(child.ExitCode);
        }),
        "broken" => new Lambda((_, _) => { }) { OnPrepare = _ => throw new TimeoutException("no model") },
        "background" => Background(),
        "asking" => new AsyncLambda(async (bolt, _) =>
        {
            await Task.Yield();
            bolt.Emit(bolt.With().EmitForTaskIds("ask"));
        }),
        "stuck" => new Lambda((_, tuple) => Thread.Sleep(tuple[0] is "hang" ? Timeout.Infinite : 0)),
        "late anchor" => new Lambda((bolt, tuple) =>
        {
            bolt.Ack(tuple);
            bolt.Emit(1);
        }),
        _ => throw new ArgumentException(name),
    };

    // It answers from another thread, and only once the main loop has nothing left to do.
    private static Lambda Background() => new((bolt, tuple) => Task.Run(() =>
    {
        SpinWait.SpinUntil(() => !bolt.Driver.Outbox.Attended);
        bolt.With(anchors: [tuple]).Emit("late");
        bolt.Ack(tuple);
    }))
    { AutoAck = false };
}
