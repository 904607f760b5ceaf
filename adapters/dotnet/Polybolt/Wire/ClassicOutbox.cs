using System.Globalization;
using Polybolt.Values;

namespace Polybolt.Wire;

/// <summary>Writes Storm's messages, and none that would kill a Storm worker.</summary>
internal sealed class ClassicOutbox(Action<ReadOnlySpan<byte>> send, Codec codec, int maxFrameBytes)
    : Outbox(send, codec, maxFrameBytes)
{
    private readonly ByteBuffer _message = new();
    private readonly ByteBuffer _waiting = new();

    protected override int WaitingBytes => _waiting.Length;

    public static void Encode(ReadOnlySpan<byte> message, Codec codec, ByteBuffer target)
    {
        if (codec == Codec.Msgpack)
        {
            target.Append(message);
            return;
        }
        MsgpackToJson.Transcode(message, target);
        target.Append("\nend\n"u8);
    }

    protected override void WriteEmit(in Route route, ReadOnlySpan<StreamTuple> anchors, ReadOnlySpan<byte> tuple)
    {
        var message = Begin("emit"u8);
        message.Key("tuple"u8).Append(tuple);
        message.Key("stream"u8).WriteText(route.Stream, lossy: true);
        if (route.Task is { } task) message.Key("task"u8).WriteInteger(task);
        // As text, because Storm's msgpack serializer would turn a number into text anyway.
        if (route.Number is { } number) message.Key("id"u8).WriteText(number.ToString(CultureInfo.InvariantCulture));
        message.Key("need_task_ids"u8).WriteBool(route.AsksTaskIds);
        var open = anchors.IsEmpty ? 0 : WriteOpenAnchors(message.Key("anchors"u8), anchors);
        End();
        if (open < anchors.Length) WriteLog(Severity.Warn, "An emit lost its anchor to a tuple that was already acked or failed.");
    }

    protected override void WriteAck(StreamTuple tuple) => WriteOutcome("ack"u8, tuple);

    protected override void WriteFail(List<StreamTuple> tuples, Fault fault)
    {
        WriteError(fault.Error);
        foreach (var tuple in tuples) WriteOutcome("fail"u8, tuple);
    }

    protected override void WriteLog(Severity severity, string text)
    {
        var message = Begin("log"u8);
        message.Key("msg"u8).WriteText(text, lossy: true);
        message.Key("level"u8).WriteInteger((int)severity);
        End();
    }

    protected override void WriteFatal(string why) => WriteError(why);

    protected override void WriteSync(bool ended)
    {
        Begin("sync"u8);
        End();
    }

    protected override ReadOnlySpan<byte> Seal() => _waiting.Written;

    protected override void Reset() => _waiting.Clear();

    private static int WriteOpenAnchors(ByteBuffer target, ReadOnlySpan<StreamTuple> anchors)
    {
        var (place, count) = (target.OpenList(), 0);
        foreach (var anchor in anchors)
        {
            if (anchor.IsSettled) continue;
            target.Append(anchor.ClassicId);
            count++;
        }
        target.Patch(place, count);
        return count;
    }

    private void WriteOutcome(ReadOnlySpan<byte> command, StreamTuple tuple)
    {
        Begin(command).Key("id"u8).Append(tuple.ClassicId);
        End();
    }

    private void WriteError(string text)
    {
        Begin("error"u8).Key("msg"u8).WriteText(text, lossy: true);
        End();
    }

    private MapWriter Begin(ReadOnlySpan<byte> command)
    {
        _message.Clear();
        var message = new MapWriter(_message);
        message.Key("command"u8).WriteUtf8(command);
        return message;
    }

    private void End() => Encode(_message.Written, Codec, _waiting);
}
