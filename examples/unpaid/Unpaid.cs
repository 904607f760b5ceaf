using Polybolt;

await new Unpaid().RunAsync();

/// <summary>What is known of one order. It has no price while only a payment has come.</summary>
sealed record Account(long? Cents, long Paid);

/// <summary>Emits each order that is not paid in full within 15 minutes, with the cents that were still owed.</summary>
sealed class Unpaid : KeyedBolt<Account>
{
    private const long DueAfterMs = 15 * 60_000;

    public override void Process(StreamTuple tuple, KeyState<Account> state)
    {
        if (tuple["cents"] is not long cents) throw new RejectException("cents is not a whole number");
        var account = state.Value ?? new(Cents: null, Paid: 0);
        if (tuple.Source == "payments")
        {
            state.Value = account with { Paid = checked(account.Paid + cents) };
        }
        // An order that comes twice keeps its first deadline.
        else if (account.Cents is null)
        {
            state.Value = account with { Cents = cents };
            state.SetTimer("due", tuple.Time + DueAfterMs);
        }
    }

    public override void OnTimer(string name, KeyState<Account> state)
    {
        var owed = state.Value!.Cents - state.Value.Paid;
        if (owed > 0) Emit(state.Key[0], owed, state.Time);
    }
}
