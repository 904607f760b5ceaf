using System.Net;
using System.Net.Http.Headers;
using System.Security.Cryptography;
using System.Text;
using System.Text.Json;
using System.Text.RegularExpressions;
using Polybolt;

/// <summary>One table of Azure Table Storage, through its REST API. With NuGet at hand, use Azure.Data.Tables instead.</summary>
sealed partial class Table(Uri url, string account, string accountKey)
{
    private const string Json = "application/json;odata=nometadata";

    private static readonly TimeSpan OutageWait = TimeSpan.FromSeconds(1);
    private static readonly HttpClient Http = new(new SocketsHttpHandler { MaxConnectionsPerServer = 512, UseCookies = false })
    {
        Timeout = TimeSpan.FromSeconds(20),
    };

    private readonly byte[] _key = Convert.FromBase64String(accountKey);

    public async Task CreateAsync()
    {
        var name = Content(JsonSerializer.Serialize(new { TableName = url.Segments[^1] }), "application/json");
        using var reply = await SendAsync(HttpMethod.Post, new Uri(url, "Tables"), name);
        if (reply.StatusCode != HttpStatusCode.Conflict) await CheckAsync(reply, reply.StatusCode);
    }

    public async Task<Entry?> ReadAsync(string domain, string address)
    {
        using var reply = await SendAsync(HttpMethod.Get, new Uri(UrlOf(domain, address)), content: null);
        if (reply.StatusCode == HttpStatusCode.NotFound) return null;
        await CheckAsync(reply, reply.StatusCode);
        var row = JsonSerializer.Deserialize<Row>(await reply.Content.ReadAsByteArrayAsync())!;
        var leaks = JsonSerializer.Deserialize<string[]>(row.Leaks)!;
        return new Entry(domain, address, row.FirstEvent, leaks, reply.Headers.NonValidated["ETag"].ToString());
    }

    /// <summary>Writes up to 100 entries of one domain, all or none. False if another writer has been at one of them.</summary>
    public async Task<bool> TryWriteAsync(IEnumerable<Entry> entries)
    {
        var (batch, changes) = ($"batch_{Guid.NewGuid()}", $"changeset_{Guid.NewGuid()}");
        var body = new StringBuilder($"--{batch}\r\nContent-Type: multipart/mixed; boundary={changes}\r\n\r\n");
        foreach (var entry in entries)
        {
            var row = new Row(entry.Domain, entry.Address, entry.FirstEvent, JsonSerializer.Serialize(entry.Leaks));
            body.Append($"--{changes}\r\nContent-Type: application/http\r\nContent-Transfer-Encoding: binary\r\n\r\n");
            if (entry.ETag is null) body.Append($"POST {url} HTTP/1.1\r\nPrefer: return-no-content\r\n");
            else body.Append($"PUT {UrlOf(entry.Domain, entry.Address)} HTTP/1.1\r\nIf-Match: {entry.ETag}\r\n");
            body.Append($"Content-Type: application/json\r\nAccept: {Json}\r\n\r\n{JsonSerializer.Serialize(row)}\r\n");
        }
        body.Append($"--{changes}--\r\n--{batch}--\r\n");

        var content = Content(body.ToString(), $"multipart/mixed; boundary={batch}");
        using var reply = await SendAsync(HttpMethod.Post, new Uri(url, "$batch"), content);
        await CheckAsync(reply, reply.StatusCode);
        // The outer status is 202 even when the transaction has failed.
        var inner = InnerStatus().Matches(await reply.Content.ReadAsStringAsync());
        var worst = (HttpStatusCode)inner.Max(status => int.Parse(status.ValueSpan));
        if (worst is HttpStatusCode.Conflict or HttpStatusCode.PreconditionFailed) return false;
        await CheckAsync(reply, worst);
        return true;
    }

    private static StringContent Content(string text, string type) => new(text, MediaTypeHeaderValue.Parse(type));

    private static async Task CheckAsync(HttpResponseMessage reply, HttpStatusCode status)
    {
        if (status < HttpStatusCode.Ambiguous) return;
        var why = $"the table service answered {(int)status}";
        throw (int)status switch
        {
            408 or 429 or >= 500 => new RetryException(OutageWait, why),
            401 or 403 => new FatalException($"{why}: check `account` and `account_key`"),
            404 => new FatalException($"{why}: check `table_url`"),
            _ => new HttpRequestException($"{why}: {await reply.Content.ReadAsStringAsync()}"),
        };
    }

    private static string Quoted(string key) => $"'{Uri.EscapeDataString(key.Replace("'", "''"))}'";

    [GeneratedRegex(@"(?<=^HTTP/1\.1 )\d{3}", RegexOptions.Multiline)]
    private static partial Regex InnerStatus();

    private string UrlOf(string domain, string address) => $"{url}(PartitionKey={Quoted(domain)},RowKey={Quoted(address)})";

    private async Task<HttpResponseMessage> SendAsync(HttpMethod method, Uri target, HttpContent? content)
    {
        var date = DateTime.UtcNow.ToString("R");
        var signature = HMACSHA256.HashData(_key, Encoding.UTF8.GetBytes($"{date}\n/{account}{target.AbsolutePath}"));
        using var request = new HttpRequestMessage(method, target) { Content = content };
        request.Headers.TryAddWithoutValidation("Authorization", $"SharedKeyLite {account}:{Convert.ToBase64String(signature)}");
        request.Headers.TryAddWithoutValidation("x-ms-date", date);
        request.Headers.TryAddWithoutValidation("x-ms-version", "2019-02-02");
        request.Headers.TryAddWithoutValidation("DataServiceVersion", "3.0");
        request.Headers.TryAddWithoutValidation("Accept", Json);
        try
        {
            return await Http.SendAsync(request);
        }
        catch (Exception error) when (error is HttpRequestException or TaskCanceledException)
        {
            throw new RetryException(OutageWait, $"cannot reach the table service at {url.Authority}: {error.Message}");
        }
    }

    /// <summary>A property cannot be a list, so <c>Leaks</c> is one in JSON.</summary>
    private sealed record Row(string PartitionKey, string RowKey, string FirstEvent, string Leaks);
}
