"""Every link within the manual leads somewhere, and every page can be found from the README."""

import os
import re
from pathlib import Path

from tests.support import ROOT


def pages():
    for folder, inner, files in os.walk(ROOT):
        inner[:] = [name for name in inner if name[0] != "." and name not in ("target", "dist")]
        yield from (Path(folder, file) for file in files if file.endswith(".md"))


def prose(page):
    return re.sub(r"^```.*?^```$", "", page.read_text(), flags=re.M | re.S)


def links(page):
    text = re.sub(r"`[^`\n]*`", "code", prose(page))
    for target in re.findall(r"\]\(([^)\s]+)\)", text):
        if "://" not in target:
            path, _, anchor = target.partition("#")
            yield ((page.parent / path).resolve() if path else page), anchor


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_no_link_is_dead():
    every = [(page, *link) for page in pages() for link in links(page)]
    assert len(every) > 100
    dead = [
        f"{page.relative_to(ROOT)}: {target.relative_to(ROOT)}#{anchor}"
        for page, target, anchor in every
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert dead == []


def test_the_readme_lists_every_page_and_example():
    listed = {target for target, _ in links(ROOT / "README.md")}
    examples = {page.parent for page in ROOT.glob("examples/*/README.md")}
    assert {*ROOT.glob("docs/*.md"), *examples} - listed == set()
