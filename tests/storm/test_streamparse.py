"""streamparse projects: imported with no edit, then run."""

import json
import os
import subprocess
import textwrap

import pytest
import yaml

from tests.storm.workspace import polybolt
from tests.support import json_lines

COMPONENTS = """
    import json
    from streamparse import Bolt, Grouping, Spout, Stream

    class Numbers(Spout):
        outputs = ["n", Stream(["n"], name="picked", direct=True)]

        def initialize(self, conf, context):
            self.waiting = list(range(conf["count"]))
            tasks = context["task->component"]
            self.last = max(int(task) for task, name in tasks.items() if name == "chosen")

        def next_tuple(self):
            if self.waiting:
                n = self.waiting.pop()
                self.emit([n], tup_id=n)
                self.emit([n], stream="picked", direct_task=self.last)

    class Write(Bolt):
        config = {"label": "from the class"}

        def process(self, tup):
            line = [self.component_name, tup.values.n, self.storm_conf["label"], self.task_id]
            with open("../seen.jsonl", "a") as seen:
                seen.write(json.dumps(line) + "\\n")
"""
TOPOLOGY = """
    from streamparse import Grouping, Topology
    from parts import Numbers, Write

    print("loading")

    class Count(Topology):
        config = {"count": 20}
        source = Numbers.spec(name="the-numbers")
        keyed = Write.spec(inputs={source: Grouping.fields("n")}, par={"dev": 1, "prod": 3})
        chosen = Write.spec(
            inputs={source["picked"]: Grouping.DIRECT}, par=2, config={"label": "${text}"}
        )
"""
CONFIG = {
    "topology_specs": "topologies/",
    "envs": {
        "dev": {},
        "prod": {
            "serializer": "msgpack",
            "nimbus": "nimbus.invalid",
            "ssh_password": "hunter2",
            "options": {"count": 5, "topology.max.spout.pending": 10},
            "log": {"level": "INFO", "path": ""},
        },
    },
}


@pytest.fixture
def project(tmp_path):
    root = tmp_path / "my project"
    files = {
        "src/parts.py": COMPONENTS,
        "topologies/numbers.py": TOPOLOGY,
        "config.json": json.dumps(CONFIG),
    }
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(textwrap.dedent(text))
    return root


def test_the_quickstart_project_imports_runs_and_logs_its_counts(tmp_path, start_host):
    # Without LEIN_ROOT, sparse refuses to run as root.
    environment = {**os.environ, "LEIN_ROOT": "1"}
    subprocess.run(["sparse", "quickstart", "words"], cwd=tmp_path, env=environment, check=True)

    imported = polybolt("import", "words", cwd=tmp_path)

    assert "running " in imported.stderr
    assert "wordcount.py" in imported.stderr
    host = start_host(imported.stdout)
    host.wait_for_log(r"count_bolt.*counted \[[\d,]+\] words")
    host.stop()
    assert host.summary["bolts"]["count_bolt"]["restarts"] == 0
    assert host.summary["spouts"]["word_spout"]["read"] > 0


def test_an_environment_chooses_the_serializer_parallelism_and_options(project, start_host):
    imported = polybolt("import", project, "--env", "prod")

    topology = yaml.safe_load(imported.stdout)
    assert topology["config"] == {
        "count": 20,
        "topology.max.spout.pending": 10,
        "pystorm.log.level": "info",
    }
    keyed = topology["bolts"]["keyed"]
    assert (keyed["parallelism"], keyed["serializer"]) == (3, "msgpack")
    assert "nimbus, ssh_password" in imported.stderr
    assert "hunter2" not in imported.stdout + imported.stderr

    (project / "topology.yaml").write_text(imported.stdout)
    host = start_host(project / "topology.yaml")
    host.wait_until(lambda: len(json_lines(project / "seen.jsonl")) >= 40, "every number twice")
    host.stop()
    seen = sorted(json_lines(project / "seen.jsonl"))
    assert seen[:20] == [["chosen", n, "${text}", 2] for n in range(20)]
    assert [line[:3] for line in seen[20:]] == [["keyed", n, "from the class"] for n in range(20)]


def test_a_choice_that_is_left_open_is_asked_for(project):
    assert "--env; the project has: dev, prod" in polybolt("import", project, code=2).stderr
    (project / "topologies/other.py").write_text("import absent_package")
    asked = polybolt("import", project, "--env", "dev", code=2)
    assert "--name; the project has: numbers, other" in asked.stderr


def test_a_topology_that_does_not_load_shows_pythons_error(project):
    (project / "topologies/other.py").write_text("import absent_package")

    failed = polybolt("import", project / "topologies/other.py", "--env", "dev", code=2)

    assert "No module named 'absent_package'" in failed.stderr
    assert failed.stdout == ""


def test_a_java_component_is_a_stub_that_check_refuses(project):
    (project / "topologies/mixed.py").write_text(
        textwrap.dedent("""
            from streamparse import JavaSpout, ShellBolt, Topology

            class Mixed(Topology):
                pixels = JavaSpout.spec(full_class_name="my.Pixels", args_list=[], outputs=["n"])
                perl = ShellBolt.spec(command="perl", script="my bolt.pl", inputs=[pixels])
        """)
    )

    imported = polybolt("import", project, "--name", "mixed", "--env", "prod")

    topology = yaml.safe_load(imported.stdout)
    assert topology["spouts"]["pixels"]["outputs"] == ["n"]
    assert topology["bolts"]["perl"]["command"] == ["perl", "my bolt.pl"]
    assert "stub for `my.Pixels`" in imported.stderr
    (project / "topology.yaml").write_text(imported.stdout)
    assert "stub for `my.Pixels`" in polybolt("check", project / "topology.yaml", code=2).stderr
