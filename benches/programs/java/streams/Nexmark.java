import java.time.Duration;
import java.util.Arrays;
import java.util.Map;
import java.util.Set;
import java.util.function.ToLongFunction;
import java.util.stream.IntStream;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.utils.Bytes;
import org.apache.kafka.streams.KeyValue;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.Grouped;
import org.apache.kafka.streams.kstream.JoinWindows;
import org.apache.kafka.streams.kstream.KStream;
import org.apache.kafka.streams.kstream.Materialized;
import org.apache.kafka.streams.kstream.Produced;
import org.apache.kafka.streams.kstream.Repartitioned;
import org.apache.kafka.streams.kstream.StreamJoined;
import org.apache.kafka.streams.kstream.TimeWindows;
import org.apache.kafka.streams.state.Stores;
import org.apache.kafka.streams.state.WindowStore;

/**
 * The queries of benches/nexmark/answers.py. A record with a key replaces the last one with that key.
 *
 * <p>After a repartition topic the fastest task upstream sets the time, so a window that closed there would lose records.
 */
public final class Nexmark {
    private static final Serde<String> TEXT = Streams.TEXT;
    private static final Serde<long[]> LONGS = Streams.LONGS;
    private static final Grouped<String, long[]> GROUPED = Grouped.with(TEXT, LONGS);
    private static final Duration TEN_SECONDS = Duration.ofSeconds(10);
    private static final Duration LAG = Duration.ofSeconds(4);
    private static final Duration LONGER_THAN_THE_INPUT = Duration.ofDays(1);
    private static final Set<String> STATES = Set.of("OR", "ID", "CA");

    public record Person(long id, String name, String city, String state) {}

    public record Auction(long id, long seller, long category, long expires, long time) {}

    public record Bid(long auction, long bidder, long price, long time) {}

    private final StreamsBuilder builder = new StreamsBuilder();

    public static void main(String[] arguments) {
        Trial.run((group, output) -> {
            var queries = new Nexmark();
            queries.named(Trial.setting("query"))
                    .mapValues(rows -> Streams.JSON.valueToTree(rows).toString())
                    .to(output, Produced.with(TEXT, TEXT));
            return Streams.start(queries.builder, group);
        });
    }

    private KStream<String, ?> named(String query) {
        return switch (query) {
            case "q3" -> q3();
            case "q4" -> q4();
            case "q5" -> q5();
            case "q7" -> q7();
            case "q8" -> q8();
            case "q11" -> q11();
            default -> throw new IllegalArgumentException("no query is named " + query);
        };
    }

    private KStream<String, ?> q3() {
        var sellers = people()
                .filter((id, person) -> STATES.contains(person.state()))
                .mapValues(person -> String.join("|", person.name(), person.city(), person.state()));
        return auctions()
                .filter((id, auction) -> auction.category() == 10)
                .map((id, auction) -> KeyValue.pair(Long.toString(auction.seller()), id))
                .join(
                        sellers,
                        (auction, seller) -> {
                            var parts = seller.split("\\|");
                            return Map.of("name", parts[0], "city", parts[1], "state", parts[2], "auction", Long.valueOf(auction));
                        },
                        JoinWindows.ofTimeDifferenceAndGrace(LONGER_THAN_THE_INPUT, LONGER_THAN_THE_INPUT),
                        StreamJoined.with(TEXT, TEXT, TEXT))
                .selectKey((seller, row) -> null);
    }

    private KStream<String, ?> q4() {
        var opened = auctions().mapValues(it -> new long[] {it.category(), it.time(), it.expires()});
        return bids().mapValues(bid -> new long[] {bid.time(), bid.price()})
                .merge(opened)
                .groupByKey(GROUPED)
                .aggregate(() -> new long[4], (id, event, sale) -> sell(sale, event), Streams.inMemory("sales", LONGS))
                .filter((id, sale) -> sale[3] > 0)
                .groupBy((id, sale) -> KeyValue.pair(Long.toString(sale[0]), new long[] {sale[3]}), GROUPED)
                .aggregate(
                        () -> new long[2],
                        (category, best, sum) -> new long[] {sum[0] + best[0], sum[1] + 1},
                        (category, best, sum) -> new long[] {sum[0] - best[0], sum[1] - 1},
                        Streams.inMemory("sums", LONGS))
                .toStream()
                .mapValues((category, sum) -> Map.of("category", Long.valueOf(category), "price", (double) sum[0] / sum[1]));
    }

    /** A sale is its category, start, end and best price, and then the time and price of each bid that came before it. */
    private static long[] sell(long[] sale, long[] event) {
        var isBid = event.length == 2;
        if (isBid && sale[0] == 0) return concat(sale, event, 0);
        var next = isBid ? sale : new long[] {event[0], event[1], event[2], 0};
        var bids = isBid ? event : Arrays.copyOfRange(sale, 4, sale.length);
        for (var at = 0; at < bids.length; at += 2) {
            if (next[1] <= bids[at] && bids[at] <= next[2]) next[3] = Math.max(next[3], bids[at + 1]);
        }
        return next;
    }

    private KStream<String, ?> q5() {
        var windows = TimeWindows.ofSizeAndGrace(TEN_SECONDS, LAG).advanceBy(Duration.ofSeconds(2));
        return bids().mapValues(bid -> new long[] {1, bid.auction()})
                .groupByKey(GROUPED)
                .windowedBy(windows)
                .reduce((sum, one) -> new long[] {sum[0] + 1, sum[1]}, inWindows(LAG, LONGS))
                .toStream((auction, count) -> Long.toString(auction.window().end()))
                .groupByKey(GROUPED)
                .reduce((a, b) -> a[0] == b[0] ? concat(a, b, 1) : a[0] > b[0] ? a : b, Streams.inMemory("hottest", LONGS))
                .toStream()
                .mapValues((end, top) -> Map.of(
                        "window_end", Long.valueOf(end), "bids", top[0], "auction", Arrays.copyOfRange(top, 1, top.length)));
    }

    private KStream<String, ?> q7() {
        return bids().mapValues(bid -> new long[] {bid.price(), bid.auction(), bid.bidder(), bid.time()})
                .groupByKey(GROUPED)
                .windowedBy(TimeWindows.ofSizeAndGrace(TEN_SECONDS, LAG))
                .reduce(Nexmark::higher, inWindows(LAG, LONGS))
                .toStream((auction, bid) -> Long.toString(auction.window().end()))
                .groupByKey(GROUPED)
                .reduce(Nexmark::higher, Streams.inMemory("highest", LONGS))
                .toStream()
                .mapValues(bid -> Map.of("price", bid[0], "auction", bid[1], "bidder", bid[2], "time", bid[3]));
    }

    private static long[] higher(long[] a, long[] b) {
        return a[0] >= b[0] ? a : b;
    }

    /** A window holds the person's name, after a + once they have sold. */
    private KStream<String, ?> q8() {
        var sold = auctions()
                .map((id, auction) -> KeyValue.pair(Long.toString(auction.seller()), "+"))
                .repartition(Repartitioned.with(TEXT, TEXT).withNumberOfPartitions(Integer.parseInt(Trial.setting("partitions"))));
        return people().mapValues(Person::name)
                .merge(sold)
                .groupByKey(Grouped.with(TEXT, TEXT))
                .windowedBy(TimeWindows.ofSizeAndGrace(TEN_SECONDS, LONGER_THAN_THE_INPUT))
                .reduce(
                        (seen, next) -> !next.equals("+") ? seen + next : seen.startsWith("+") ? seen : next + seen,
                        inWindows(LONGER_THAN_THE_INPUT, TEXT))
                .toStream()
                .filter((person, seen) -> seen.startsWith("+") && seen.length() > 1)
                .map((person, seen) -> KeyValue.pair(person.key(), Map.of(
                        "id", Long.valueOf(person.key()), "name", seen.substring(1), "window_start", person.window().start())));
    }

    /** All of a bidder's sessions are one value, which spares each bid the range scan of a session store. */
    private KStream<String, ?> q11() {
        return bids().map((id, bid) -> KeyValue.pair(
                        Long.toString(bid.bidder()), new long[] {bid.time(), bid.time() + TEN_SECONDS.toMillis(), 1}))
                .groupByKey(GROUPED)
                .reduce(Nexmark::withSession, Streams.inMemory("sessions", LONGS))
                .toStream()
                .mapValues((bidder, all) -> IntStream.iterate(0, at -> at < all.length, at -> at + 3)
                        .mapToObj(at -> Map.of(
                                "bidder", Long.valueOf(bidder), "window_start", all[at], "window_end", all[at + 1], "bids", all[at + 2]))
                        .toList());
    }

    /** A session is its start, its end and its count. */
    private static long[] withSession(long[] sessions, long[] added) {
        var merged = added.clone();
        for (var at = 0; at < sessions.length; at += 3) {
            if (sessions[at] < added[1] && added[0] < sessions[at + 1]) {
                merged[0] = Math.min(merged[0], sessions[at]);
                merged[1] = Math.max(merged[1], sessions[at + 1]);
                merged[2] += sessions[at + 2];
            } else {
                merged = concat(merged, Arrays.copyOfRange(sessions, at, at + 3), 0);
            }
        }
        return merged;
    }

    private static long[] concat(long[] first, long[] second, int skipped) {
        var both = Arrays.copyOf(first, first.length + second.length - skipped);
        System.arraycopy(second, skipped, both, first.length, second.length - skipped);
        return both;
    }

    private static <V> Materialized<String, V, WindowStore<Bytes, byte[]>> inWindows(Duration grace, Serde<V> values) {
        var store = Stores.inMemoryWindowStore("windows", TEN_SECONDS.plus(grace), TEN_SECONDS, false);
        return Materialized.<String, V>as(store).withKeySerde(TEXT).withValueSerde(values);
    }

    private KStream<String, Person> people() {
        return events("person", Person.class, Person::id);
    }

    private KStream<String, Auction> auctions() {
        return events("auction", Auction.class, Auction::id);
    }

    private KStream<String, Bid> bids() {
        return events("bid", Bid.class, Bid::auction);
    }

    /** The events that only close windows have ids below 0. */
    private <T> KStream<String, T> events(String table, Class<T> type, ToLongFunction<T> id) {
        return Streams.read(builder, Trial.setting(table), type).filter((key, event) -> {
            Trial.count(0);
            return id.applyAsLong(event) >= 0;
        });
    }
}
