"""What `check --start` and a run refuse before any row is written, and that no password shows."""

from dataclasses import replace
from urllib.parse import quote

import pytest

from tests.sql.topologies import table_topology
from tests.support import free_port
from tests.support.databases import PASSWORD, USER


@pytest.fixture
def refused(start_host, tmp_path):
    """refused(topology, words) shows that both commands exit with 1 and these words."""
    (tmp_path / "in.jsonl").write_text('{"id": 1}\n')

    def run(topology, words, **options):
        hosts = [start_host(topology, **options)]
        hosts.append(start_host(topology, "--start", command="check", **options))
        for host in hosts:
            assert words in host.finish(1).log
        assert not (tmp_path / "dead.jsonl").exists() or not (tmp_path / "dead.jsonl").read_text()
        return hosts[0].log + hosts[1].log + str(hosts[0].summary)

    return run


def test_a_table_that_does_not_fit_is_named_with_its_fault(database, refused, run_host):
    database.run(
        "CREATE TABLE t (id INT NOT NULL, n INT, note TEXT, "
        "twice INT GENERATED ALWAYS AS (2 * n) STORED, UNIQUE (id, n))"
    )
    for fields, sql, words in [
        (["id"], {"table": "nowhere"}, "there is no table `nowhere`"),
        (["id", "nite"], {}, "no column for the field `nite`; its columns are: id, n, note, twice"),
        (["id"], {"key": ["id"]}, "no primary key or unique index on exactly (id)"),
        (["n"], {}, "is NOT NULL with no default, and `in` has no such field"),
        (["id", "twice"], {}, "is generated"),
        (["id", "n", "note"], {"key": ["n", "id"], "add": ["note"]}, "which `add` cannot sum"),
        (["id", "n"], {"cast": {"n": "epoch_ms"}}, "cannot hold the time that `cast` makes"),
    ]:
        refused(table_topology(database.url, fields, **sql), words)
    good = table_topology(database.url, ["n", "id"], key=["n", "id"]) | {"exactly_once": True}
    assert run_host(good, "--start", command="check").stdout.endswith(": ok\n")
    assert database.count("t") == 0


def test_a_missing_file_is_not_made(refused, tmp_path):
    refused(table_topology("sqlite:nowhere.db", ["id"]), f"{tmp_path}/nowhere.db: cannot open")
    assert not (tmp_path / "nowhere.db").exists()


def test_a_table_without_transactions_is_refused(mariadb, refused):
    database = mariadb.new_database()
    database.run("CREATE TABLE t (id INT) ENGINE = MyISAM")
    refused(table_topology(database.url, ["id"]), "has no transactions, being MyISAM")


def test_a_missing_database_or_right_stops_the_run(server, refused):
    database, user = server.new_database(), f"reader{free_port()}"
    by = "PASSWORD" if server.product == "postgres" else "IDENTIFIED BY"
    database.run(
        "CREATE TABLE t (id INT)", f"CREATE USER {user} {by} 'word'", f"GRANT SELECT ON t TO {user}"
    )
    refused(table_topology(server.url("nowhere"), ["id"]), "nowhere")
    refused(table_topology(server.url(database.name, user, "word"), ["id"]), "denied")


def test_a_refused_password_stops_the_run_and_is_never_shown(server, refused, tmp_path):
    wrong, address = "h0rse@b/tt:ery", f"127.0.0.1:{server.port}"
    (tmp_path / "word").write_text(wrong + "\n")
    for url in [
        server.url("db", password=wrong),
        f"{server.product}://{USER}:${{WORD}}@{address}/db",
        f"{server.product}://{USER}:${{file:word}}@{address}/db",
        f"{server.product}://{address}/db?user={USER}&password={quote(wrong, safe='')}",
        "${WHOLE}",
    ]:
        env = {"WORD": wrong, "WHOLE": server.url("db", password=wrong)}
        said = refused(table_topology(url, ["id"]), f"at {address}: ", env=env)
        assert "password" in said
        assert "h0rse" not in said
        assert "ery" not in said.replace("every", "")


def test_a_password_needs_no_escapes_and_a_socket_serves(server, write):
    database = server.new_database()
    database.run("CREATE TABLE t (id INT)")
    start = f"{server.product}://{USER}:{PASSWORD}@"
    socket = server.folder / "socket" if server.product == "mysql" else server.folder
    for url in [
        f"{start}127.0.0.1:{server.port}/{database.name}",
        f"{start}/{database.name}?host={socket}&port={server.port}&sslmode=require",
    ]:
        write(replace(database, url=url), [{"id": 1}])
    assert database.count("t") == 2


def test_the_next_of_several_hosts_is_tried(postgres, write):
    database = postgres.new_database()
    database.run("CREATE TABLE t (id INT)")
    hosts = f"@127.0.0.1:{free_port()},"
    database.url = database.url.replace("@", hosts) + "?target_session_attrs=read-write"
    write(database, [{"id": 1}])
    assert database.count("t") == 1


@pytest.mark.parametrize("scheme", ["postgres", "mysql"])
def test_check_names_a_server_that_is_not_there(run_host, tmp_path, scheme):
    (tmp_path / "in.jsonl").touch()
    address = f"127.0.0.1:{free_port()}"
    topology = table_topology(f"{scheme}://user@{address}/db", ["id"])
    assert f" at {address}: " in run_host(topology, "--start", command="check", code=1).log
