using System.Buffers.Binary;
using System.Diagnostics;
using Polybolt.Values;
using Polybolt.Wire;

namespace Polybolt.Tests;

/// <summary>Plays the host to a real process: one of <see cref="Components"/>, or a conformance subject.</summary>
internal sealed class Host : IDisposable
{
    public static readonly (Codec Codec, bool Framed)[] Modes =
        [(Codec.Msgpack, true), (Codec.Json, true), (Codec.Msgpack, false), (Codec.Json, false)];

    private readonly DirectoryInfo _pidDir = Directory.CreateTempSubdirectory("polybolt-");
    private readonly Process _process;
    private readonly Task<string> _errors;
    private readonly Inbox _inbox;
    private readonly Codec _codec;
    private readonly bool _framed;

    public Host(string component, Codec codec = Codec.Msgpack, bool framed = true, Map? offer = null)
    {
        string[] arguments = component.Split(':') is ["subject", _]
            ? [Path.Combine(AppContext.BaseDirectory, "Polybolt.Conformance.dll")]
            : [typeof(Host).Assembly.Location, "--component", component];
        _process = Process.Start(new ProcessStartInfo(Environment.ProcessPath!, arguments)
        {
            RedirectStandardInput = true,
            RedirectStandardOutput = true,
            RedirectStandardError = true,
            Environment = { ["POLYBOLT_CHILD"] = framed ? "1" : null, ["POLYBOLT_SUBJECT"] = component.Split(':')[^1] },
        })!;
        (_codec, _framed) = (codec, framed);
        _errors = _process.StandardError.ReadToEndAsync();
        _inbox = new Inbox(_process.StandardOutput.BaseStream);
        Write(Encode(Greeting(offer ?? []), codec, framed: false));
    }

    public static byte[] Encode(object? value, Codec codec, bool framed)
    {
        var (packed, buffer) = (ValueEncoder.Pack(value), new ByteBuffer());
        if (codec == Codec.Json) MsgpackToJson.Transcode(packed.Bytes, buffer);
        else buffer.Append(packed.Bytes);
        if (!framed) return codec == Codec.Json ? [.. buffer.Written, .. "\nend\n"u8] : [.. buffer.Written];
        byte[] frame = [0, 0, 0, 0, .. buffer.Written];
        BinaryPrimitives.WriteInt32BigEndian(frame, buffer.Length);
        return frame;
    }

    public Host Started()
    {
        var answer = _inbox.ReadMessage(_codec)!.Value.As<Map>();
        Check.Equal(_process.Id, answer["pid"]);
        Check.Equal($"{_process.Id}", _pidDir.GetFiles().Single().Name);
        Check.Equal(_framed, answer.ContainsKey("polybolt"));
        if (_framed) Until("ready");
        return this;
    }

    public void Write(byte[] bytes)
    {
        _process.StandardInput.BaseStream.Write(bytes);
        _process.StandardInput.BaseStream.Flush();
    }

    public void Send(object message) => Write(Encode(message, _codec, _framed));

    /// <summary>Sends tuples of <c>do</c> and <c>arg</c>, with ids from <paramref name="id"/>.</summary>
    public void Feed(int id, params (string Do, object? Arg)[] tuples)
    {
        var lists = tuples.Select(tuple => new[] { tuple.Do, tuple.Arg }).ToList();
        if (_framed) Send(new Map { ["op"] = "tuples", ["source"] = "in", ["task"] = 2, ["id"] = id, ["tuples"] = lists });
        else lists.ForEach(list => SendClassic($"t{id++}", "in", "default", list));
    }

    public void SendClassic(string id, string? source, string stream, object?[] row) =>
        Send(new Map { ["id"] = id, ["comp"] = source, ["stream"] = stream, ["task"] = source is "in" ? 2 : -1, ["tuple"] = row });

    public Map? Receive() => (_framed ? _inbox.ReadFrame(_codec) : _inbox.ReadMessage(_codec))?.As<Map>();

    /// <summary>Reads up to the first report or message that has the key, and the value if one is given.</summary>
    public Map Until(string key, object? value = null)
    {
        while (Receive() is { } message)
        {
            if (message.TryGetValue(key, out var found) && (value is null || value.Equals(found))) return message;
        }
        throw new EndOfStreamException($"The output ended with no {key} {value}: {_errors.Result}");
    }

    public (List<Map> Output, int Status, string Errors) Finish(bool closeInput = true)
    {
        if (closeInput) _process.StandardInput.Close();
        var output = new List<Map>();
        while (Receive() is { } message) output.Add(message);
        _process.WaitForExit();
        return (output, _process.ExitCode, _errors.Result);
    }

    public void Dispose()
    {
        _process.Kill();
        _process.Dispose();
        _pidDir.Delete(recursive: true);
    }

    private Map Greeting(Map offer)
    {
        var context = new Map
        {
            ["taskid"] = 1,
            ["task->component"] = new Map { ["1"] = "subject", ["2"] = "in", ["3"] = "picked" },
            ["stream->outputfields"] = "default other direct".Split(' ').ToDictionary(stream => stream, _ => new[] { "x" }),
            ["stream->target->grouping"] = new Map { ["direct"] = new Map { ["picked"] = new Map { ["type"] = "DIRECT" } } },
            ["source->stream->fields"] = new Map { ["in"] = new Map { ["default"] = new[] { "do", "arg" } } },
        };
        offer["versions"] = new[] { 2, 1 };
        offer["codecs"] = new[] { _codec == Codec.Json ? "json" : "msgpack" };
        if (_framed) context["polybolt"] = offer;
        return new Map { ["pidDir"] = _pidDir.FullName, ["conf"] = new Map { ["conformance.count"] = 2 }, ["context"] = context };
    }
}
