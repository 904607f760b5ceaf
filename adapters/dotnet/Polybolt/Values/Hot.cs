using System.Runtime.CompilerServices;

namespace Polybolt.Values;

/// <summary>How the methods that run for every tuple are compiled.</summary>
internal static class Hot
{
    /// <summary>Optimized from the first call. Left to the JIT's tiers, a run starts several times slower.</summary>
    public const MethodImplOptions Path = MethodImplOptions.AggressiveOptimization;

    /// <summary>Folded into the <see cref="Path"/> method that calls it.</summary>
    public const MethodImplOptions Inline = MethodImplOptions.AggressiveInlining;
}
