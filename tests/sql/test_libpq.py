"""A URL reaches the server that libpq reaches with it, secured in the same way; and PgBouncer."""

import socket

import psycopg
import pytest

from tests.secure.broker import certify
from tests.sql.topologies import EXACTLY_ONCE, table_topology
from tests.support import free_port
from tests.support.databases import PgBouncer, Postgres

RULES = """
local all all trust
hostssl all plain samehost reject
hostnossl all secured samehost reject
host all all samehost md5
"""
# Each row notes how its connection was made.
TABLE = """
CREATE FUNCTION how() RETURNS text LANGUAGE sql AS $$
    SELECT concat_ws(' ', current_setting('application_name'), coalesce(version, 'plain'))
    FROM pg_stat_ssl WHERE pid = pg_backend_pid() $$;
CREATE TABLE t (id INT, how TEXT DEFAULT how());
CREATE USER plain SUPERUSER PASSWORD 'word';
CREATE USER secured SUPERUSER PASSWORD 'word';
CREATE USER either SUPERUSER PASSWORD 'word';
"""
INSERT = "INSERT INTO t (id) VALUES (0)"


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    folder = tmp_path_factory.mktemp("certificates")
    certify(folder, "issuer")
    certify(folder, "stranger")
    certify(folder, "server", "issuer")
    return folder


@pytest.fixture(scope="module")
def primary(certificates):
    files = [certificates / name for name in ("issuer.crt", "server.crt", "server.key")]
    with Postgres(tls=files) as server, server.connect(None) as connection:
        connection.execute(TABLE)
        (server.folder / "hba").write_text(RULES)
        connection.execute("SELECT pg_reload_conf()")
        yield server


@pytest.fixture(scope="module")
def standby():
    with Postgres() as server:
        with server.connect(None) as connection:
            connection.execute(TABLE)
        with server.down():
            (server.folder / "data/standby.signal").touch()
        yield server


@pytest.fixture
def silent():
    """The port of a listener that never answers."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield listener.getsockname()[1]


@pytest.fixture
def input_file(tmp_path):
    (tmp_path / "in.jsonl").write_text('{"id": 1}\n')


# The user, the hosts, the parameters, and how a row gets in, or our exit code and words.
URLS = [
    ("either", "{primary}", "", "app TLSv1.3"),
    ("either", "{primary}", "sslmode=allow", "app plain"),
    ("secured", "{primary}", "sslmode=allow", "app TLSv1.3"),
    ("plain", "{primary}", "sslmode=prefer", "app plain"),
    ("plain", "{primary}", "ssl=true", (1, "pg_hba.conf rejects")),
    ("secured", "{primary}", "sslmode=disable", (1, "pg_hba.conf rejects")),
    ("either", "{primary}", "sslmode=prefer&sslrootcert={folder}/issuer.crt", "app TLSv1.3"),
    ("secured", "{primary}", "sslmode=prefer&sslrootcert={folder}/stranger.crt", (1, "verify")),
    ("either", "{primary}", "sslmode=prefer&sslrootcert=system", (2, "too weak")),
    ("either", "{primary}", "ssl_max_protocol_version=TLSv1.2&sslsni=0", "app TLSv1.2"),
    ("either", ":{port}", "host={socket}&sslmode=verify-full", "app plain"),
    ("either", "localhost:{port}", "hostaddr=127.0.0.1&application_name=mine", "mine TLSv1.3"),
    ("either", "", "host=127.0.0.1,localhost&port={closed},{port}", "app TLSv1.3"),
    ("either", "127.0.0.1:{silent},{primary}", "connect_timeout=1", "app TLSv1.3"),
    ("either", "{standby},{primary}", "target_session_attrs=primary", "app TLSv1.3"),
    ("either", "{standby},{primary}", "target_session_attrs=read-write", "app TLSv1.3"),
    ("either", "{primary}", "target_session_attrs=prefer-standby", "app TLSv1.3"),
    ("nobody", "{primary},127.0.0.1:{closed}", "", (1, "authentication failed")),
    (
        "either",
        "{primary}",
        "keepalives=1&keepalives_idle=30&keepalives_interval=5&keepalives_count=3"
        "&tcp_user_timeout=9000&gssencmode=disable&client_encoding=utf8&sslcompression=0",
        "app TLSv1.3",
    ),
]


@pytest.mark.usefixtures("input_file")
@pytest.mark.parametrize(("user", "hosts", "parameters", "outcome"), URLS)
def test_a_url_means_what_it_means_to_libpq(
    primary, standby, silent, certificates, run_host, user, hosts, parameters, outcome
):
    query = "&".join(filter(None, ["fallback_application_name=app", parameters]))
    url = f"postgres://{user}:word@{hosts}/postgres?{query}".format(
        primary=f"127.0.0.1:{primary.port}",
        standby=f"127.0.0.1:{standby.port}",
        port=primary.port,
        socket=primary.folder,
        silent=silent,
        closed=free_port(),
        folder=certificates,
    )
    topology = table_topology(url, ["id"])
    # psycopg's own `connect` would choose the host itself.
    libpq = psycopg.pq.PGconn.connect(url.encode())
    if isinstance(outcome, tuple):
        assert libpq.status == psycopg.pq.ConnStatus.BAD
        assert outcome[1] in run_host(topology, code=outcome[0]).log
        return
    libpq.exec_(INSERT.encode())
    run_host(topology)
    with primary.connect(None) as connection:
        rows = connection.execute("DELETE FROM t RETURNING id, how").fetchall()
    assert sorted(rows) == [(0, outcome), (1, outcome)]


@pytest.mark.usefixtures("input_file")
def test_a_standby_is_waited_for_until_it_is_promoted(start_host):
    with Postgres() as server:
        database = server.new_database()
        database.run("CREATE TABLE t (id INT)")
        with server.down():
            (server.folder / "data/standby.signal").touch()
        host = start_host(table_topology(database.url + "?target_session_attrs=primary", ["id"]))
        host.wait_for_log("the server is a standby")
        database.run("SELECT pg_promote()")
        host.finish()
        assert database.count("t") == 1


@pytest.mark.usefixtures("input_file")
def test_a_login_that_pgbouncer_refuses_stops_the_run(postgres, run_host):
    with PgBouncer(postgres) as named, PgBouncer(postgres, "*") as every:
        for url, words in [
            (named.url("postgres", password="wrong"), "authentication failed"),
            (named.url("postgres", user="stranger"), "authentication failed"),
            (named.url("nowhere"), "no such database"),
            (every.url("nowhere"), "does not exist"),
            (named.url("postgres") + "?options=-cjit%3Doff", "unsupported startup parameter"),
        ]:
            assert words in run_host(table_topology(url, ["id"]), code=1, timeout=20).log


@pytest.mark.parametrize("top", [{}, EXACTLY_ONCE], ids=["copy", "exactly_once"])
def test_rows_pass_a_pool_of_transactions(postgres, write, top):
    database = postgres.new_database()
    database.run("CREATE TABLE t (id INT CHECK (id <> 7))")
    with PgBouncer(postgres, database.name, pool_mode="transaction") as pooler:
        database.url = pooler.url(database.name)
        for _ in range(2):
            assert write(database, [{"id": id} for id in range(500)], top=top).keys() == {7}
    assert database.count("t") == 2 * 499
