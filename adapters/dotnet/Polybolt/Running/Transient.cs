using System.Data.Common;
using System.Net;
using System.Net.Sockets;
using System.Net.WebSockets;
using System.Reflection;
using System.Text.RegularExpressions;

namespace Polybolt.Running;

/// <summary>Tells the errors that waiting may cure. Packages are known by their names, never referenced.</summary>
internal static class Transient
{
    // Redis, MongoDB, Polly, RabbitMQ and most others.
    private static readonly string[] UsualEndings =
        ["ConnectionException", "TimeoutException", "TimedOutException", "TimeoutRejectedException", "UnreachableException"];

    // SqlClient leaves IsTransient false. These are a timeout, a broken link, and a database that is away.
    private static readonly int[] SqlServerNumbers = [-2, 53, 64, 121, 233, 10053, 10054, 10060, 10061, 11001, 40197, 40501, 40613];

    public static bool Matches(Exception error, IReadOnlyList<Type> listed) =>
        listed.Any(type => type.IsInstanceOfType(error)) || IsOutage(error) || Inner(error).Any(inner => Matches(inner, listed));

    /// <summary>Shows a mistake at the start, and not at the first outage.</summary>
    public static void CheckListed(Component bolt, IReadOnlyList<Type> listed)
    {
        foreach (var type in listed)
        {
            if (type is { IsInterface: true } || typeof(Exception).IsAssignableFrom(type)) continue;
            throw new FatalException($"{bolt.GetType().Name}.RetryOn lists exception types, not {type?.Name ?? "null"}.");
        }
    }

    private static Exception[] Inner(Exception error) => error switch
    {
        AggregateException several => [.. several.InnerExceptions],
        { InnerException: { } one } => [one],
        _ => [],
    };

    private static bool IsOutage(Exception error) => error switch
    {
        // The record's text, or the program, is to blame.
        RegexMatchTimeoutException or System.Diagnostics.UnreachableException => false,
        // The adapter cancels only when the run stops, so a cancellation is the bolt's own deadline.
        SocketException or TimeoutException or OperationCanceledException => true,
        HttpRequestException http => IsBroken(http.HttpRequestError),
        HttpIOException http => IsBroken(http.HttpRequestError),
        WebSocketException socket => socket.WebSocketErrorCode == WebSocketError.ConnectionClosedPrematurely,
        WebException web => web.Status is WebExceptionStatus.Timeout or WebExceptionStatus.ConnectFailure
            or WebExceptionStatus.ConnectionClosed or WebExceptionStatus.NameResolutionFailure,
        DbException database => IsDatabaseOutage(database),
        _ when error.GetType().Name == "RpcException" =>
            Property(error, "StatusCode")?.ToString() is "Unavailable" or "DeadlineExceeded",
        _ => HasUsualName(error.GetType()),
    };

    private static bool IsBroken(HttpRequestError error) =>
        error is HttpRequestError.NameResolutionError or HttpRequestError.ConnectionError or HttpRequestError.ResponseEnded;

    // SQLSTATE's class 08 is a connection's, but for a protocol violation.
    private static bool IsDatabaseOutage(DbException error) => error.IsTransient
        || error.SqlState is ['0', '8', ..] and not "08P01"
        || (error.GetType().Name == "SqlException" && Property(error, "Number") is int number && SqlServerNumbers.Contains(number));

    private static bool HasUsualName(Type? type) => type is not null
        && (UsualEndings.Any(ending => type.Name.EndsWith(ending, StringComparison.Ordinal)) || HasUsualName(type.BaseType));

    private static object? Property(Exception error, string name) =>
        error.GetType().GetProperty(name, BindingFlags.Instance | BindingFlags.Public)?.GetValue(error);
}
