using System.Text;
using Polybolt.Values;
using Polybolt.Wire;

namespace Polybolt.Tests;

internal static class CodecTests
{
    public static void GeneratedValuesSurviveMsgpack()
    {
        foreach (var value in Generate.Values(seed: 1, count: 2000)) Check.Equal(value, ValueEncoder.Pack(value).As<object?>());
    }

    public static void GeneratedValuesSurviveJson()
    {
        foreach (var value in Generate.Values(seed: 2, count: 2000)) Check.Equal(value, FromJson(ToJson(value)).As<object?>());
    }

    public static void ScalarsTakeTheFormsThatMsgpackSpecifies()
    {
        (object? Value, string Hex)[] cases =
        [
            (null, "C0"), (false, "C2"), (true, "C3"), (127, "7F"), (128, "CC80"), (256, "CD0100"), (65536, "CE00010000"),
            (1L << 32, "CF0000000100000000"), (ulong.MaxValue, "CFFFFFFFFFFFFFFFFF"), (-32, "E0"), (-33, "D0DF"), (-129, "D1FF7F"),
            (-32769, "D2FFFF7FFF"), (long.MinValue, "D38000000000000000"), (-0.0, "CB8000000000000000"), ("é", "A2C3A9"),
            (new byte[] { 0xbe }, "C401BE"),
        ];
        foreach (var (value, hex) in cases)
        {
            Check.Equal(hex, Convert.ToHexString(ValueEncoder.Pack(value).Bytes));
            Check.Equal(value, FromHex(hex).As<object?>());
        }
    }

    public static void LongerFormsThanNeededAreRead()
    {
        Check.Equal(1.5, FromHex("CA3FC00000").As<object?>());
        Check.Equal(1, FromHex("D30000000000000001").As<object?>());
        Check.Equal(new Map { ["a"] = new[] { "b" } }, FromHex("DE0001DB0000000161DC0001DA000162").As<object?>());
    }

    public static void TextAndBytesSurviveAtEveryChangeOfHeader()
    {
        foreach (var length in new[] { 16384, 16385, 21845, 21846, 65535, 65536 })
        {
            foreach (var value in new object[] { new string('a', length), new string('漢', length), new byte[length] })
            {
                Check.Equal(value, ValueEncoder.Pack(value).As<object?>());
            }
        }
    }

    public static void JsonTakesTheFormsThatTheProtocolSpecifies()
    {
        Check.Equal("[1.0,-0.0,18446744073709551615]", ToJson(new object[] { 1.0, -0.0, ulong.MaxValue }));
        Check.Equal("""{"$float":"-Infinity"}""", ToJson(double.NegativeInfinity));
        Check.Equal("""{"$bytes":"AP8="}""", ToJson(new byte[] { 0, 255 }));
        Check.Equal("""{"$map":{"$bytes":"text"}}""", ToJson(new Map { ["$bytes"] = "text" }));
        Check.Equal("""{"$bytes":1,"b":2}""", ToJson(new Map { ["$bytes"] = 1, ["b"] = 2 }));
        Check.Equal(new byte[] { 0, 255 }, FromJson("""{"\u0024bytes": "AP8="}""").As<object?>());
    }

    public static void JsonThatIsNoValueSpoilsOnlyItsOwnPlace()
    {
        (string Json, string Why)[] cases =
        [
            (new string('9', 4097), "4096 characters"),
            ("\"\\ud800\"", "surrogate"), ("""{"\ud800": 1}""", "surrogate"), ("""{"$bytes": "?"}""", "$bytes"),
            ("""{"$bytes": "\ud800"}""", "$bytes"), ("""{"$float": [1]}""", "$float"), ("""{"a": 1, "a": 2}""", "twice"),
        ];
        foreach (var (json, why) in cases)
        {
            var items = FromJson($"[{json}, 7]").Items();
            Check.Throws<ValueException>(why, () => items[0].As<object?>());
            Check.Equal(7, items[1].As<int>());
        }
    }

    public static void ValuesNest64DeepAndNoDeeper()
    {
        object? value = null;
        for (var i = 0; i < 64; i++) value = new Map { ["$map"] = value };
        Check.Equal(value, FromJson(ToJson(value)).As<object?>());
        Check.Throws<ValueException>("64 deep", () => ValueEncoder.Pack(new[] { value }));
        var bottomless = FromHex(string.Concat(Enumerable.Repeat("91", 100_000)) + "C0");
        Check.Throws<ValueException>("64 deep", () => bottomless.As<object?>());
    }

    public static void DamagedMsgpackGivesOnlyTheAdaptersOwnErrors()
    {
        var (random, refused) = (new Random(3), 0);
        foreach (var value in Generate.Values(seed: 3, count: 2000))
        {
            var bytes = ValueEncoder.Pack(value).Bytes.ToArray();
            bytes[random.Next(bytes.Length)] = (byte)random.Next(256);
            try
            {
                new Packed(bytes).As<object?>();
            }
            catch (Exception error) when (error is ValueException or ProtocolException)
            {
                refused++;
            }
        }
        Check.That(refused > 100);
    }

    public static void InputIsCutRightHoweverTheReadsFall()
    {
        var values = Generate.Values(seed: 4, count: 100).Append("a\nend\nb").ToList();
        foreach (var (codec, framed) in Host.Modes)
        {
            foreach (var (all, mostPerRead) in new[] { (values, 1), ([new string('x', 5 << 20), .. values], 70_001) })
            {
                var inbox = new Inbox(new Trickle([.. all.SelectMany(value => Host.Encode(value, codec, framed))], mostPerRead));
                foreach (var value in all) Check.Equal(value, Read(inbox, codec, framed)!.Value.As<object?>());
                Check.That(Read(inbox, codec, framed) is null);
            }
        }
    }

    public static void InputThatEndsPartWayIsAnError()
    {
        foreach (var (codec, framed) in Host.Modes)
        {
            var bytes = Host.Encode(new Map { ["op"] = "flush" }, codec, framed);
            for (var length = 1; length < bytes.Length; length++)
            {
                var inbox = new Inbox(new MemoryStream(bytes[..length]));
                Check.Throws<ProtocolException>("in the middle", () => Read(inbox, codec, framed));
            }
        }
    }

    private static Packed? Read(Inbox inbox, Codec codec, bool framed) =>
        framed ? inbox.ReadFrame(codec) : inbox.ReadMessage(codec);

    private static Packed FromHex(string hex) => new(Convert.FromHexString(hex));

    private static Packed FromJson(string json)
    {
        var buffer = new ByteBuffer();
        JsonToMsgpack.Transcode(Encoding.UTF8.GetBytes(json), buffer, dollarForms: true);
        return buffer.AsPacked();
    }

    private static string ToJson(object? value)
    {
        var buffer = new ByteBuffer();
        MsgpackToJson.Transcode(ValueEncoder.Pack(value).Bytes, buffer);
        return Encoding.UTF8.GetString(buffer.Written);
    }

    private sealed class Trickle(byte[] bytes, int mostPerRead) : MemoryStream(bytes)
    {
        public override int Read(byte[] buffer, int offset, int count) => base.Read(buffer, offset, Math.Min(count, mostPerRead));
    }
}
