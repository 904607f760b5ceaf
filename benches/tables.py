"""The report, as Markdown that also reads well in a terminal."""

import math
from collections.abc import Sequence

from benches.catalog import TARGETS, WORKLOADS
from benches.results import Cell, Results
from benches.workloads import Workload

HEADINGS = {
    "rate": "Records/s",
    "cpu": "CPU s a million",
    "memory": "Peak MB",
    "host_memory": "Host alone, MB",
    "startup": "First record, s",
    "p50": "p50, ms",
    "p99": "p99, ms",
    "idle": "Idle, % of a core",
    "replays": "Replays",
}
WITH_SPREAD = ("rate", "p99")


def number(value: float) -> str:
    """To three significant digits, with no exponent."""
    if value == 0:
        return "0"
    decimals = 2 - math.floor(math.log10(abs(value)))
    return f"{round(value, decimals):,.{max(decimals, 0)}f}"


def table(rows: Sequence[Sequence[str]], text_columns: int = 1) -> str:
    """The first row holds the headings. Columns after the text ones are set to the right."""
    widths = [max(3, *map(len, column)) for column in zip(*rows, strict=True)]
    rule = ["-" * w if i < text_columns else "-" * (w - 1) + ":" for i, w in enumerate(widths)]

    def line(row: Sequence[str]) -> str:
        pads = (str.ljust if i < text_columns else str.rjust for i in range(len(row)))
        return f"| {' | '.join(pad(c, w) for pad, c, w in zip(pads, row, widths, strict=True))} |"

    return "\n".join(map(line, [rows[0], rule, *rows[1:]]))


def table_rows(markdown: str) -> list[list[str]]:
    """A table's cells, without its headings."""
    lines = markdown.splitlines()[2:]
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines]


def _figure(cell: Cell, figure: str) -> str:
    median, values = cell.median(figure), cell.values(figure)
    if median is None:
        return ""
    if figure in WITH_SPREAD and len(values) > 1:
        return f"{number(median)} ({number(min(values))} to {number(max(values))})"
    return number(median)


def workload_table(results: Results, workload: Workload) -> str:
    headings = {**HEADINGS, **workload.headings}
    rows = [["Contender", *(headings[figure] for figure in workload.columns), "Runs"]]
    cells = results.workloads[workload.name]
    # Ours come first, and the floors last.
    for name in sorted(cells, key=lambda name: not name.startswith("polybolt")):
        cell = cells[name]
        figures = (_figure(cell, figure) for figure in workload.columns)
        rows.append([name, *figures, "failed" if cell.failure else str(len(cell.runs))])
    return table(rows)


def title(workload: Workload) -> str:
    return f"{workload.title} (`{workload.name}`)"


def workload_tables(results: Results) -> str:
    ran = (workload for workload in WORKLOADS if workload.name in results.workloads)
    return "\n\n".join(f"{title(w)}\n\n{workload_table(results, w)}" for w in ran)


def target_rows(results: Results) -> list[list[str]]:
    rows = []
    for target in TARGETS:
        if target.workload in results.workloads:
            value, verdict = target.judge(results)
            measured = "" if value is None else number(value)
            bound = f"{target.relation} {round(target.bound, 3):,.10g}"
            rows.append([target.workload, target.text, bound, measured, verdict])
    return rows


def targets_table(rows: Sequence[Sequence[str]]) -> str:
    return table([["Workload", "Figure", "Target", "Measured", "Verdict"], *rows], text_columns=2)


def times_table(results: Results) -> str:
    times = {**results.times, "all": sum(results.times.values())}
    return table([["Part", "Seconds"], *([part, f"{time:.0f}"] for part, time in times.items())])


def run_line(label: str, workload: Workload, cell: Cell, seconds: float) -> str:
    if cell.failure:
        outcome = f"FAILED {cell.failure}"
    else:
        run = cell.runs[-1]
        outcome = "  ".join(
            f"{name} {number(run[name])}" for name in workload.columns if name in run
        )
    return f"{label:<42} {seconds:5.1f} s  {outcome}"
