"""A database that is down, hung, locked or changed while the host runs."""

import contextlib
import subprocess
from urllib.parse import unquote

import pytest

from tests.observe.watching import LISTEN, await_report, command, get
from tests.secure.topologies import all_written_by
from tests.sql.topologies import STDIN, table_topology, type_in
from tests.support.databases import PASSWORD


@pytest.fixture
def start_writer(start_host):
    """Starts a host that upserts what is typed in, and gives up a record at its first failure."""

    def start(url, fields=("id",), *, arguments=(), top=None, **sql):
        topology = table_topology(url, fields, reader=STDIN, key=["id"], **sql)
        topology["spouts"]["in"]["retry"] = {"attempts": 1}
        return start_host(topology | (top or {}), *arguments, stdin=subprocess.PIPE)

    return start


def ids(start, end):
    return [{"id": id} for id in range(start, end)]


def wait_for_rows(host, database, count):
    host.wait_until(lambda: database.count("t") == count, f"{count} rows")


def finish(host):
    host.process.stdin.close()
    return host.finish().summary["spouts"]["in"]


def test_a_crash_and_a_hang_are_logged_and_charge_no_record(server, start_writer):
    database = server.new_database()
    database.run("CREATE TABLE t (id INT PRIMARY KEY)")
    address = f"at 127.0.0.1:{server.port}: "
    host = start_writer(database.url, timeout="1s")
    type_in(host, ids(0, 100))
    wait_for_rows(host, database, 100)

    with server.frozen():
        type_in(host, ids(100, 200))
        host.wait_for_log(f"{address}.*(no answer|timeout)")
    wait_for_rows(host, database, 200)
    host.wait_for_log("out: the outage is over")

    with server.down():
        type_in(host, ids(200, 300))
        late = start_writer(database.url)
        type_in(late, ids(300, 400))
        late.wait_for_log(f"{address}.*refused")
    for writer, count in [(host, 300), (late, 100)]:
        totals = finish(writer)
        assert (totals["acked"], totals["failed"]) == (count, 0)
    assert database.count("t") == 400


def test_an_outage_shows_no_password_and_does_not_hold_up_a_stop(server, start_writer):
    database = server.new_database()
    database.run("CREATE TABLE t (id INT PRIMARY KEY)")
    arguments = (*LISTEN, "--log-level", "debug")
    host = start_writer(database.url, arguments=arguments, top={"drain_timeout": "500ms"})
    type_in(host, ids(0, 1))
    wait_for_rows(host, database, 1)
    with server.down():
        type_in(host, ids(1, 2))
        await_report(host, lambda report: f":{server.port}: " in str(report), "the outage")
        shown = [get(host, path)[1] for path in ("status.json", "metrics", "healthz", "readyz")]
        shown.append(command(host, "status", "rows"))
        host.stop()
    assert host.summary["spouts"]["in"]["acked"] == 1
    assert PASSWORD[-8:] not in unquote("".join(shown) + all_written_by(host))


def test_waiting_for_a_lock_leaves_no_connections_behind(postgres, start_writer):
    database = postgres.new_database()
    database.run("CREATE TABLE t (id INT PRIMARY KEY CHECK (id >= 0))")
    waiting = f"SELECT pid FROM pg_stat_activity WHERE datname = '{database.name}'"
    waiting += " AND wait_event_type = 'Lock'"
    with contextlib.closing(database.connect()) as holder:
        holder.execute("BEGIN; LOCK TABLE t")
        host = start_writer(database.url, timeout="1s")
        (first,) = host.wait_until(lambda: database.run(waiting), "a try")
        host.wait_until(lambda: first not in database.run(waiting), "the server to give it up")


@pytest.mark.parametrize("top", [{}, {"exactly_once": True}], ids=["plain", "exactly_once"])
def test_a_backlog_gets_into_a_table_that_is_too_slow_for_one_statement(postgres, write, top):
    database = postgres.new_database()
    database.run(
        "CREATE TABLE t (id INT)",
        "CREATE FUNCTION slow() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN"
        " PERFORM pg_sleep(0.02); RETURN new; END $$",
        "CREATE TRIGGER slow AFTER INSERT ON t FOR EACH ROW EXECUTE FUNCTION slow()",
    )
    assert write(database, ids(0, 60), timeout="1s", top=top) == {}
    assert database.count("t") == 60


def test_a_long_wait_for_a_lock_is_logged_before_its_timeout(start_writer, postgres):
    database = postgres.new_database()
    database.run("CREATE TABLE t (id INT PRIMARY KEY)")
    with contextlib.closing(database.connect()) as holder:
        holder.execute("BEGIN; LOCK TABLE t")
        host = start_writer(database.url, timeout="1h")
        type_in(host, ids(0, 5))
        host.wait_for_log(r"no answer for \d+ s")
    assert finish(host)["acked"] == database.count("t") == 5


def test_a_lock_that_outlasts_the_timeout_is_waited_out(database, start_writer):
    database.run("CREATE TABLE t (id INT PRIMARY KEY)")
    with contextlib.closing(database.connect()) as holder:
        for statement in ("BEGIN", "INSERT INTO t VALUES (3)"):
            holder.cursor().execute(statement)
        host = start_writer(database.url, timeout="1s")
        type_in(host, ids(0, 5))
        host.wait_for_log("timeout|locked")
    assert finish(host)["acked"] == database.count("t") == 5


def test_a_password_that_stops_working_is_an_outage(postgres, start_writer):
    database = postgres.new_database()
    user = f"{database.name}_user"
    database.run(
        "CREATE TABLE t (id INT PRIMARY KEY)", f"CREATE USER {user} SUPERUSER PASSWORD 'a'"
    )
    host = start_writer(postgres.url(database.name, user, "a"))
    type_in(host, ids(0, 1))
    wait_for_rows(host, database, 1)
    database.run(
        f"ALTER USER {user} PASSWORD 'b'",
        f"SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity WHERE usename = '{user}'",
    )
    type_in(host, ids(1, 2))
    host.wait_for_log("authentication failed")
    database.run(f"ALTER USER {user} PASSWORD 'a'")
    assert finish(host)["acked"] == 2


def test_a_table_that_is_dropped_stops_the_run(database, start_writer):
    database.run("CREATE TABLE t (id INT PRIMARY KEY)")
    host = start_writer(database.url)
    type_in(host, ids(0, 1))
    wait_for_rows(host, database, 1)
    database.run("DROP TABLE t")
    type_in(host, ids(1, 2))
    assert host.finish(1).summary["spouts"]["in"]["dead"] == 0


def test_a_column_that_is_widened_takes_more_without_a_restart(postgres, start_writer):
    database = postgres.new_database()
    database.run("CREATE TABLE t (id INT PRIMARY KEY, note VARCHAR(2))")
    host = start_writer(database.url, ["id", "note"])
    type_in(host, ids(0, 1))
    wait_for_rows(host, database, 1)
    database.run("ALTER TABLE t ALTER note TYPE VARCHAR(9)")

    def is_taken():
        type_in(host, [{"id": 1, "note": "longer"}])
        return database.count("t") == 2

    host.wait_until(is_taken, "the longer note")
