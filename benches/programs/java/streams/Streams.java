import com.fasterxml.jackson.databind.DeserializationFeature;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.util.Properties;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.common.utils.Bytes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.KStream;
import org.apache.kafka.streams.kstream.Materialized;
import org.apache.kafka.streams.state.KeyValueStore;
import org.apache.kafka.streams.state.Stores;

/** How Kafka Streams is set up for every job. */
final class Streams {
    static final Serde<String> TEXT = Serdes.String();
    /** What steps pass on and store, since it costs less than JSON. */
    static final Serde<long[]> LONGS = Serdes.serdeFrom((topic, longs) -> pack(longs), (topic, bytes) -> unpack(bytes));
    static final ObjectMapper JSON = new ObjectMapper().disable(DeserializationFeature.FAIL_ON_UNKNOWN_PROPERTIES);

    static <T> KStream<String, T> read(StreamsBuilder builder, String topic, Class<T> type) {
        var reader = JSON.readerFor(type);
        return builder.stream(topic, Consumed.with(TEXT, Serdes.ByteArray())).mapValues(bytes -> {
            try {
                return reader.<T>readValue(bytes);
            } catch (IOException error) {
                throw new UncheckedIOException(error);
            }
        });
    }

    /** Its changelog makes it as durable as RocksDB. */
    static <V> Materialized<String, V, KeyValueStore<Bytes, byte[]>> inMemory(String name, Serde<V> values) {
        return Materialized.<String, V>as(Stores.inMemoryKeyValueStore(name)).withKeySerde(TEXT).withValueSerde(values);
    }

    static KafkaStreams start(StreamsBuilder builder, String group) {
        var settings = new Properties();
        settings.put("application.id", group);
        settings.put("bootstrap.servers", Trial.setting("brokers"));
        settings.put("processing.guarantee", "exactly_once_v2");
        settings.put("commit.interval.ms", Trial.span("commit").toMillis());
        settings.put("num.stream.threads", Trial.setting("threads"));
        settings.put("statestore.cache.max.bytes", 512L << 20);
        settings.put("topology.optimization", "all");
        settings.put("enable.metrics.push", false);
        settings.put("producer.transaction.timeout.ms", 60_000);
        settings.put("producer.batch.size", 256 << 10);
        settings.put("consumer.max.poll.records", 10_000);
        settings.put("consumer.fetch.max.wait.ms", 50);
        // A second thread gets its share at the first one's next heartbeat.
        settings.put("consumer.heartbeat.interval.ms", 100);
        var streams = new KafkaStreams(builder.build(settings), settings);
        streams.setUncaughtExceptionHandler(error -> {
            Trial.fail(error);
            return null;
        });
        streams.start();
        return streams;
    }

    private static byte[] pack(long[] longs) {
        if (longs == null) return null;
        var bytes = ByteBuffer.allocate(longs.length * Long.BYTES);
        bytes.asLongBuffer().put(longs);
        return bytes.array();
    }

    private static long[] unpack(byte[] bytes) {
        if (bytes == null) return null;
        var longs = new long[bytes.length / Long.BYTES];
        ByteBuffer.wrap(bytes).asLongBuffer().get(longs);
        return longs;
    }
}
