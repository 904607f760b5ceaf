using System.Diagnostics;

namespace Polybolt.Running;

/// <summary>Under <c>polybolt run --debug</c>, holds the bolt back until a debugger can see its first tuple.</summary>
internal static class Debugging
{
    private const string Variable = "POLYBOLT_DEBUG";
    private const int LookPeriodMs = 100;

    public static void WaitIfAsked()
    {
        if (Environment.GetEnvironmentVariable(Variable) is not null) Wait();
    }

    private static void Wait()
    {
        // This process's own children are not being debugged.
        Environment.SetEnvironmentVariable(Variable, null);
        var hasTerminal = !Console.IsErrorRedirected;
        var otherwise = hasTerminal ? ", or press Enter to go on without one" : "";
        Console.Error.WriteLine($"Attach a debugger to process {Environment.ProcessId}{otherwise}.");
        while (!Debugger.IsAttached)
        {
            if (!hasTerminal) Thread.Sleep(LookPeriodMs);
            else if (Wire.Descriptors.TakeTerminalLine(LookPeriodMs)) return;
        }
    }
}
