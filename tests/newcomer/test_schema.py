"""`polybolt schema`, under a real validator."""

import json
import re
import subprocess

import pytest
import yaml
from jsonschema import Draft7Validator

from tests.support import ROOT, polybolt_binary

EXAMPLES = sorted(ROOT.glob("examples/*/topology*.yaml"))
SPOUT = "name: t\nspouts: {in: {file: {path: in.txt}}}\n"

ODD = [
    SPOUT + "bolts:\nsinks:\ndrain_timeout: 0",
    SPOUT + "x-base: &base {command: x, inputs: in}\nbolts: {a: {<<: *base, tick: 1h 30m}}",
    SPOUT + "bolts: {a: {command: [x, 1, null], inputs: in, parallelism: '${N:-2}'}}",
    SPOUT + "bolts: {a: {command: x, inputs: {from: in, grouping: {fields: value}}}}",
    SPOUT + "bolts: {a: {command: x, inputs: in, concurrency: auto, env: {N: 1}}}",
    SPOUT + "max_frame_bytes: 1.5 MiB\nexactly_once: 'False'",
    "name: t\nspouts: {in: {kafka: {topics: a}}}\ncluster: {partitions: 8, retry: {attempts: 2}}",
    SPOUT + "bolts: {a: {command: x, inputs: {from: in, grouping: all, scope: host}}}",
    "name: 7\nspouts: {in: {kafka: {topics: a, start: {0: 5}}, file: , max_pending: '1_000'}}",
    "name: t\nspouts: {in: {file: {path: a}, where: {key: [a, null], value: {not: {not: x}}}}}",
]
BAD = [
    "name: t",
    SPOUT + "sink: {}",
    SPOUT + "drain_timeout: 25",
    SPOUT + "max_frame_bytes: huge",
    SPOUT + "exactly_once: {batchsize: 5}",
    SPOUT + "bolts: [a]",
    SPOUT + "bolts: {a: {inputs: [in]}}",
    SPOUT + "bolts: {a: {command: , inputs: [in]}}",
    SPOUT + "bolts: {a: {command: x, inputs: [in], paralelism: 2}}",
    SPOUT + "bolts: {a: {command: x, inputs: [in], parallelism: 0}}",
    SPOUT + "bolts: {a: {command: x, inputs: [in], parallelism: 4097}}",
    SPOUT + "bolts: {a: {command: x, inputs: [in], tick: soon}}",
    SPOUT + "bolts: {a: {command: x, inputs: [{from: in, grouping: fields}]}}",
    SPOUT + "sinks: {out: {inputs: [in]}}",
    SPOUT + "sinks: {out: {inputs: [in], file: {path: a}, kafka: {topic: a}}}",
    SPOUT + "sinks: {out: {inputs: [in], sql: {url: 'sqlite:a'}}}",
    "name: t\nspouts: {in: {kafka: {topic: a}}}",
    "name: t\nspouts: {in: {kafka: {topics: a}, format: xml}}",
    "name: t\nspouts: {in: {kafka: {topics: a}, format: {avro: {framing: apicurio}}}}",
    "name: t\nspouts: {in: {kafka: {topics: a}, format: {avro: {}}}}",
    "name: t\nspouts: {in: {kafka: {topics: a}}}\ncluster: {partitions: many}",
]


class EditorsLoader(yaml.SafeLoader):
    """An editor sees `!!int ${N}` before any substitution, as text."""


EditorsLoader.add_constructor(
    "tag:yaml.org,2002:int",
    lambda loader, node: node.value if "${" in node.value else loader.construct_yaml_int(node),
)


@pytest.fixture(scope="module")
def schema():
    return json.loads(subprocess.check_output([polybolt_binary(), "schema"]))


def errors(schema, text):
    # Through JSON, whose keys are all text.
    document = json.loads(json.dumps(yaml.load(text, EditorsLoader), default=str))
    return [error.message for error in Draft7Validator(schema).iter_errors(document)]


def test_the_schema_is_valid(schema):
    Draft7Validator.check_schema(schema)


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_every_example_fits(schema, example):
    assert errors(schema, example.read_text()) == []


@pytest.mark.parametrize("text", ODD + BAD, ids=range(len(ODD + BAD)))
def test_the_validator_and_the_checker_agree(schema, tmp_path, text):
    (tmp_path / "t.yaml").write_text(text)
    check = subprocess.run([polybolt_binary(), "check", tmp_path / "t.yaml"], capture_output=True)
    assert check.returncode == (2 if text in BAD else 0), check.stderr
    assert bool(errors(schema, text)) == (text in BAD), errors(schema, text)


def test_a_new_project_points_its_editor_to_the_schema(schema, tmp_path):
    subprocess.run([polybolt_binary(), "new", tmp_path, "--lang", "ruby"], check=True)
    text = (tmp_path / "topology.yaml").read_text()
    file = re.match(r"# yaml-language-server: \$schema=(.*)", text)[1]
    assert json.loads((tmp_path / file).read_text()) == schema
    assert errors(schema, text) == []


def test_the_reference_names_every_key(schema):
    def keys(part):
        if isinstance(part, dict):
            yield from part.get("properties", ())
            part = [list(v.values()) if k == "properties" else v for k, v in part.items()]
        for inner in part if isinstance(part, list) else ():
            yield from keys(inner)

    pages = "".join(
        (ROOT / f"docs/{page}.md").read_text()
        for page in ("topology", "formats", "sql", "many-hosts")
    )
    code = " ".join(re.findall(r"(?s)```.*?```|`[^`\n]+`", pages))
    assert set(keys(schema)) - set(re.findall(r"\w+", code)) == set()
