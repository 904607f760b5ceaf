// The keyed bolts of benches/nexmark/topologies.py.
using Polybolt;

/// <summary>q3. A seller's value is their name, city and state, or until those come, the ids of their auctions.</summary>
sealed class Sellers : KeyedBolt<List<object>>
{
    public override void Process(StreamTuple tuple, KeyState<List<object>> state)
    {
        if (tuple.Source == "person")
        {
            List<object> person = [tuple.Get<string>("name"), tuple.Get<string>("city"), tuple.Get<string>("state")];
            foreach (var auction in state.Value ?? []) Emit(person[0], person[1], person[2], auction);
            state.Value = person;
        }
        else if (state.Value is [string name, var city, var region])
        {
            Emit(name, city, region, tuple.Get<long>("id"));
        }
        else
        {
            (state.Value ??= []).Add(tuple.Get<long>("id"));
        }
    }
}

/// <summary>q4. An auction's value is these four numbers, and then the time and price of each bid that came before it.</summary>
sealed class WinningBid : KeyedBolt<List<long>>
{
    const int Category = 0, Start = 1, End = 2, Best = 3, EarlyBids = 4;

    public override void Process(StreamTuple tuple, KeyState<List<long>> state)
    {
        var sale = state.Value ??= [0, 0, 0, 0];
        if (tuple.Source == "auction")
        {
            (sale[Category], sale[Start], sale[End]) = (tuple.Get<long>("category"), tuple.Time, tuple.Get<long>("expires"));
            for (var at = EarlyBids; at < sale.Count; at += 2) Bid(sale, sale[at], sale[at + 1]);
            sale.RemoveRange(EarlyBids, sale.Count - EarlyBids);
            state.SetTimer("end", sale[End]);
        }
        else if (sale[End] == 0)
        {
            sale.Add(tuple.Time);
            sale.Add(tuple.Get<long>("price"));
        }
        else
        {
            Bid(sale, tuple.Time, tuple.Get<long>("price"));
        }
    }

    public override void OnTimer(string name, KeyState<List<long>> state)
    {
        var sale = state.Value!;
        if (sale[Best] > 0) Emit(sale[Category], sale[Best]);
        state.Clear();
    }

    static void Bid(List<long> sale, long time, long price)
    {
        if (sale[Start] <= time && time <= sale[End]) sale[Best] = Math.Max(sale[Best], price);
    }
}
