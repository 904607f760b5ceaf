"""A bar chart of a workload's rates, as SVG."""

from html import escape

from benches.results import Cell
from benches.tables import number

CHARTED = ("relay", "filter", "wordcount", "kafka-to-kafka")
WIDTH, LABELS, BARS, ROW = 760, 160, 500, 20
OURS, PEER, FLOOR = "#0b6bcb", "#d9822b", "#9aa4af"


def _colour(name: str) -> str:
    if name.startswith("polybolt"):
        return OURS
    return FLOOR if name.startswith(("bare", "librdkafka")) else PEER


def _text(x: float, y: float, text: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y}" {style}>{escape(text)}</text>'


def _panel(title: str, cells: dict[str, Cell], top: int) -> list[str]:
    """A heading, then one line for each contender."""
    rates = {
        name: rate
        for name, cell in cells.items()
        # An adapter alone reads no Kafka, and would dwarf the rest.
        if (rate := cell.median("rate")) and not name.endswith("-adapter")
    }
    lines = [_text(12, top, title, 'font-weight="bold"')]
    for row, name in enumerate(sorted(rates, key=lambda name: -rates[name]), 1):
        y, length = top + row * ROW, rates[name] / max(rates.values()) * BARS
        bar = f'x="{LABELS}" y="{y - 12}" width="{length:.1f}" height="15" fill="{_colour(name)}"'
        label = _text(LABELS - 8, y, name, 'text-anchor="end"')
        lines.append(f"{label}<rect {bar}/>{_text(LABELS + length + 6, y, number(rates[name]))}")
    return lines


def chart(title: str, cells: dict[str, Cell]) -> str:
    legend = "Records/s. Blue: polybolt. Orange: peers. Grey: loops that track nothing."
    panel = _panel(title, cells, ROW)
    height = (len(panel) + 2) * ROW
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" '
            'font-family="sans-serif" font-size="13" fill="#1f2328">',
            '<rect width="100%" height="100%" fill="#fff"/>',
            *panel,
            _text(12, height - ROW // 2, legend),
            "</svg>\n",
        ]
    )
