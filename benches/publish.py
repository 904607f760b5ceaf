"""Writes a run's figures into docs/benchmarks.md, below its method."""

from pathlib import Path

from benches.chart import chart
from benches.results import Results
from benches.tables import table, targets_table, workload_tables

MARKER = "<!-- `make bench ARGS=--publish` writes everything below this line. -->"


def publish(results: Results, page: Path) -> None:
    method, marker, _ = page.read_text(encoding="utf-8").partition(MARKER)
    if not marker:
        raise ValueError(f"{page} lacks the line {MARKER}")
    picture = page.with_suffix(".svg")
    picture.write_text(chart(results), encoding="utf-8")
    sections = [
        f"{method}{MARKER}",
        "## Figures",
        f"![Records a second, by workload and contender]({picture.name})",
        f"Medians of {results.runs} runs with `--seconds {results.seconds:g}`; "
        "brackets hold the lowest and the highest.",
        "### Hardware and versions",
        table([["Part", "Version"], *map(list, results.setting.items())], text_columns=2),
        "### Targets",
        targets_table(results),
        workload_tables(results),
    ]
    page.write_text("\n\n".join(sections) + "\n", encoding="utf-8")
