"""The peers on the JVM. Each warms up on the same job, and then runs it for the clock."""

import subprocess
from collections.abc import Mapping
from pathlib import Path

from benches.checks import RunFailed
from benches.contenders.bolts import PROGRAMS
from benches.contenders.running import Processes
from benches.stage import Stage
from tests.support import ROOT

JAVA_PEERS = ("streams", "flink")
JVM = (
    "-Xms4g",
    "-Xmx4g",
    "-XX:+UseParallelGC",
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
)


def _classes(stage: Stage) -> Path:
    return stage.new_folder()


def _classpath(stage: Stage, peer: str) -> str:
    jars, classes = f"{ROOT}/.tools/{peer}/lib/*", stage.shared(_classes) / peer
    if not classes.exists():
        sources = [PROGRAMS / "java/Trial.java", *(PROGRAMS / "java" / peer).glob("*.java")]
        javac = ["javac", "-proc:none", "-cp", jars, "-d", classes, *sources]
        built = subprocess.run(list(map(str, javac)), capture_output=True, text=True)
        if built.returncode != 0:
            raise RunFailed(f"its programs do not compile:\n{built.stderr}")
    return f"{classes}:{jars}"


def start_java(
    stage: Stage, peer: str, program: str, folder: Path, settings: Mapping[str, object]
) -> Processes:
    """programs/java/Trial.java lists the settings."""
    given = {"brokers": stage.kafka.address, **settings}
    properties = (f"-Dtrial.{name}={value}" for name, value in given.items())
    # RocksDB and Flink unpack files there, which a kill would leave behind.
    scratch = f"-Djava.io.tmpdir={folder}"
    command = ["java", *JVM, scratch, *properties, "-cp", _classpath(stage, peer), program]
    running = Processes(folder)
    running.start(command)
    return running
