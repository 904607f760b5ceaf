using System.Diagnostics.CodeAnalysis;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using Microsoft.Win32.SafeHandles;

namespace Polybolt.Wire;

/// <summary>Moves the protocol to private descriptors, so that no print, library or child process can disturb it.</summary>
internal static class Descriptors
{
    private const string ChildVariable = "POLYBOLT_CHILD";
    private const int StandardInput = 0;
    private const int StandardOutput = 1;
    private const int StandardError = 2;
    private const short Readable = 1;

    private static (Stream Input, Stream Output)? _claimed;

    /// <summary>Returns the protocol's streams. Standard output becomes standard error, and standard input empty.</summary>
    public static (Stream Input, Stream Output) Claim()
    {
        if (_claimed is { } claimed) return claimed;
        _claimed = claimed = (PrivateCopy(StandardInput, FileAccess.Read), PrivateCopy(StandardOutput, FileAccess.Write));
        using var empty = File.OpenHandle("/dev/null");
        Check(Dup2((int)empty.DangerousGetHandle(), StandardInput));
        Check(Dup2(StandardError, StandardOutput));
        // Console makes its own copy of descriptor 1 at its first use, which may have come already.
        Console.SetOut(Console.Error);
        return claimed;
    }

    /// <summary>Waits this long for a line on the terminal that the host has lent as standard error, and drops it.</summary>
    public static bool TakeTerminalLine(int milliseconds)
    {
        var wanted = new Polled { Descriptor = StandardError, Events = Readable };
        if (Poll(ref wanted, 1, milliseconds) <= 0) return false;
        using var terminal = PrivateCopy(StandardError, FileAccess.Read);
        _ = terminal.Read(new byte[4096]);
        return true;
    }

    [ModuleInitializer]
    [SuppressMessage("Usage", "CA2255", Justification = "The program may print before it calls the library.")]
    internal static void ClaimEarly()
    {
        if (Environment.GetEnvironmentVariable(ChildVariable) != "1") return;
        // This process's own children are not components.
        Environment.SetEnvironmentVariable(ChildVariable, null);
        Claim();
    }

    private static FileStream PrivateCopy(int descriptor, FileAccess access)
    {
        var copy = Check(Dup(descriptor));
        // FIOCLEX sets close-on-exec. Unlike fcntl it needs no variadic argument, which P/Invoke cannot pass everywhere.
        Check(Ioctl(copy, OperatingSystem.IsLinux() ? 0x5451u : 0x20006601u));
        return new FileStream(new SafeFileHandle(copy, ownsHandle: true), access, bufferSize: 0);
    }

    private static int Check(int result) => result >= 0
        ? result
        : throw new IOException($"Cannot take over standard input and output: {Marshal.GetLastPInvokeErrorMessage()}");

    [DllImport("libc", EntryPoint = "dup", SetLastError = true)]
    private static extern int Dup(int descriptor);

    [DllImport("libc", EntryPoint = "dup2", SetLastError = true)]
    private static extern int Dup2(int from, int to);

    [DllImport("libc", EntryPoint = "ioctl", SetLastError = true)]
    private static extern int Ioctl(int descriptor, nuint request);

    [DllImport("libc", EntryPoint = "poll")]
    private static extern int Poll(ref Polled wanted, nuint count, int milliseconds);

    [StructLayout(LayoutKind.Sequential)]
    private struct Polled
    {
        public int Descriptor;
        public short Events;
        public short Returned;
    }
}
