"""Sums stay exact through crashes of the host and the database, and past a frozen host."""

import contextlib
import json

import pytest

from tests.sql.topologies import EXACTLY_ONCE, table_topology
from tests.support.broker import QUICK_SESSION

KEYS, ROUND = 50, 1000


def feed(kafka, topic):
    kafka.produce(topic, [json.dumps({"k": number % KEYS, "n": 1}) for number in range(ROUND)])


def total(database):
    return database.run("SELECT coalesce(sum(n), 0) FROM t")[0][0]


def test_sums_are_exact_whoever_fails(server, kafka, start_host):
    database, topic = server.new_database(), kafka.new_topic(2)
    database.run(
        "CREATE TABLE t (k INT PRIMARY KEY, n BIGINT)",
        "CREATE TABLE log (k INT, n BIGINT)",
        "INSERT INTO t VALUES (0, 0)",
    )
    reader = {"kafka": {"topics": [topic]}}
    topology = table_topology(database.url, "kn", reader=reader, key="k", add="n", timeout="2s")
    log = {"inputs": ["in"], "sql": {"url": database.url, "table": "log"}}
    # The log commits first, so a batch that is cut short is stored there and not in the sums.
    topology["sinks"] = {"log": log, **topology["sinks"]}
    cluster = {"brokers": kafka.address, "properties": QUICK_SESSION}
    topology |= EXACTLY_ONCE | {"name": topic, "kafka": cluster}

    @contextlib.contextmanager
    def stuck_in_a_commit(host):
        """Feeds a round, and holds the host's transaction open at a locked row."""
        logged = database.count("log")
        with contextlib.closing(database.connect()) as holder:
            for statement in ("BEGIN", "UPDATE t SET n = n + 1"):
                holder.cursor().execute(statement)
            feed(kafka, topic)
            host.wait_until(lambda: database.count("log") > logged, "the first sink's commit")
            yield holder

    def wait_for_round(host, number):
        host.wait_until(lambda: total(database) >= number * ROUND, f"round {number}")

    first = start_host(topology)
    with stuck_in_a_commit(first):
        first.kill()
    second = start_host(topology)
    wait_for_round(second, 1)

    with stuck_in_a_commit(second), server.down():
        second.wait_for_log("refused")
    wait_for_round(second, 2)

    third = start_host(topology)
    with stuck_in_a_commit(second) as holder, second.frozen():
        holder.cursor().execute("ROLLBACK")
        wait_for_round(third, 3)
    feed(kafka, topic)
    wait_for_round(third, 4)
    second.stop()
    third.stop()

    assert database.run("SELECT k, n FROM t ORDER BY k") == [(k, 80) for k in range(KEYS)]
    assert database.count("log") == 4 * ROUND
    commits = database.run("SELECT topology, sink, version FROM polybolt_commits ORDER BY sink")
    assert commits == [(topic, "log", 1), (topic, "out", 1)]


def sums_from(kafka, topic, database):
    """`add` is all that asks for `exactly_once`."""
    reader = {"kafka": {"topics": [topic]}}
    topology = table_topology(database.url, "kn", reader=reader, key="k", add="n")
    return topology | {"name": topic, "kafka": {"brokers": kafka.address}}


def statement_in(log):
    return log.split(", run: ")[1].splitlines()[0]


def test_a_restored_database_stops_the_run_until_its_gap_is_accepted(database, kafka, run_host):
    database.run("CREATE TABLE t (k INT PRIMARY KEY, n INT)")
    topic = kafka.new_topic()
    topology = sums_from(kafka, topic, database)
    feed(kafka, topic)
    run_host(topology, "--until-end")
    database.run("DELETE FROM t", "DROP TABLE polybolt_commits")

    feed(kafka, topic)
    log = run_host(topology, "--until-end", code=1).log
    assert "the database is behind the journal" in log
    assert total(database) == 0

    database.run(statement_in(log))
    run_host(topology, "--until-end")
    assert total(database) == ROUND


def test_only_a_durable_journal_is_compared_with_the_stored_one(database, write, kafka, run_host):
    database.run(
        "CREATE TABLE t (k INT PRIMARY KEY, n INT)",
        "CREATE TABLE polybolt_commits (topology VARCHAR(255), sink VARCHAR(255), version INTEGER, "
        "journal_id VARCHAR(255), txid BIGINT, PRIMARY KEY (topology, sink))",
    )
    topic = kafka.new_topic()
    stored = (topic, "out", 1, "00000000000000aa", 7)
    database.run(f"INSERT INTO polybolt_commits VALUES {stored}")
    for expected in (5, 10):
        write(database, [{"k": 1, "n": 5}], top={"name": topic}, key="k", add="n")
        assert total(database) == expected
    assert database.run("SELECT * FROM polybolt_commits") == [stored]

    feed(kafka, topic)
    log = run_host(sums_from(kafka, topic, database), "--until-end", code=1).log
    assert "came from the journal 00000000000000aa (up to batch 7)" in log
    database.run(statement_in(log))
    run_host(sums_from(kafka, topic, database), "--until-end")
    assert total(database) == 10 + ROUND


def test_keys_that_swap_a_unique_value_within_a_batch_are_written(database, write):
    database.run(
        "CREATE TABLE t (k INT PRIMARY KEY, tag VARCHAR(9) UNIQUE)",
        "INSERT INTO t VALUES (1, 'a'), (2, 'b')",
    )
    records = [{"k": 1, "tag": "spare"}, {"k": 2, "tag": "a"}, {"k": 1, "tag": "b"}]
    assert write(database, records, key="k", top={"exactly_once": True}) == {}
    assert database.run("SELECT * FROM t ORDER BY k") == [(1, "b"), (2, "a")]


@pytest.mark.parametrize("product", ["mariadb", "mysql"])
@pytest.mark.parametrize(
    ("index", "options"),
    [(", FULLTEXT (s)", ""), ("", "PARTITION BY HASH (k)"), ("", "ROW_FORMAT = COMPRESSED")],
    ids=["fulltext", "partitioned", "compressed"],
)
def test_rows_are_tried_for_a_table_with_no_temporary_twin(request, product, index, options, write):
    database = request.getfixturevalue(product).new_database()
    database.run(
        "CREATE TABLE t (k INT AUTO_INCREMENT PRIMARY KEY, n INT, s TEXT COMMENT 'a\\n), b', "
        f"twice INT AS (2 * n) STORED, CONSTRAINT small CHECK (twice < 10){index}) "
        f"CHARSET latin1 COMMENT 'CHARSET=none' {options}",
    )
    records = [{"k": None, "n": 1, "s": "é"}, {"n": 5}, {"s": "😀"}, {"n": 2}]
    with primary_keys_demanded(database, product):
        dead = write(database, records, top=EXACTLY_ONCE)
    assert dead.keys() == {1, 2}
    assert "small" in dead[1]
    assert database.run("SELECT twice FROM t ORDER BY n") == [(2,), (4,)]


def test_rows_are_tried_for_a_view_where_primary_keys_are_demanded(mysql, write):
    database = mysql.new_database()
    database.run("CREATE TABLE under (doc JSON)", "CREATE VIEW t AS SELECT * FROM under")
    with primary_keys_demanded(database, "mysql"):
        dead = write(database, [{"doc": [1]}, {"doc": "[" * 150 + "]" * 150}], top=EXACTLY_ONCE)
    assert dead.keys() == {1}
    assert database.count("t") == 1


@contextlib.contextmanager
def primary_keys_demanded(database, product):
    setting = {"mysql": "sql_require_primary_key", "mariadb": "innodb_force_primary_key"}[product]
    database.run(f"SET GLOBAL {setting} = ON")
    try:
        yield
    finally:
        database.run(f"SET GLOBAL {setting} = OFF")
