using System.Text.RegularExpressions;
using Polybolt;

/// <summary>An address seen in a leak. <c>Event</c> names the record, and is the same when that is replayed.</summary>
sealed partial record Sighting(string Address, string Domain, string Leak, string Event)
{
    private const int LongestAddress = 254;

    /// <exception cref="RejectException">The event is malformed.</exception>
    public static Sighting Parse(string? address, string? leak, string @event)
    {
        address = address?.Trim().ToLowerInvariant() ?? "";
        if (address.Length > LongestAddress || !Shape().IsMatch(address)) throw new RejectException("the address is malformed");
        if (string.IsNullOrWhiteSpace(leak)) throw new RejectException("the event names no leak");
        return new Sighting(address, address[(address.IndexOf('@') + 1)..], leak, @event);
    }

    // The table's keys cannot hold / \ # ? or control characters.
    [GeneratedRegex(@"^[^@\s/\\#?\p{Cc}]+@[\w-]+(\.[\w-]+)+$")]
    private static partial Regex Shape();
}
