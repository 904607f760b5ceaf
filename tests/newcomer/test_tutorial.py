"""The README's and the tutorial's commands, run as they are printed."""

import pytest

from tests.newcomer.reader import LANGUAGES, Reader, blocks
from tests.support import ROOT, free_port, polybolt_binary


@pytest.fixture
def reader(environment):
    """`make` takes the binary under test instead of compiling, and Kafka gets free ports."""
    ports = {name: f"127.0.0.1:{free_port()}" for name in ("KAFKA_BROKERS", "KAFKA_CONTROLLER")}
    with Reader(environment | ports | {"POLYBOLT_BIN": str(polybolt_binary())}) as opened:
        yield opened


def test_the_readme(reader):
    # This test is part of what that command runs.
    assert "exec make test" in (ROOT / ".ci/run").read_text()
    steps = [
        (kind, text.replace("\nmake test ", "\n")) for kind, text in blocks(ROOT / "README.md")
    ]
    assert sum(kind == "text" for kind, _ in steps) > 0
    reader.follow(steps)


@pytest.mark.parametrize("language", LANGUAGES)
def test_the_tutorial(reader, language):
    reader.follow(blocks(ROOT / "docs/tutorial.md", language))
    assert '{"word":"new"}' in reader.news()
    assert '{"word":"hello"}' not in reader.news()
