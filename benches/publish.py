"""Writes a run's figures into docs/benchmarks.md, and keeps those of the other workloads."""

import re
from pathlib import Path

from benches.catalog import WORKLOADS
from benches.chart import CHARTED, chart
from benches.results import Results
from benches.tables import table, table_rows, target_rows, targets_table, title, workload_table
from benches.workloads import Workload

MARKER = "<!-- `make bench ARGS=--publish` writes everything below this line. -->"
VERSIONS, TARGETS = "Versions", "Targets"
PREFACE = (
    "Each section and its targets come from one run. "
    "A figure is a median, and brackets hold the lowest and the highest."
)


def publish(results: Results, page: Path) -> None:
    method, marker, figures = page.read_text(encoding="utf-8").partition(MARKER)
    if not marker:
        raise ValueError(f"{page} lacks the line {MARKER}")
    earlier = _sections(figures)
    versions = {row[0]: row[1] for row in table_rows(earlier.get(VERSIONS, ""))} | results.versions
    kept = [row for row in table_rows(earlier.get(TARGETS, "")) if row[0] not in results.workloads]
    verdicts = kept + target_rows(results)
    sections = {
        VERSIONS: table([["Part", "Version"], *map(list, versions.items())], text_columns=2),
        TARGETS: targets_table([row for w in WORKLOADS for row in verdicts if row[0] == w.name]),
    }
    for workload in WORKLOADS:
        if workload.name in results.workloads:
            sections[title(workload)] = _section(results, workload, page.parent)
        elif workload.name in earlier:
            sections[title(workload)] = earlier[workload.name]
    parts = (f"### {heading}\n\n{body}" for heading, body in sections.items())
    text = "\n\n".join([f"{method}{MARKER}", "## Figures", PREFACE, *parts])
    page.write_text(f"{text}\n", encoding="utf-8")


def _section(results: Results, workload: Workload, folder: Path) -> str:
    parts = [workload.method.strip(), workload_table(results, workload)]
    if workload.name in CHARTED:
        picture = f"charts/{workload.name}.svg"
        (folder / "charts").mkdir(exist_ok=True)
        (folder / picture).write_text(chart(workload.title, results.workloads[workload.name]))
        parts.append(f"![Records a second, by contender]({picture})")
    parts.append(f"Run with `--seconds {results.seconds:g}` on {results.machine}.")
    return "\n\n".join(filter(None, parts))


def _sections(figures: str) -> dict[str, str]:
    """Each section's body, by the workload's name or else by its heading."""
    sections = {}
    for section in figures.split("\n### ")[1:]:
        heading, _, body = section.partition("\n")
        named = re.search(r"\(`([^`]+)`\)$", heading)
        sections[named[1] if named else heading] = body.strip()
    return sections
