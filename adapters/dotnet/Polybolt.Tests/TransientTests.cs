using System.Data.Common;
using System.Net;
using System.Net.Sockets;
using System.Text.RegularExpressions;
using Polybolt.Testing;
using Samples;

namespace Polybolt.Tests;

/// <summary>Which errors are transient. The conformance cases cover what goes over the wire.</summary>
internal static class TransientTests
{
    public static async Task ARealClientWhoseServerRefusesHangsUpOrIsSilent()
    {
        using var server = new Socket(AddressFamily.InterNetwork, SocketType.Stream, ProtocolType.Tcp);
        server.Bind(new IPEndPoint(IPAddress.Loopback, 0));
        var url = $"http://127.0.0.1:{((IPEndPoint)server.LocalEndPoint!).Port}";
        async Task GetAsync(int timeoutMs)
        {
            using var client = new HttpClient(new SocketsHttpHandler { UseProxy = false });
            client.Timeout = TimeSpan.FromMilliseconds(timeoutMs);
            using var content = new StringContent("A request with a body is not sent again.");
            await client.PostAsync(url, content);
        }

        Check.That((await FailureOfAsync(() => GetAsync(Timeout.Infinite))).Transient);
        server.Listen();
        var hangUp = Task.Run(() => server.Accept().Close());
        Check.That((await FailureOfAsync(() => GetAsync(Timeout.Infinite))).Transient);
        await hangUp;
        Check.That((await FailureOfAsync(() => GetAsync(1))).Transient);
    }

    public static async Task AnOutageIsTransientAtAnyDepth()
    {
        Exception[] errors =
        [
            new HttpRequestException(HttpRequestError.NameResolutionError), new HttpIOException(HttpRequestError.ResponseEnded),
            new DatabaseException(transient: true, "40001"), new DatabaseException(transient: false, "08006"),
            new RedisConnectionException(), new SqlException(-2), new RpcException("Unavailable"),
            new AggregateException(new FormatException(), new IOException("wrapped", new SocketException())),
        ];
        foreach (var error in errors) Check.That((await FailureOfAsync(() => Task.FromException(error))).Transient, $"{error}");
    }

    public static async Task AFaultOfTheRecordOrTheProgramIsNot()
    {
        Exception[] errors =
        [
            new HttpRequestException("busy", null, HttpStatusCode.ServiceUnavailable), new FileNotFoundException(),
            new DatabaseException(transient: false, "23505"), new RegexMatchTimeoutException(), new SqlException(2627),
            new RpcException("NotFound"), new System.Diagnostics.UnreachableException(),
        ];
        foreach (var error in errors) Check.That(!(await FailureOfAsync(() => Task.FromException(error))).Transient, $"{error}");
    }

    public static async Task ARejectionWinsOverACauseOrASibling()
    {
        var both = new AggregateException(new TimeoutException(), new RejectException("bad", new TimeoutException()));
        Check.That(await FailureOfAsync(() => Task.FromException(both)) is { Rejected: true, Transient: false });
    }

    public static async Task RetryOnCoversSubclassesAndIsCheckedAtTheStart()
    {
        var harness = await BoltHarness.StartAsync(new ReadShare());
        await harness.FeedAsync(Path.Combine(Path.GetTempPath(), Path.GetRandomFileName()));
        await harness.FeedAsync(7);
        Check.Items(harness.Failed.Select(failure => failure.Transient), true, false);

        var wrong = new Lambda((_, _) => { }) { RetryOn = [typeof(string)] };
        await Check.ThrowsAsync<FatalException>("RetryOn lists exception types, not String", () => BoltHarness.StartAsync(wrong));
    }

    public static async Task AStatesHarnessShowsIt()
    {
        var failure = await new StateHarness(() => new Unready()).CommitAsync().ContinueWith(
            commit => commit.Exception?.InnerException, TaskScheduler.Default);
        Check.That(failure is BatchException { Transient: true, Rejected: false });
    }

    private static async Task<Failure> FailureOfAsync(Func<Task> call)
    {
        var harness = await BoltHarness.StartAsync(new AsyncLambda((_, _) => call()));
        await harness.FeedAsync(1);
        return harness.Failed.Single();
    }

    private sealed class Unready : State
    {
        public override IReadOnlyList<Type> RetryOn => [typeof(FormatException)];

        public override void Prepare() => throw new FormatException();
    }

    private sealed class DatabaseException(bool transient, string state) : DbException
    {
        public override bool IsTransient => transient;

        public override string SqlState => state;
    }

    private sealed class SqlException(int number) : DbException
    {
        public int Number => number;
    }

    private sealed class RpcException(string status) : Exception
    {
        public string StatusCode => status;
    }

    private sealed class RedisConnectionException : Exception;
}
