"""Real PostgreSQL, MySQL and MariaDB servers on loopback, and SQLite files, behind one face."""

import contextlib
import itertools
import os
import pwd
import shutil
import signal
import sqlite3
import subprocess
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote

import psutil
import psycopg
import pymysql

from tests.support.system import DIE_WITH_PARENT, free_port, wait_until

USER = "writer"
# Each of these characters means something in a URL.
PASSWORD = "p@ss/w:rd#-4711"


@dataclass
class Database:
    """An empty database. `connect` gives a DB-API connection that commits each statement."""

    product: str
    name: str
    url: str
    connect: Callable[[], Any]

    def run(self, *statements: str) -> list[tuple[Any, ...]]:
        """Runs statements, with names in double quotes, and returns the rows of the last."""
        with contextlib.closing(self.connect()) as connection:
            cursor = connection.cursor()
            for statement in statements:
                cursor.execute(statement)
            return list(cursor.fetchall()) if cursor.description else []

    def count(self, table: str) -> int:
        return int(self.run(f"SELECT count(*) FROM {table}")[0][0])


def sqlite_database(path: Path) -> Database:
    def connect() -> sqlite3.Connection:
        return sqlite3.connect(path, timeout=60, isolation_level=None)

    return Database("sqlite", "main", f"sqlite:{path}", connect)


class Server(ABC):
    """A server that keeps its port and data across restarts, and dies with its starting thread.

    USER may do anything in it. `tls` is the paths of an issuer's certificate, and of the server's
    certificate and key. `durable` has it sync its writes, as benchmarks must. `settings` go on
    its command line.
    """

    product: str
    quick_stop: signal.Signals
    runs_as_root = False

    def __init__(
        self,
        *,
        tls: Sequence[Path] = (),
        durable: bool = False,
        settings: Mapping[str, object] | None = None,
    ) -> None:
        self.port = free_port()
        self.durable = durable
        self.settings = dict(settings or {})
        # Not under pytest's folder, which only its own user may enter.
        self.folder = Path(tempfile.mkdtemp(prefix=f"{self.product}-"))
        self.log_file = self.folder / "log"
        self.tls = [Path(shutil.copy(path, self.folder)) for path in tls]
        self._process: subprocess.Popen[bytes] | None = None
        self._names = (f"db{number}" for number in itertools.count(1))
        self._as_user: list[str] = []
        if os.getuid() == 0 and not self.runs_as_root:
            self._as_user = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"]
            for path in (self.folder, *self.tls):
                shutil.chown(path, "nobody")

    def __enter__(self) -> Self:
        try:
            self._install()
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        shutil.rmtree(self.folder)

    def start(self) -> None:
        self._process = process = self._launch(self._command())

        def is_ready() -> bool:
            if process.poll() is not None:
                raise self._failure("exited")
            with contextlib.suppress(psycopg.OperationalError, pymysql.OperationalError):
                self.connect(None).close()
                return True
            return False

        wait_until(is_ready, f"{self.product} to start")

    def stop(self) -> None:
        """Stops it at once, as a crash would."""
        if self._process:
            self._process.send_signal(self.quick_stop)
            self._process.wait()
            self._process = None

    @contextlib.contextmanager
    def down(self) -> Iterator[None]:
        self.stop()
        try:
            yield
        finally:
            self.start()

    @contextlib.contextmanager
    def frozen(self) -> Iterator[None]:
        """Holds it under SIGSTOP, so that it takes connections and answers nothing."""
        assert self._process, "the server is not running"
        server = psutil.Process(self._process.pid)
        server.suspend()
        children = server.children()
        try:
            _signal_all(children, signal.SIGSTOP)
            yield
        finally:
            _signal_all([*children, server], signal.SIGCONT)

    def url(self, name: str, user: str = USER, password: str = PASSWORD) -> str:
        return f"{self.product}://{user}:{quote(password, safe='')}@127.0.0.1:{self.port}/{name}"

    def new_database(self) -> Database:
        name = next(self._names)
        with contextlib.closing(self.connect(None)) as connection:
            connection.cursor().execute(f"CREATE DATABASE {name}")
        return Database(self.product, name, self.url(name), lambda: self.connect(name))

    @abstractmethod
    def connect(self, name: str | None) -> Any: ...

    @abstractmethod
    def _install(self) -> None: ...

    @abstractmethod
    def _command(self) -> list[str]: ...

    def _run_installer(self, *command: str) -> None:
        with self._launch(list(command)) as installer:
            if installer.wait() != 0:
                raise self._failure("cannot make its data folder")

    def _launch(self, command: list[str]) -> subprocess.Popen[bytes]:
        with self.log_file.open("ab") as log:
            return subprocess.Popen(
                [*self._as_user, *DIE_WITH_PARENT, *command],
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    def _write(self, name: str, text: str) -> Path:
        path = self.folder / name
        path.write_text(text)
        path.chmod(0o644)
        return path

    def _failure(self, what: str) -> RuntimeError:
        return RuntimeError(f"{self.product} {what}:\n{self.log_file.read_text()[-3000:]}")


def _signal_all(processes: Sequence[psutil.Process], number: signal.Signals) -> None:
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.send_signal(number)


def program(name: str) -> str:
    """A database's program. Debian keeps the servers' off a user's PATH."""
    folders = [*sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True), "/usr/sbin"]
    found = shutil.which(name, path=os.pathsep.join([*map(str, folders), os.environ["PATH"]]))
    if not found:
        raise FileNotFoundError(f"no {name}: run `scripts/install.sh databases`")
    return found


class Postgres(Server):
    """With `tls`, the user `certified` must show a certificate of that name."""

    product = "postgres"
    quick_stop = signal.SIGQUIT

    def connect(self, name: str | None) -> Any:
        return psycopg.connect(self.url(name or "postgres"), autocommit=True)

    def _install(self) -> None:
        password = self._write("password", PASSWORD)
        options = ["--no-sync", "--encoding=UTF8", "--locale=C", "--auth=scram-sha-256"]
        user = [f"--username={USER}", f"--pwfile={password}"]
        self._run_installer(program("initdb"), "data", *user, *options)

    def _command(self) -> list[str]:
        rules = "hostssl all certified samehost cert\n" * bool(self.tls)
        settings = {
            "port": self.port,
            "listen_addresses": "127.0.0.1",
            "unix_socket_directories": self.folder,
            "hba_file": self._write("hba", f"{rules}host all all samehost md5\nlocal all all md5"),
            "fsync": self.durable,
            # Not UTC, so that a time which leans on the server's zone shows.
            "timezone": "<+09>-09",
            "ssl": bool(self.tls),
            **dict(zip(("ssl_ca_file", "ssl_cert_file", "ssl_key_file"), self.tls, strict=False)),
            **self.settings,
        }
        return [program("postgres"), "-Ddata", *(f"--{k}={v}" for k, v in settings.items())]


class PgBouncer(Server):
    """A pooler before a PostgreSQL. It passes on `postgres` and the named databases, or `*`."""

    product = "postgres"
    quick_stop = signal.SIGKILL

    def __init__(self, server: Postgres, *names: str, pool_mode: str = "session") -> None:
        super().__init__(settings={"pool_mode": pool_mode})
        self._routes = dict.fromkeys(("postgres", *names), f"host=127.0.0.1 port={server.port}")

    def connect(self, name: str | None) -> Any:
        return psycopg.connect(self.url(name or "postgres"), autocommit=True)

    def _install(self) -> None:
        settings = {
            "listen_addr": "127.0.0.1",
            "listen_port": self.port,
            "unix_socket_dir": "",
            "auth_type": "scram-sha-256",
            "auth_file": self._write("users", f'"{USER}" "{PASSWORD}"\n'),
            **self.settings,
        }
        lines = ["[databases]", *(f"{k} = {v}" for k, v in self._routes.items())]
        lines += ["[pgbouncer]", *(f"{k} = {v}" for k, v in settings.items())]
        self._write("pgbouncer.ini", "\n".join(lines))

    def _command(self) -> list[str]:
        return [program("pgbouncer"), "pgbouncer.ini"]


class MySqlFamily(Server):
    """Its own defaults are as lax as they come, for the sink to overrule."""

    product = "mysql"
    quick_stop = signal.SIGKILL

    def connect(self, name: str | None) -> Any:
        return pymysql.connect(
            host="127.0.0.1",
            port=self.port,
            user=USER,
            password=PASSWORD,
            database=name,
            autocommit=True,
            init_command="SET sql_mode = 'ANSI_QUOTES', time_zone = '+00:00'",
        )

    def _options(self) -> list[str]:
        data = self.folder / "data"
        return ["--no-defaults", f"--datadir={data}", "--skip-name-resolve"]

    def _arguments(self, **more: object) -> list[str]:
        users = (
            f"CREATE USER IF NOT EXISTS {USER}@'%' IDENTIFIED BY '{PASSWORD}';\n"
            f"GRANT ALL ON *.* TO {USER}@'%' WITH GRANT OPTION;\n"
        )
        settings = {
            "port": self.port,
            "bind-address": "127.0.0.1",
            "socket": self.folder / "socket",
            "init-file": self._write("init.sql", users),
            "innodb-flush-log-at-trx-commit": 1 if self.durable else 2,
            "character-set-server": "utf8mb4",
            "default-time-zone": "+09:00",
            "sql-mode": "",
            **dict(zip(("ssl-ca", "ssl-cert", "ssl-key"), self.tls, strict=False)),
            **more,
            **self.settings,
        }
        return [*self._options(), *(f"--{k}={v}" for k, v in settings.items())]


class MariaDb(MySqlFamily):
    def _install(self) -> None:
        self._run_installer(program("mariadb-install-db"), *self._options(), "--skip-test-db")

    def _command(self) -> list[str]:
        return [program("mariadbd"), *self._arguments()]


class MySql(MySqlFamily):
    """MySQL's own server. Its binary log is on and holds whole rows, as by default."""

    # It is in the project's folder, which another user may not be able to enter.
    runs_as_root = True

    def _mysqld(self) -> str:
        path = Path(__file__).parents[2] / ".tools/mysql/bin/mysqld"
        if not path.exists():
            raise FileNotFoundError(f"no {path}: run `scripts/install.sh databases`")
        return str(path)

    def _options(self) -> list[str]:
        # These spare it most of the time that it takes to start.
        small = ["--innodb-redo-log-capacity=32M", "--performance-schema=OFF"]
        unsynced = ["--innodb-flush-method=nosync", "--innodb-doublewrite=OFF", "--sync-binlog=0"]
        user = f"--user={pwd.getpwuid(os.getuid()).pw_name}"
        return [*super()._options(), user, *small, *([] if self.durable else unsynced)]

    def _install(self) -> None:
        self._run_installer(self._mysqld(), *self._options(), "--initialize-insecure")

    def _command(self) -> list[str]:
        return [self._mysqld(), *self._arguments(mysqlx="OFF")]
