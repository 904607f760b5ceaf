using Polybolt.Running;
using Polybolt.Values;
using Polybolt.Wire;

namespace Polybolt.Tests;

internal static class SerialTests
{
    public static async Task EachTupleIsAnsweredOnceWhileAnotherThreadFailsAndFlushes()
    {
        const int Count = 50_000;
        var answers = new List<long>();
        void Receive(ReadOnlySpan<byte> frame)
        {
            var report = new Packed(frame[sizeof(int)..].ToArray()).Entries();
            answers.AddRange(report.At("acks").RangeIds());
            answers.AddRange(report.At("fails").Items().SelectMany(fail => fail.Entries().At("ids").RangeIds()));
        }

        StreamTuple? latest = null;
        var bolt = new Lambda((self, tuple) =>
        {
            Volatile.Write(ref latest, tuple);
            if (tuple.Id % 1000 == 7) throw new FormatException();
            self.AutoAck = tuple.Id % 1000 != 500;
            if (!self.AutoAck) self.Ack(tuple);
        });
        var handshake = new Handshake(ValueEncoder.Pack(new Map()), Codec.Msgpack);
        var outbox = new FramedOutbox(Receive, Codec.Msgpack, 1 << 20);
        var driver = (BoltDriver)bolt.Attach(new Link(handshake, outbox, TimeProvider.System, _ => { }));
        var rows = Enumerable.Repeat(new[] { "a" }, Count);
        var frame = new Map { ["source"] = "in", ["stream"] = "default", ["task"] = 1, ["id"] = 0, ["tuples"] = rows };

        var handling = Task.Run(() => driver.AcceptAsync(new TupleReader(ValueEncoder.Pack(frame).Entries(), handshake)));
        while (!handling.IsCompleted)
        {
            if (Volatile.Read(ref latest) is { } tuple) bolt.Fail(tuple);
            outbox.Flush();
        }
        await handling;
        bolt.Fail(latest!);
        outbox.Flush();
        Check.That(answers.Order().SequenceEqual(Enumerable.Range(0, Count).Select(id => (long)id)));
    }
}
