import java.nio.file.Path;
import java.util.Map;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.kafka.shaded.org.apache.kafka.clients.consumer.ConsumerInterceptor;
import org.apache.flink.kafka.shaded.org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.flink.kafka.shaded.org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.flink.kafka.shaded.org.apache.kafka.common.TopicPartition;
import org.apache.flink.table.api.TableEnvironment;

/** The queries of benches/nexmark/answers.py in Flink's SQL, on a cluster inside this JVM. */
public final class Nexmark {
    private static final Map<String, String> TABLES = Map.of(
            "person", "id BIGINT, name STRING, city STRING, state STRING",
            "auction", "id BIGINT, seller BIGINT, category BIGINT, expires BIGINT",
            "bid", "auction BIGINT, bidder BIGINT, price BIGINT");

    /** One with a primary key updates its rows. */
    private record Query(String columns, String sql) {
        boolean updates() {
            return columns.contains("PRIMARY KEY");
        }
    }

    private static final Map<String, Query> QUERIES = Map.of(
            "q3", new Query("name STRING, city STRING, state STRING, auction BIGINT", """
                SELECT name, city, state, auction.id FROM auction JOIN person ON seller = person.id
                WHERE category = 10 AND state IN ('OR', 'ID', 'CA')"""),
            "q4", new Query("category BIGINT, price DOUBLE, PRIMARY KEY (category) NOT ENFORCED", """
                SELECT category, AVG(CAST(best AS DOUBLE)) FROM (
                  SELECT category, MAX(price) AS best FROM bid JOIN auction ON bid.auction = id
                  WHERE bid.`time` BETWEEN auction.`time` AND expires GROUP BY id, category)
                GROUP BY category"""),
            "q5", new Query("window_end BIGINT, auction BIGINT, bids BIGINT", """
                WITH counts AS (
                  SELECT window_start, window_end, auction, COUNT(*) AS bids
                  FROM HOP(TABLE bid, DESCRIPTOR(ts), INTERVAL '2' SECOND, INTERVAL '10' SECOND)
                  GROUP BY window_start, window_end, auction),
                tops AS (SELECT window_start, window_end, MAX(bids) AS most FROM counts GROUP BY window_start, window_end)
                SELECT %s, auction, bids FROM counts JOIN tops
                ON counts.window_start = tops.window_start AND counts.window_end = tops.window_end AND bids = most"""
                    .formatted(millis("counts.window_end"))),
            "q7", new Query("auction BIGINT, bidder BIGINT, price BIGINT, `time` BIGINT", """
                SELECT auction, bidder, price, `time` FROM (
                  SELECT *, ROW_NUMBER() OVER (PARTITION BY window_start, window_end ORDER BY price DESC) AS place
                  FROM TUMBLE(TABLE bid, DESCRIPTOR(ts), INTERVAL '10' SECOND))
                WHERE place <= 1"""),
            "q8", new Query("id BIGINT, name STRING, window_start BIGINT", """
                WITH joined AS (
                  SELECT id, name, window_start, window_end FROM TUMBLE(TABLE person, DESCRIPTOR(ts), INTERVAL '10' SECOND)
                  GROUP BY id, name, window_start, window_end),
                sold AS (
                  SELECT seller, window_start, window_end FROM TUMBLE(TABLE auction, DESCRIPTOR(ts), INTERVAL '10' SECOND)
                  GROUP BY seller, window_start, window_end)
                SELECT id, name, %s FROM joined JOIN sold
                ON id = seller AND joined.window_start = sold.window_start AND joined.window_end = sold.window_end"""
                    .formatted(millis("joined.window_start"))),
            "q11", new Query("bidder BIGINT, bids BIGINT, window_start BIGINT, window_end BIGINT", """
                SELECT bidder, COUNT(*), %s, %s
                FROM SESSION(TABLE bid PARTITION BY bidder, DESCRIPTOR(ts), INTERVAL '10' SECOND)
                GROUP BY bidder, window_start, window_end"""
                    .formatted(millis("window_start"), millis("window_end"))));

    /** Shows when records begin to flow, which SQL has no place for. */
    public static final class Counter implements ConsumerInterceptor<byte[], byte[]> {
        @Override
        public ConsumerRecords<byte[], byte[]> onConsume(ConsumerRecords<byte[], byte[]> records) {
            if (!records.isEmpty()) Trial.count(0);
            return records;
        }

        @Override
        public void onCommit(Map<TopicPartition, OffsetAndMetadata> offsets) {}

        @Override
        public void configure(Map<String, ?> settings) {}

        @Override
        public void close() {}
    }

    public static void main(String[] arguments) {
        var query = QUERIES.get(Trial.setting("query"));
        Trial.run((group, output) -> {
            var flink = TableEnvironment.create(settings(query));
            TABLES.forEach((table, columns) -> {
                var topic = System.getProperty("trial." + table);
                if (topic != null) flink.executeSql(source(table, columns, topic, group));
            });
            flink.executeSql(sink(query, output, group));
            var job = flink.executeSql("INSERT INTO answers " + query.sql()).getJobClient().orElseThrow();
            var result = job.getJobExecutionResult();
            return () -> {
                job.cancel().get();
                result.exceptionally(cancelled -> null).get();
            };
        });
    }

    private static Configuration settings(Query query) {
        var settings = new Configuration();
        for (var key : new String[] {"rest.bind-address", "rest.address", "jobmanager.bind-host", "taskmanager.bind-host"}) {
            settings.setString(key, "127.0.0.1");
        }
        settings.setString("parallelism.default", Trial.setting("threads"));
        settings.setString("execution.checkpointing.interval", Trial.span("commit").toMillis() + " ms");
        settings.setString("execution.checkpointing.dir", Path.of("checkpoints").toUri().toString());
        settings.setString("state.backend.type", "hashmap");
        settings.setString("restart-strategy.type", "none");
        settings.setString("pipeline.object-reuse", "true");
        settings.setString("taskmanager.memory.managed.size", "512m");
        settings.setString("table.local-time-zone", "UTC");
        if (query.updates()) {
            settings.setString("table.exec.mini-batch.enabled", "true");
            settings.setString("table.exec.mini-batch.allow-latency", "500 ms");
            settings.setString("table.exec.mini-batch.size", "50000");
        }
        return settings;
    }

    private static String source(String table, String columns, String topic, String group) {
        return """
            CREATE TABLE %s (%s, `time` BIGINT, ts AS TO_TIMESTAMP_LTZ(`time`, 3), WATERMARK FOR ts AS ts - INTERVAL '4' SECOND)
            WITH ('connector' = 'kafka', 'topic' = '%s', 'format' = 'json', 'scan.startup.mode' = 'earliest-offset',
              'properties.bootstrap.servers' = '%s', 'properties.group.id' = '%s', 'properties.max.poll.records' = '5000',
              'properties.interceptor.classes' = '%s')"""
                .formatted(table, columns, topic, Trial.setting("brokers"), group, Counter.class.getName());
    }

    private static String sink(Query query, String topic, String group) {
        var connector = query.updates() ? "'upsert-kafka', 'key.format' = 'json'" : "'kafka'";
        return """
            CREATE TABLE answers (%s) WITH ('connector' = %s, 'topic' = '%s', 'value.format' = 'json',
              'properties.bootstrap.servers' = '%s', 'properties.transaction.timeout.ms' = '60000', 'properties.linger.ms' = '20',
              'sink.delivery-guarantee' = 'exactly-once', 'sink.transactional-id-prefix' = '%s')"""
                .formatted(query.columns(), connector, topic, Trial.setting("brokers"), group);
    }

    private static String millis(String timestamp) {
        return "EXTRACT(EPOCH FROM %1$s) * 1000 + MOD(EXTRACT(MILLISECOND FROM %1$s), 1000)".formatted(timestamp);
    }
}
