"""The Node.js example conforms, and runs under the real host."""

import json

from tests.conformance.kit import assert_none_failed, having, results
from tests.support import ROOT

EXAMPLE = ROOT / "examples/node"


def test_the_subject_passes_the_framed_bolt_cases():
    report = results(["node", EXAMPLE / "subject.js"])
    assert_none_failed(report)
    assert set(report["abilities"]) == {"concurrency", "metrics", "decimals"}
    assert len(having(report, "passed")) >= 39


def test_the_example_prints_the_longer_words(run_host):
    host = run_host(EXAMPLE / "topology.yaml")
    words = ["quick", "brown", "jumps", "over", "lazy"]
    rows = [json.loads(line) for line in host.stdout.splitlines()]
    assert rows == [{"word": word, "length": len(word)} for word in words]
    assert host.summary["spouts"]["lines"]["acked"] == 2


def test_a_bolt_whose_start_hook_throws_exits_while_its_input_is_open(run_host):
    adapter = json.dumps(str(EXAMPLE / "polybolt.js"))
    script = f"require({adapter}).run({{ start() {{ throw new Error('no database'); }} }})"
    topology = {
        "name": "bad-start",
        "spouts": {"lines": {"file": {"path": str(EXAMPLE / "input.txt")}}},
        "bolts": {"broken": {"command": ["node", "-e", script], "inputs": ["lines"]}},
    }
    host = run_host(topology, code=1)
    assert "exited with status 1" in host.log
    assert "no database" in host.log
