import static java.nio.charset.StandardCharsets.US_ASCII;

import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.StreamsBuilder;

/** A running total for each user of the topic trial.input. */
public final class Totals {
    private static final Serde<Long> DIGITS = Serdes.serdeFrom(
            (topic, total) -> total == null ? null : total.toString().getBytes(US_ASCII),
            (topic, bytes) -> bytes == null ? null : Long.valueOf(new String(bytes, US_ASCII)));

    public record Payment(long user, long amount) {}

    public static void main(String[] arguments) {
        Trial.run((group, output) -> {
            var builder = new StreamsBuilder();
            Streams.read(builder, Trial.setting("input"), Payment.class)
                    .groupByKey()
                    .aggregate(() -> 0L, Totals::add, Streams.inMemory("totals", DIGITS));
            return Streams.start(builder, group);
        });
    }

    private static Long add(String user, Payment payment, Long total) {
        Trial.count(payment.user() + payment.amount());
        return total + payment.amount();
    }
}
