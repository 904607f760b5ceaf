"""Apache Storm in local mode, running one Flux topology, with its ZooKeeper on loopback."""

import contextlib
import json
import os
import socket
import subprocess
import time
import urllib.parse
import zipfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self, TypeVar

import psutil

from tests.support.project import ROOT
from tests.support.system import DIE_WITH_PARENT, free_port, wait_until

T = TypeVar("T")

ZOOKEEPER = "org.apache.storm.shade.org.apache.zookeeper.server.ZooKeeperServerMain"
STRING_DESERIALIZER = "org.apache.kafka.common.serialization.StringDeserializer"
DAY = 24 * 3600


def storm_jars(part: str = "storm") -> Path:
    jars = ROOT / ".tools" / part / "lib"
    if not jars.is_dir():
        raise FileNotFoundError(f"no Storm jars in {jars}: run `scripts/install.sh {part}`")
    return jars


def extract_multilang(folder: Path) -> None:
    """Puts Storm's own storm.py, storm.rb and storm.js in a folder."""
    for language, name in {"python": "py", "ruby": "rb", "javascript": "js"}.items():
        with zipfile.ZipFile(
            next(storm_jars("clients").glob(f"multilang-{language}-*.jar"))
        ) as jar:
            (folder / f"storm.{name}").write_bytes(jar.read(f"resources/storm.{name}"))


def call(method: str, *arguments: object) -> dict[str, Any]:
    """An entry of Flux's `configMethods`."""
    return {"name": method, "args": list(arguments)}


def shell_bolt(
    name: str, command: Sequence[str], outputs: Sequence[str], parallelism: int = 1
) -> dict[str, Any]:
    """An entry of Flux's `bolts`, whose command runs in Storm's own working folder."""
    return {
        "id": name,
        "className": "org.apache.storm.flux.wrappers.bolts.FluxShellBolt",
        "constructorArgs": [list(command), list(outputs)],
        "configMethods": [call("changeChildCWD", False)],
        "parallelism": parallelism,
    }


def kafka_spout(name: str, brokers: str, topic: str, group: str) -> dict[str, Any]:
    """Flux's `components` and `spouts` for a spout of topic, partition, offset, key and value."""
    config = "org.apache.storm.kafka.spout.KafkaSpoutConfig"
    builder = {
        "id": f"{name}-builder",
        "className": f"{config}$Builder",
        "constructorArgs": [brokers, [topic]],
        "configMethods": [
            call("setProp", "group.id", group),
            call("setProp", "key.deserializer", STRING_DESERIALIZER),
            call("setProp", "value.deserializer", STRING_DESERIALIZER),
            call("setOffsetCommitPeriodMs", 500),
        ],
    }
    built = {
        "id": f"{name}-config",
        "className": config,
        "constructorArgs": [{"ref": builder["id"]}],
    }
    spout = {
        "id": name,
        "className": "org.apache.storm.kafka.spout.KafkaSpout",
        "constructorArgs": [{"ref": built["id"]}],
    }
    return {"components": [builder, built], "spouts": [spout]}


class Storm:
    """A cluster that keeps its files in `folder`. Use it in a `with`, or call `start` and `stop`.

    `flux` is a Flux file, or a mapping that is written as one; `arguments` go to Flux. Shell
    components inherit `env`, and `cwd` if they call changeChildCWD(false). `settings` are the
    cluster's, as in storm.yaml. `start` does not wait for the topology: wait for its effects.
    The cluster dies with the thread that started it.
    """

    def __init__(
        self,
        folder: Path,
        flux: Mapping[str, Any] | Path,
        *arguments: str,
        cwd: Path | None = None,
        env: Mapping[str, str] | None = None,
        settings: Mapping[str, object] | None = None,
    ) -> None:
        self.folder = folder.absolute()
        self.log_file = self.folder / "storm.log"
        self.started_at = 0.0
        self._cwd = cwd or self.folder
        self._env = {**os.environ, **(env or {})}
        self._settings = settings or {}
        self._servers: list[subprocess.Popen[bytes]] = []
        (self.folder / "tmp").mkdir(parents=True, exist_ok=True)
        if not isinstance(flux, Path):
            text = json.dumps(flux, default=os.fspath, ensure_ascii=False, indent=1)
            flux = self.folder / "flux.yaml"
            flux.write_text(text, encoding="utf-8")
        self._flux = ("org.apache.storm.flux.Flux", "-n", "-q", *arguments, str(flux.absolute()))

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    @property
    def pids(self) -> list[int]:
        """ZooKeeper's, then Storm's."""
        return [server.pid for server in self._servers]

    @property
    def running(self) -> bool:
        return bool(self._servers) and all(server.poll() is None for server in self._servers)

    @property
    def log(self) -> str:
        return self.log_file.read_text(errors="replace")

    def start(self) -> None:
        try:
            zookeeper = self._start_zookeeper()
            options = ",".join(
                urllib.parse.quote(f"{key}={json.dumps(value)}", safe="")
                for key, value in self._settings.items()
            )
            self.started_at = time.monotonic()
            self._java(
                "-Xmx768m",  # A Storm worker's default.
                f"-Dstorm.jar={next(storm_jars().glob('flux-core-*.jar'))}",
                f"-Dstorm.local.sleeptime={DAY}",
                f"-Dstorm.local.zookeeper={zookeeper}",
                f"-Dstorm.log.dir={self.folder / 'logs'}",
                *([f"-Dstorm.options={options}"] if options else []),
                "org.apache.storm.LocalCluster",
                *self._flux,
            )
        except BaseException:
            self.stop()
            raise

    def wait_until(self, condition: Callable[[], T | None], what: str, timeout: float = 180) -> T:
        """Returns the condition's first true value. Fails at once if Storm exits before it."""

        def check() -> T | None:
            was_running = self.running
            value = condition()
            if not value and not was_running:
                raise self._failure(f"Storm exited before {what}")
            return value

        try:
            return wait_until(check, what, timeout)
        except TimeoutError as error:
            raise self._failure(str(error)) from None

    def processes(self) -> list[psutil.Process]:
        """Storm's JVM, then the shell components that it has started."""
        if len(self._servers) < 2 or self._servers[1].poll() is not None:
            return []
        jvm = psutil.Process(self._servers[1].pid)
        return [jvm, *jvm.children(recursive=True)]

    def stop(self) -> None:
        """Kills Storm, its shell components and ZooKeeper, by process id."""
        for process in self.processes():
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        while self._servers:
            server = self._servers.pop()
            server.kill()
            server.wait()

    def _start_zookeeper(self) -> str:
        """Left alone, Storm would start one that listens on every interface."""
        port = free_port()
        config = {
            "dataDir": self.folder / "zookeeper",
            "clientPortAddress": "127.0.0.1",
            "clientPort": port,
            "admin.enableServer": "false",
            "maxSessionTimeout": DAY * 1000,
            "forceSync": "no",
        }
        file = self.folder / "zoo.cfg"
        file.write_text("".join(f"{key}={value}\n" for key, value in config.items()))
        self._java("-Xmx64m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", ZOOKEEPER, str(file))

        def listening() -> bool:
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", port)) == 0

        self.wait_until(listening, "ZooKeeper")
        return f"127.0.0.1:{port}"

    def _java(self, *arguments: str) -> None:
        java = ("java", f"-Djava.io.tmpdir={self.folder / 'tmp'}", "-cp", f"{storm_jars()}/*")
        with self.log_file.open("ab") as log:
            server = subprocess.Popen(
                [*DIE_WITH_PARENT, *java, *arguments],
                cwd=self._cwd,
                env=self._env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        self._servers.append(server)

    def _failure(self, what: str) -> RuntimeError:
        return RuntimeError(f"{what}\n--- the end of Storm's log ---\n{self.log[-6000:]}")
