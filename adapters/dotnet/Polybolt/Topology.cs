using System.Runtime.CompilerServices;
using Polybolt.Topologies;
using Polybolt.Wire;

namespace Polybolt;

/// <summary>
/// Spouts, bolts and sinks, and their wiring, for <c>polybolt run</c> of this program.
/// The host runs the program once for its description, and again for each task of a class.
/// </summary>
/// <remarks>The compiler fills in each <c>file</c> and <c>line</c>, which the host's errors then name.</remarks>
public sealed class Topology
{
    private readonly Description _description = new();
    private readonly Dictionary<string, Func<Component>> _classes = [];

    /// <summary>Begins a topology.</summary>
    public Topology(string name, TopologyKeys? keys = null, [CallerFilePath] string file = "", [CallerLineNumber] int line = 0)
    {
        _description.Add([], new { name }, isClass: false, file, line);
        if (keys is not null) _description.Add([], keys, isClass: false, file, line);
    }

    /// <summary>Adds a spout with <c>Kafka</c>, <c>File</c> or <c>Command</c>, and gives an input from it.</summary>
    public Input Spout(string name, SpoutKeys keys, [CallerFilePath] string file = "", [CallerLineNumber] int line = 0) =>
        Add("spouts", name, null, keys, file, line);

    /// <summary>Adds a spout that is a class of this program.</summary>
    public Input Spout<T>(string name, SpoutKeys? keys = null, [CallerFilePath] string file = "", [CallerLineNumber] int line = 0)
        where T : Spout, new() => Add("spouts", name, () => new T(), keys ?? new(), file, line);

    /// <summary>Adds a spout that <paramref name="create"/> makes.</summary>
    public Input Spout(
        string name, Func<Spout> create, SpoutKeys keys, [CallerFilePath] string file = "", [CallerLineNumber] int line = 0) =>
        Add("spouts", name, create, keys, file, line);

    /// <summary>
    /// Adds a bolt in any language by its <c>Command</c>, or one that the host runs by its <c>Aggregate</c>, <c>Dedupe</c> or
    /// <c>Join</c>. It gives an input from that bolt.
    /// </summary>
    public Input Bolt(string name, BoltKeys keys, [CallerFilePath] string file = "", [CallerLineNumber] int line = 0) =>
        Add("bolts", name, null, keys, file, line);

    /// <summary>Adds a bolt that is a class of this program.</summary>
    public Input Bolt<T>(string name, BoltKeys keys, [CallerFilePath] string file = "", [CallerLineNumber] int line = 0)
        where T : Component, new() => Add("bolts", name, () => new T(), keys, file, line);

    /// <summary>Adds a bolt that <paramref name="create"/> makes; for a state, it makes each shard's.</summary>
    public Input Bolt(
        string name, Func<Component> create, BoltKeys keys, [CallerFilePath] string file = "", [CallerLineNumber] int line = 0) =>
        Add("bolts", name, create, keys, file, line);

    /// <summary>Adds a sink.</summary>
    public void Sink(string name, SinkKeys keys, [CallerFilePath] string file = "", [CallerLineNumber] int line = 0) =>
        Add("sinks", name, null, keys, file, line);

    /// <summary>Does what the host started this program for: describes it, or serves as one task.</summary>
    public Task RunAsync()
    {
        switch (Environment.GetEnvironmentVariable("POLYBOLT_TOPOLOGY")?.Split(':', 2))
        {
            case ["describe"]:
                return Descriptors.Claim().Output.WriteAsync(_description.ToLine()).AsTask();
            case ["serve", var name] when _classes.TryGetValue(name, out var create):
                var component = create();
                return component is State ? State.RunAsync(() => (State)create()) : component.RunAsync();
            case ["serve", var name]:
                return Quit($"polybolt: this time the program has no class for \"{name}\"; "
                    + "it must build the same topology at every start");
            default:
                return Quit("this is a topology: start it with `polybolt run` and its .cs, .csproj or .dll file");
        }
    }

    private static Task Quit(string why)
    {
        Console.Error.WriteLine(why);
        Environment.Exit(1);
        return Task.CompletedTask;
    }

    private Input Add(string section, string name, Func<Component>? create, Keys keys, string file, int line)
    {
        if (create is not null) _classes[name] = create;
        _description.Add([section, name], keys, create is not null, file, line);
        return name;
    }
}
