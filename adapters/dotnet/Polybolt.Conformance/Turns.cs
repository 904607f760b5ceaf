using System.Numerics;

namespace Polybolt.Conformance;

internal sealed class ScriptedKeyed : KeyedBolt<object>
{
    public override IReadOnlyList<Type> RetryOn => Script.Listed;

    public override void Prepare()
    {
        try
        {
            Script.EmitIfSet(this, "conformance.greet", "started");
        }
        catch (EmitException)
        {
            Log.Warn("refused");
        }
    }

    public override void Process(StreamTuple tuple, KeyState<object> state)
    {
        var arg = tuple["arg"];
        switch (tuple["do"], arg)
        {
            case ("other", _): With(stream: "other").Emit(arg); break;
            case ("whoami", _): Note(state.Key, tuple.Source, tuple.Stream, tuple.Time); break;
            case ("get", _): Emit(state.Value); break;
            case ("set", _): state.Value = arg; break;
            case ("push", _): ((List<object?>)state.Value!).Add(arg); break;
            case ("spoil", _): state.Value = BigInteger.Pow(2, 70); break;
            case ("timer", List<object?> and [string name, long time, string clock]):
                state.SetTimer(name, time, Enum.Parse<TimerClock>(clock, ignoreCase: true));
                break;
            case ("cancel", string name): state.CancelTimer(name); break;
            case ("clear", _): state.Clear(); break;
            case ("append", List<object?> and [string name, var value]): state.List<object?>(name).Add(value); break;
            case ("put", List<object?> and [string name, var key, var value]): Map(name)[key] = value; break;
            case ("remove", List<object?> and [string name, var key]): Map(name).Remove(key); break;
            case ("lookup", List<object?> and [string name, var key]): Note(Map(name).TryGetValue(key, out var found) ? [found] : []); break;
            case ("read_list", string name): Emit(state.List<object?>(name)); break;
            case ("read_map", string name): Emit(Map(name).Select(entry => new[] { entry.Key, entry.Value })); break;
            case ("count_list", string name): Emit(state.List<object?>(name).Count); break;
            case ("count_map", string name): Emit(Map(name).Count); break;
            case ("drop_list", string name): state.List<object?>(name).Clear(); break;
            case ("drop_map", string name): Map(name).Clear(); break;
            case ("reuse", _):
                List<object?> list = [arg];
                Emit(list);
                state.List<object?>("log").Add(list);
                Map("latest")["k"] = list;
                list.Add(arg);
                break;
            default: Script.ObeyAsAnyBolt(this, tuple); break;
        }

        StateMap<object?, object?> Map(string name) => state.Map<object?, object?>(name);
    }

    public override void OnTimer(string name, KeyState<object> state)
    {
        Note(name, state.Time, state.Key, state.Value);
        if (name == "fail") throw new InvalidOperationException("timer failed");
        if (name == "again") state.SetTimer(name, state.Time + 10);
    }

    private void Note(params List<object?> items) => Emit(items);
}

internal sealed class ScriptedWindow : WindowBolt<object?>
{
    public override IReadOnlyList<Type> RetryOn => Script.Listed;

    public override object? Init() => new List<object?> { "init" };

    public override object? Add(object? accumulator, StreamTuple tuple)
    {
        switch (tuple.Get<string>("do"))
        {
            case "set": return tuple["arg"];
            case "add": ((List<object?>)accumulator!).Add(tuple["arg"]); break;
            case "whoami": ((List<object?>)accumulator!).Add(new List<object?> { tuple.Source, tuple.Stream, tuple.Time }); break;
            default: Script.ObeyAsAnyBolt(this, tuple); break;
        }
        return accumulator;
    }

    public override object? Merge(object? first, object? second) => new List<object?> { first, second };

    public override void Result(object? accumulator, TimeWindow window)
    {
        Emit(new List<object?> { window.Key, window.Start, window.End, accumulator });
        if (accumulator is "fail") throw new InvalidOperationException("result failed");
    }
}
