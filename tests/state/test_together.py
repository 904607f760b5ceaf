"""State together with plain bolts, feeds, restarts and little memory."""

from collections import Counter

from tests.state.wiring import HOUR, MINUTE, SECOND, START, Wiring, by, process, record
from tests.support import Record


def test_a_records_rows_are_replaced_and_deleted_together(kafka, run_host, tmp_path):
    job = Wiring(tmp_path, kafka)
    job.spout("visits", ["member"])
    job.spout("teams", ["team", "members"])
    job.bolt("members", "teams", written=(), **process("Members", outputs=["member", "team"]))
    job.bolt("joined", by("visits", "member"), by("members", "member"), join={"table": "members"})

    def team(name, members):
        return record({"team": name, "members": list(members)}, key=name)

    def teams_after(*changes):
        job.send("teams", changes)
        job.send("visits", [record({"member": member}) for member in "abcdxyz"])
        run_host(job.topology, "--until-end")
        return {member: team for member, team in job.rows("joined")[-7:] if team}

    first = teams_after(team("red", "abc"), team("blue", "xy"), team("blue", "zyx"))
    assert first == dict.fromkeys("abc", "red") | dict.fromkeys("xyz", "blue")
    second = teams_after(team("red", "dcx"), Record(None, "blue"))
    assert second == dict.fromkeys("cdx", "red")


def long_feed(folder, table_topic):
    """A join, and the arguments that feed it 12 MB of orders and then its table."""
    job = Wiring(folder)
    job.spout("orders", ["id", "customer"], where={"value.kind": "order"})
    job.spout("customers", ["customer", "name"], where={"value.kind": "customer"})
    for spout, topic in {"orders": "orders", "customers": table_topic}.items():
        del job.topology["spouts"][spout]["file"]
        job.topology["spouts"][spout]["kafka"] = {"topics": [topic]}
    job.topology["kafka"] = {"brokers": "127.0.0.1:1"}
    inputs = by("orders", "customer"), by("customers", "customer")
    job.bolt("joined", *inputs, join={"table": "customers"})
    order = {"kind": "order", "note": "x" * 2000}
    job.send("orders", [record(order | {"id": n, "customer": n % 50}) for n in range(6000)])
    rows = [{"kind": "customer", "customer": n, "name": f"c{n}"} for n in range(50)]
    job.send("customers", map(record, rows))
    return job, ("--local", "--feed=orders=orders.txt", f"--feed={table_topic}=customers.txt")


def test_a_long_feed_waits_for_its_table(run_host, tmp_path):
    job, arguments = long_feed(tmp_path, "customers")

    run_host(job.topology, *arguments)

    assert sorted(job.rows("joined")) == [[n, n % 50, f"c{n % 50}"] for n in range(6000)]


def test_a_long_feed_that_would_wait_for_itself_is_refused(run_host, tmp_path):
    job, arguments = long_feed(tmp_path, "orders")

    host = run_host(job.topology, *arguments, code=1)

    assert "give the table a topic of its own" in host.log


def test_the_least_memory_gives_right_answers_across_a_restart(kafka, run_host, tmp_path):
    job, users = Wiring(tmp_path, kafka, batch_size=700), 1000
    job.topology["state_memory"] = "1KiB"
    job.spout("clicks", ["user", "page", "ts"], event_time={"idle": "never"})
    clicks, pages = by("clicks", "user"), {"clicks": "count", "pages": {"distinct": "page"}}
    job.bolt("totals", clicks, aggregate=pages)
    job.bolt("hours", clicks, window={"size": "1h"}, aggregate=pages, late="drop")
    job.bolt("fresh", clicks, dedupe={"within": "50m"})

    def run(minutes, *arguments):
        visits = [(user, minute) for minute in minutes for user in range(users)]
        values = ({"user": it, "page": at // 40, "ts": START + at * MINUTE} for it, at in visits)
        job.send("clicks", map(record, values))
        run_host(job.topology, "--until-end", *arguments)

    run([0, 20, 40, 60, 80])
    run([100, 120, 140], "--flush")

    assert {row[0]: row[1:] for row in job.rows("totals")} == {n: [8, 4] for n in range(users)}
    hours = Counter((start - START, *counts) for _, start, _, *counts in job.rows("hours"))
    assert hours == {(0, 3, 2): users, (HOUR, 3, 2): users, (2 * HOUR, 2, 1): users}
    fresh = Counter(ts - START for *_, ts in job.rows("fresh"))
    assert fresh == {0: users, HOUR: users, 2 * HOUR: users}


def test_a_live_stream_starts_though_its_table_has_nothing_new(kafka, start_host, tmp_path):
    job = Wiring(tmp_path, kafka)
    job.spout("orders", ["customer"])
    job.spout("customers", ["customer", "tier"], partitions=2)
    inputs = by("orders", "customer"), by("customers", "customer")
    job.bolt("joined", *inputs, join={"table": "customers"})
    job.send("customers", [record({"customer": "ann", "tier": "gold"}, key="ann")])

    for count in (1, 2):
        job.send("orders", [record({"customer": "ann"})])
        host = start_host(job.topology)
        host.wait_until(lambda n=count: len(job.rows("joined")) == n, "the order")
        host.stop()

    assert job.rows("joined") == [["ann", "gold"]] * 2


def test_results_of_two_bolts_that_tie_in_time_and_order_both_wait(run_host, tmp_path):
    job, fields = Wiring(tmp_path, batch_size=2), ["user", "window_start", "window_end", "value"]
    job.spout("clicks", ["user", "cents", "ts"])
    for name, column in {"counts": "count", "sums": {"sum": "cents"}}.items():
        keys = {"window": {"size": "1m"}, "aggregate": {"value": column}, "late": "drop"}
        job.bolt(name, by("clicks", "user"), written=(), **keys)
    job.bolt("both", "counts", "sums", written=(), **process("Relay", outputs=fields))
    job.bolt("pairs", by("both", "user"), by("clicks", "user"), join={"within": "1h"})
    times = [START + n * 10 * SECOND for n in range(4)] + [START + n * MINUTE for n in range(2, 9)]
    job.send("clicks", [record({"user": "ann", "cents": 5, "ts": ts}) for ts in times])

    run_host(job.topology)

    of_first = [(value, ts) for _, start, _, value, _, ts in job.rows("pairs") if start == START]
    assert sorted(of_first) == [(value, ts) for value in (4, 20) for ts in times]


def test_a_timer_comes_first_though_more_are_due_than_a_batch_takes(run_host, tmp_path):
    job, users = Wiring(tmp_path, batch_size=10_000), 60_000
    job.spout("clicks", ["user", "ts"])
    remind = process("Remind", outputs=["user", "at"])
    job.bolt("reminders", by("clicks", "user"), keyed=True, **remind)
    last = users - 1
    clicks = [(n, n // 2) for n in range(users)] + [("ann", 5 * MINUTE), (last, 5 * MINUTE)]
    job.send("clicks", [record({"user": user, "ts": START + after}) for user, after in clicks])

    run_host(job.topology)

    times = [at - START for user, at in job.rows("reminders") if user == last]
    assert times == [last // 2 + MINUTE, 6 * MINUTE]


def test_a_mean_goes_past_64_bits(run_host, tmp_path):
    job = Wiring(tmp_path, batch_size=7)
    job.spout("spans", ["nanos"])
    job.bolt("typical", by("spans"), aggregate={"nanos": {"mean": "nanos"}})
    job.send("spans", [record({"nanos": 2**62 + n % 2 * 2**61}) for n in range(40)])

    run_host(job.topology)

    assert job.rows("typical")[-1] == [2**62 + 2**60]


def test_a_wrong_first_time_makes_nothing_late_though_it_is_alone_in_its_batch(run_host, tmp_path):
    job = Wiring(tmp_path, batch_size=1)
    job.spout("clicks", ["ts"])
    job.bolt("counts", by("clicks"), window={"size": "1m"}, aggregate={"n": "count"}, late="drop")
    job.send("clicks", [record({"ts": START + after}) for after in (900 * HOUR, 0, SECOND)])

    run_host(job.topology)

    assert [(start - START, n) for start, _, n in job.rows("counts")] == [(0, 2), (900 * HOUR, 1)]


def test_times_that_look_like_seconds_are_pointed_out(run_host, tmp_path):
    job = Wiring(tmp_path)
    job.spout("clicks", ["ts"])
    job.bolt("counts", by("clicks"), window={"size": "1m"}, aggregate={"n": "count"}, late="drop")
    job.send("clicks", [record({"ts": START // 1000})])

    assert "as if `event_time.field` were in seconds" in run_host(job.topology).log
