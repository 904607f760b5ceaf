"""The protocol's pages say what they mean. The host's own tests also read their messages."""

import json
import re

import pytest

from tests.conformance.kit import reference, results
from tests.support import ROOT

PROTOCOL = ROOT / "protocol"


@pytest.mark.parametrize(
    "page", ["README.md", "framed.md", "batches.md", "keyed.md", "classic.md", "values.md"]
)
def test_every_literal_message_is_json(page):
    text = (PROTOCOL / page).read_text()
    blocks = re.findall(r"```json\n(.*?)\n(?:end\n)?```", text, re.DOTALL)
    literals = blocks + re.findall(r'`(\[?\{".*?)`', text)
    assert len(literals) >= 3
    for literal in literals:
        assert isinstance(json.loads(literal), dict | list), literal


def test_the_sample_frame_has_its_length():
    text = (PROTOCOL / "framed.md").read_text()
    body, prefix = re.search(r"The frame `(.+?)` in JSON is `(.+?)`", text).groups()
    assert int.from_bytes(bytes.fromhex(prefix)) == len(body)


def test_every_rule_points_to_a_section_that_exists():
    # This subject fails at once, and the kit still lists every case.
    runs = results(reference("little_endian_length"))["results"]
    for rule in {run["rule"] for run in runs}:
        places = re.findall(r"(\w+\.md)(?:#([\w-]+))?", rule)
        assert places, rule
        for page, section in places:
            headings = re.findall(r"^#+ (.+)", (PROTOCOL / page).read_text(), re.MULTILINE)
            assert section in ["", *(title.lower().replace(" ", "-") for title in headings)], rule
