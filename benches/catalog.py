"""Every workload and target, and the choice among them."""

import importlib
import pkgutil
from collections.abc import Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from benches import features
from benches.targets import COMPARISON_TARGETS, Target
from benches.workloads import COMPARISONS, Workload

_FEATURES = [
    importlib.import_module(f"{features.__name__}.{module.name}")
    for module in pkgutil.iter_modules(features.__path__)
    if not module.name.startswith("_")
]
FEATURES: list[Workload] = [workload for module in _FEATURES for workload in module.WORKLOADS]
GROUPS = {"comparisons": COMPARISONS, "features": FEATURES}
# The last comparison leaves the broker with hundreds of partitions.
WORKLOADS = [*COMPARISONS[:-1], *FEATURES, COMPARISONS[-1]]
TARGETS: list[Target] = [*COMPARISON_TARGETS, *(t for module in _FEATURES for t in module.TARGETS)]


def _is_named(workload: Workload, pattern: str) -> bool:
    return fnmatchcase(workload.name, pattern) or workload in GROUPS.get(pattern, ())


def contender_patterns(patterns: Sequence[str]) -> list[str]:
    """Those that name no workload."""
    return [p for p in patterns if not any(_is_named(w, p) for w in WORKLOADS)]


def select(patterns: Sequence[str], *, pathway: bool) -> list[Workload]:
    """Each pattern names workloads or contenders. With none of a kind, all of that kind run."""
    of_entries = contender_patterns(patterns)
    of_workloads = [p for p in patterns if p not in of_entries]
    for pattern in of_entries:
        if not any(entry.matches(pattern) for w in WORKLOADS for entry in w.entries):
            raise ValueError(f"no workload or contender is named {pattern!r}: see --list")
    chosen = []
    for workload in WORKLOADS:
        entries = [
            entry
            for entry in workload.entries
            if any(map(entry.matches, of_entries or ["*"]))
            and (pathway or entry.system != "pathway")
        ]
        if entries and any(_is_named(workload, p) for p in of_workloads or ["*"]):
            chosen.append(replace(workload, entries=entries))
    if not chosen:
        raise ValueError("none of those contenders runs those workloads (Pathway needs --pathway)")
    return chosen
