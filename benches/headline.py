"""The README's table of rates."""

from pathlib import Path

from benches.results import Cell, Results
from benches.tables import number, table, table_rows
from benches.workloads import PYTHON

MARKER = "<!-- `make bench ARGS=--publish` writes the table below this line. -->"
ROWS = {
    "relay": "Relay, 100-byte records",
    "relay-10k": "Relay, 10 KB records",
    "filter": "Parse JSON and keep a tenth",
    "wordcount": "Word count",
    "kafka-to-kafka": "Kafka to Kafka",
}
COLUMNS = {
    PYTHON: "polybolt",
    "storm": "Storm with pystorm",
    "quix": "Quix Streams",
    "bytewax": "Bytewax",
    "pathway": "Pathway",
    "bare": "Bare consumer loop",
}


def publish_headline(results: Results, readme: Path) -> None:
    """Replaces whole rows, so that each compares figures of one run."""
    before, marker, rest = readme.read_text(encoding="utf-8").partition(MARKER)
    if not marker:
        raise ValueError(f"{readme} lacks the line {MARKER}")
    earlier, gap, after = rest.lstrip("\n").partition("\n\n")
    rows = {row[0]: row for row in table_rows(earlier)}
    for workload, label in ROWS.items():
        if cells := results.workloads.get(workload):
            rows[label] = [label, *(_rate(cells.get(name, Cell())) for name in COLUMNS)]
    figures = table([["Workload", *COLUMNS.values()], *rows.values()])
    readme.write_text(f"{before}{MARKER}\n\n{figures}{gap}{after}", encoding="utf-8")


def _rate(cell: Cell) -> str:
    if (rate := cell.median("rate")) is not None:
        return number(rate)
    return "failed" if cell.failure else "not run"
