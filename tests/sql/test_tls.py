"""TLS, by the parameters that each product's own clients take."""

import contextlib

import pytest

from tests.secure.broker import KEY_PASSWORD, certify
from tests.sql.topologies import table_topology
from tests.support.databases import MariaDb, MySql, Postgres


@pytest.fixture(
    params=[Postgres, MariaDb, pytest.param(MySql, marks=pytest.mark.again_on_mysql)],
    ids=["postgres", "mariadb", "mysql"],
)
def secured(request, tmp_path):
    certify(tmp_path, "issuer")
    certify(tmp_path, "stranger")
    certify(tmp_path, "server", "issuer")
    certify(tmp_path, "certified", "issuer", KEY_PASSWORD)
    files = [tmp_path / name for name in ("issuer.crt", "server.crt", "server.key")]
    with request.param(tls=files) as server:
        yield server


def test_each_mode_demands_what_it_says(secured, start_host, tmp_path):
    database = secured.new_database()
    postgres = secured.product == "postgres"
    rights = "SUPERUSER" if postgres else "IDENTIFIED BY 'unused-1' REQUIRE X509"
    database.run("CREATE TABLE t (id INT)", f"CREATE USER certified {rights}")
    if not postgres:
        database.run("GRANT ALL ON t TO certified")
    (tmp_path / "in.jsonl").write_text('{"id": 1}\n')

    mode, roots, chain, key = ("sslmode", "sslrootcert", "sslcert", "sslkey")
    by_ca, in_full = "verify-ca", "verify-full"
    if not postgres:
        mode, roots, chain, key = ("ssl-mode", "ssl-ca", "ssl-cert", "ssl-key")
        by_ca, in_full = "VERIFY_CA", "VERIFY_IDENTITY"
    # The server's certificate names its address, and not this name.
    by_name = database.url.replace("127.0.0.1", "localhost")
    certified = secured.url(database.name, "certified", "unused-1")
    identity = f"{chain}=certified.crt&{key}=certified.key&sslpassword="
    cases = {
        f"{database.url}?{mode}=require": None,
        f"{database.url}?{mode}={in_full}&{roots}=issuer.crt": None,
        f"{by_name}?{mode}={by_ca}&{roots}=issuer.crt": None,
        f"{certified}?{identity}{KEY_PASSWORD}": None,
        f"{by_name}?{mode}={in_full}&{roots}=issuer.crt": "certificate verify failed",
        f"{database.url}?{mode}={in_full}": "certificate verify failed",
        f"{database.url}?{roots}=stranger.crt": "certificate verify failed",
        f"{database.url}?{roots}=nowhere.crt": "nowhere.crt: No such file",
        f"{certified}?{identity}wrong": "`sslpassword` does not open it",
        certified: "valid client certificate" if postgres else "Access denied",
    }
    for url, refusal in cases.items():
        with contextlib.closing(start_host(table_topology(url, ["id"]))) as host:
            log = host.finish(1 if refusal else 0).log
        assert (refusal or "") in log
        assert KEY_PASSWORD not in log
    assert database.count("t") == list(cases.values()).count(None)


@pytest.mark.parametrize("product", ["postgres", "mariadb"])
def test_a_server_without_tls_is_refused_where_it_is_required(request, product, run_host, tmp_path):
    (tmp_path / "in.jsonl").write_text('{"id": 1}\n')
    url = request.getfixturevalue(product).url("db") + "?sslmode=require"
    assert "does not support TLS" in run_host(table_topology(url, ["id"]), code=1).log


def test_mysql_takes_a_first_login_without_tls(mysql, write):
    """Until the server has cached it, the password goes under the server's own key."""
    database = mysql.new_database()
    database.run("CREATE TABLE t (id INT)", "CREATE USER fresh IDENTIFIED BY 'word'")
    database.run("GRANT ALL ON t TO fresh")
    database.url = mysql.url(database.name, "fresh", "word") + "?ssl-mode=DISABLED"
    assert write(database, [{"id": 1}]) == {}
