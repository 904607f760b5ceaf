import java.io.PrintWriter;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Objects;
import java.util.concurrent.atomic.LongAdder;

/**
 * Warms the JVM on a job, and then runs the same job afresh until it is killed, writing the marks of logic.py.
 *
 * <p>Its settings are the system properties trial.brokers, group, threads, commit and warmUp, the last two in seconds.
 * A job that writes has output and warmUpOutput too.
 */
final class Trial {
    private static final long MARK_MS = 20;
    private static final LongAdder COUNT = new LongAdder();
    private static final LongAdder CHECKSUM = new LongAdder();

    interface Job {
        AutoCloseable start(String group, String output) throws Exception;
    }

    static String setting(String name) {
        return Objects.requireNonNull(System.getProperty("trial." + name), name);
    }

    static Duration span(String name) {
        return Duration.ofMillis((long) (1000 * Double.parseDouble(setting(name))));
    }

    static void count(long checksum) {
        CHECKSUM.add(checksum);
        COUNT.increment();
    }

    static void run(Job job) {
        try {
            warmUp(job);
            new Thread(Trial::keepMarking).start();
            job.start(setting("group"), System.getProperty("trial.output"));
        } catch (Exception error) {
            fail(error);
        }
    }

    /** The libraries' threads would keep the JVM alive. */
    static void fail(Throwable error) {
        error.printStackTrace();
        Runtime.getRuntime().halt(1);
    }

    private static void warmUp(Job job) throws Exception {
        try (var running = job.start("warm-" + setting("group"), System.getProperty("trial.warmUpOutput"))) {
            while (COUNT.sum() == 0) Thread.sleep(MARK_MS);
            Thread.sleep(span("warmUp").toMillis());
        }
        COUNT.reset();
        CHECKSUM.reset();
        System.gc();
    }

    private static void keepMarking() {
        var file = Path.of(System.getenv("BENCH_MARKS"), ProcessHandle.current().pid() + ".marks");
        try (var marks = new PrintWriter(file.toFile())) {
            for (var marked = "0 0"; ; Thread.sleep(MARK_MS)) {
                var totals = COUNT.sum() + " " + CHECKSUM.sum();
                if (totals.equals(marked)) continue;
                marked = totals;
                marks.println(System.nanoTime() + " " + totals);
                marks.flush();
            }
        } catch (Exception error) {
            fail(error);
        }
    }
}
