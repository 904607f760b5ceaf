"""From marks to rates, and from runs to verdicts."""

from unittest.mock import Mock
from xml.etree import ElementTree

import pytest

from benches import headline, schedule
from benches.catalog import TARGETS, WORKLOADS, select
from benches.checks import RunFailed
from benches.marks import Marks, Point, TooShort
from benches.publish import MARKER, publish
from benches.results import Cell, Results
from benches.tables import number, table_rows, workload_tables
from benches.workloads import Entry, Workload
from tests.support import ROOT


def rates(*values):
    return Cell([{"rate": value} for value in values])


def write_marks(file, counts_by_second, unfinished=""):
    lines = (f"{second * 10**9} {count} 0\n" for second, count in counts_by_second.items())
    file.write_text("".join(lines) + unfinished)


def verdict(text, cells):
    target = next(target for target in TARGETS if target.text == text)
    return target.judge(Results(3, 3, workloads={target.workload: cells}))


def test_the_steady_part_leaves_out_the_start_and_the_tail_of_all_processes(tmp_path):
    write_marks(tmp_path / "1.marks", {1: 1, 5: 10, 6: 20, 7: 50})
    write_marks(tmp_path / "2.marks", {8: 20, 9: 46, 60: 50}, unfinished="61000000000 5")
    marks = Marks(tmp_path)
    marks.update()
    assert marks.totals.items == 100
    assert marks.first_time == 1
    assert marks.steady() == (Point(5, 10), Point(9, 96))


def test_a_burst_gives_no_rate(tmp_path):
    write_marks(tmp_path / "1.marks", {1: 40, 2: 100})
    marks = Marks(tmp_path)
    marks.update()
    with pytest.raises(TooShort):
        marks.steady()


def test_targets_compare_medians_with_the_peer_at_its_best():
    text = "Python ÷ Quix Streams at its best"
    cells = {"polybolt-python": rates(1, 500, 9000), "quix": rates(60), "quix-x2": rates(100)}
    assert verdict(text, cells) == (5, "met")
    assert verdict(text, cells | {"quix-x2": rates(125)}) == (4, "missed")
    assert verdict(text, cells | {"quix-x2": Cell([{"rate": 1}], "lost")}) == (None, "failed")
    assert verdict(text, {"polybolt-python": rates(500)}) == (None, "not run")


def test_every_target_finds_its_figures_in_a_whole_run():
    workloads = {
        w.name: {entry.name: Cell([dict.fromkeys(w.columns, 1.0)]) for entry in w.entries}
        for w in WORKLOADS
    }
    results = Results(3, 3, workloads=workloads)
    assert {target.judge(results)[1] for target in TARGETS} == {"met", "missed"}


def test_contenders_take_turns_and_one_that_fails_has_no_figure(tmp_path, monkeypatch):
    turns = []

    def measure(stage, workload, entry, rate, seconds):
        turns.append(entry.name)
        if turns.count("quix") == 2 and entry.name == "quix":
            raise RunFailed("lost a record")
        return {"rate": 777 if entry.name == "quix" else 100 / entry.processes}

    monkeypatch.setattr(schedule, "measure", measure)
    file = tmp_path / "results.json"
    workloads = select(["relay", "quix", "bare*"], pathway=False)
    schedule.Schedule(Mock(), Results(3, 3), file).run(workloads)

    assert turns == ["quix", "bare", "bare-x2", "quix", "bare", "bare"]
    saved = Results.load(file)
    assert saved.failures == {"relay quix": "RunFailed: lost a record"}
    assert "failed" in workload_tables(saved)
    assert "777" not in workload_tables(saved)


def test_publishing_keeps_the_method_and_replaces_the_figures(tmp_path):
    page = tmp_path / "benchmarks.md"
    page.write_text(f"The method.\n\n{MARKER}\n\nOld figures.\n")
    publish(Results(3, 3, workloads={"relay": {"bare": rates(701_234, 650_000, 720_000)}}), page)
    text = page.read_text()
    assert text.startswith(f"The method.\n\n{MARKER}\n")
    assert "Old figures" not in text
    assert "701,000 (650,000 to 720,000)" in text
    assert "701,000" in ElementTree.parse(tmp_path / "charts/relay.svg").getroot().itertext()


def test_publishing_some_workloads_keeps_the_sections_and_targets_of_the_others(tmp_path):
    page = tmp_path / "benchmarks.md"
    page.write_text(f"{MARKER}\n")

    def run(rate, **versions):
        cells = {"polybolt-python": rates(rate), "bare": rates(100)}
        return Results(3, 3, versions=versions, workloads={"filter": cells})

    first = run(111, Ruby="3.1", Storm="2.8")
    first.workloads["relay"] = {"polybolt-python": rates(777), "bare": rates(100)}
    publish(first, page)
    publish(run(333, Ruby="3.4"), page)
    text = page.read_text()
    assert all(kept in text for kept in (" 777 ", " 7.77 ", " 333 ", " 3.33 ", " 3.4 ", " 2.8 "))
    assert not any(gone in text for gone in (" 111 ", " 1.11 ", " 3.1 "))


def test_the_readme_gets_whole_rows_of_the_workloads_that_ran(tmp_path):
    def parts():
        before, _, rest = readme.read_text().partition(headline.MARKER)
        figures, _, after = rest.lstrip().partition("\n\n")
        return before, table_rows(figures), after

    readme = tmp_path / "README.md"
    readme.write_text((ROOT / "README.md").read_text())
    before, rows, after = parts()
    assert [row[0] for row in rows] == list(headline.ROWS.values())

    cells = {"polybolt-python": rates(1, 777, 900), "storm": Cell([], "lost"), "bare": rates(5000)}
    headline.publish_headline(Results(3, 3, workloads={"wordcount": cells}), readme)
    rows[3] = ["Word count", "777", "failed", "not run", "not run", "not run", "5,000"]
    assert parts() == (before, rows, after)


def test_a_workload_may_bring_its_own_trial(tmp_path):
    def trial(stage, entry, seconds):
        if entry.name == "wrong":
            raise RunFailed("lost a row")
        return {"pause": seconds}

    own = Workload("own", "Own", entries=[Entry("right"), Entry("wrong")], columns=["pause"],
                   headings={"pause": "Pause"}, trial=trial, share=0.5)  # fmt: skip
    results = Results(2, 3)
    schedule.Schedule(Mock(), results, tmp_path / "results.json").run([own])
    assert results.workloads["own"]["right"].values("pause") == [1.5, 1.5]
    assert results.failures == {"own wrong": "RunFailed: lost a row"}


@pytest.mark.parametrize(
    ("value", "text"), [(0, "0"), (0.01234, "0.0123"), (-1.5, "-1.50"), (1_234_567.0, "1,230,000")]
)
def test_figures_have_three_significant_digits(value, text):
    assert number(value) == text


def test_an_unknown_name_is_refused():
    with pytest.raises(ValueError, match="'quicks'"):
        select(["relay", "quicks"], pathway=False)
