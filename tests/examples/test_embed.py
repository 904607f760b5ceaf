"""examples/embed, with the real model."""

import json
import math
import os
import re
import urllib.request

import pytest
import yaml

from tests.e2e.examples import await_read, copy_of
from tests.formats.samples import letter_errors, messages
from tests.support import ROOT, free_port

EXAMPLE = ROOT / "examples/embed"
SAMPLE = [json.loads(line) for line in (EXAMPLE / "tickets.jsonl").read_text().splitlines()]
# The sample's tickets were written for the teams in turn.
TEAMS = ["billing", "delivery", "accounts"] * (len(SAMPLE) // 3)
# How the vector starts that sentence-transformers gives for this text, on PyTorch.
KNOWN_TEXT = "This is an example sentence"
KNOWN_START = [0.0676569, 0.0634959, 0.0487131, 0.0793050, 0.0374481, 0.0026527]
DOWNLOAD_SECONDS = 600


@pytest.fixture
def env():
    programs = ROOT / ".tools/embed/bin"
    assert programs.is_dir(), "run `scripts/install.sh embed`"
    return {"PATH": f"{programs}:{os.environ['PATH']}", "HF_HOME": str(ROOT / ".tools/models")}


def test_the_readmes_run_finds_each_tickets_team(run_host, tmp_path, env):
    feed = f"tickets={EXAMPLE / 'tickets.jsonl'}"

    host = run_host(
        copy_of("embed", tmp_path), "--local", "--feed", feed, env=env, timeout=DOWNLOAD_SECONDS
    )

    assert list(map(json.loads, host.stdout.splitlines())) == [
        {"id": ticket["id"], "team": team, "text": ticket["text"]}
        for ticket, team in zip(SAMPLE, TEAMS, strict=True)
    ]
    assert host.summary["sinks"]["embeddings"]["written"] == len(SAMPLE)
    assert host.stdout.splitlines()[0] in (EXAMPLE / "README.md").read_text()


def test_protobuf_goes_through_the_model_in_batches(kafka, start_host, tmp_path, env):
    classes = messages(EXAMPLE, tmp_path, "tickets.proto")
    ticket, embedding = classes["support.Ticket"], classes["support.Embedding"]
    # The known text comes twice: among short texts, and padded to one that has to be cut.
    texts = [KNOWN_TEXT, *(each["text"] for each in SAMPLE), KNOWN_TEXT, "so long " * 5000, " "]
    sent = [ticket(id=number, text=text).SerializeToString() for number, text in enumerate(texts)]
    source, target = kafka.new_topic(), kafka.new_topic()
    kafka.produce(source, [*sent, b"\xff"])
    file = copy_of("embed", tmp_path)
    topology = yaml.safe_load(file.read_text()) | {"kafka": {"brokers": kafka.address}}
    topology["spouts"]["tickets"]["kafka"]["topics"] = [source]
    topology["sinks"]["embeddings"]["kafka"]["topic"] = target
    topology["bolts"]["embed"]["batch"] = {"size": len(texts) // 2, "age": "5m"}
    file.write_text(yaml.safe_dump(topology))
    address = f"127.0.0.1:{free_port()}"

    host = start_host(file, "--listen", address, env=env)
    host.wait_until(lambda: host.stdout, "the first ticket", DOWNLOAD_SECONDS)
    await_read(host, kafka, topology)

    def observed(part):
        with urllib.request.urlopen(f"http://{address}/metrics") as answer:
            found = re.search(rf"custom_observations_{part}.* (\S+)", answer.read().decode())
        return found and float(found[1])

    host.wait_until(lambda: observed("sum") == len(texts) - 1, "the last batch's size")
    assert observed("count") == 2
    host.stop()
    written = {
        int(each.key()): embedding.FromString(each.value()) for each in kafka.consume(target)
    }
    assert [each.id for each in written.values()] == list(written) == list(range(len(texts) - 1))
    for each in written.values():
        assert len(each.vector) == 384
        assert math.hypot(*each.vector) == pytest.approx(1, abs=1e-5)
    for number in (0, len(SAMPLE) + 1):
        assert written[number].vector[:6] == pytest.approx(KNOWN_START, abs=1e-5)
    dead = letter_errors(host, "embed/dead.jsonl")
    assert sorted(dead) == [len(texts) - 1, len(texts)]
    assert "the ticket has no text" in dead[len(texts) - 1]
    assert "cannot decode the value" in dead[len(texts)]
