"""Runs grouped into cells, leaderboards and comparisons. Only seeds are ever averaged."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from metahash_bench.data.features.names import short_features
from metahash_bench.report.escape import slug
from metahash_bench.report.records import Run, Scope, Setting, read_runs
from metahash_bench.report.statistics import Difference, Estimate, estimate, paired_test, unpaired_test
from metahash_bench.spec import AXES, short_protocol

MAX_COLUMNS = 6  # what fits a terminal and a printed page
REAL, NOISE, UNTESTED = "real", "within noise", "untested"


def grouped[Item, Key: Hashable](items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


class Cell:
    """One method at one setting, over its seeds."""

    def __init__(self, runs: list[Run]) -> None:
        # A seed that was recorded twice is still one seed: its last finished record counts.
        by_seed = {run.seed: run for run in sorted(runs, key=lambda run: run.finished)}
        self.name, self.reference = runs[0].name, runs[0].reference
        self.runs = sorted(by_seed.values(), key=lambda run: run.seed or 0)
        self.finished = [run for run in self.runs if run.finished]
        self.scores: dict[Hashable, float] = {(run.seed, run.split): run.map for run in self.finished}
        self.map = estimate(self.scores.values())
        self.unfinished = [run for run in self.runs if not run.finished]
        self.reason = "; ".join(dict.fromkeys(run.reason for run in self.unfinished if run.reason))

    def over_seeds(self, field: str) -> Estimate:
        return estimate(getattr(run, field) for run in self.finished)

    def beside(self, measure: str) -> Estimate:
        return estimate(run.beside[measure] for run in self.finished)

    def minus(self, other: Cell) -> Difference:
        if self.scores.keys().isdisjoint(other.scores):
            return unpaired_test(self.map, other.map)
        return paired_test(self.scores, other.scores)


@dataclass(frozen=True)
class Lead:
    """The best mean of a column against the second best. `doubt` names a rival that it does not clear."""

    leader: str
    runner_up: str
    difference: Difference
    verdict: str
    doubt: str


def find_lead(ranking: list[Cell]) -> Lead | None:
    """A lead is real only if it holds against every rival, so the tests need no correction."""
    if len(ranking) < 2:
        return None
    leader, *rivals = ranking
    tests = {rival.name: leader.minus(rival) for rival in rivals}
    doubt = next((name for name, test in tests.items() if not test.is_lead), None)
    verdict = REAL if doubt is None else UNTESTED if math.isnan(tests[doubt].p) else NOISE
    return Lead(leader.name, rivals[0].name, tests[rivals[0].name], verdict, doubt or "")


class Column:
    """Every method at one setting. References come last in `ranking`, and have no part in the lead."""

    def __init__(self, runs: list[Run]) -> None:
        self.setting = Setting(runs[0].setting)
        self.setting.realised = estimate(run.realised for run in runs).mean
        self.cells = {name: Cell(group) for name, group in grouped(runs, lambda run: run.name).items()}
        finished = [cell for cell in self.cells.values() if cell.finished]
        self.ranking = sorted(finished, key=lambda cell: (cell.reference, -cell.map.mean, cell.name))
        self.lead = find_lead([cell for cell in self.ranking if not cell.reference])
        self.winner = self.lead.leader if self.lead and self.lead.verdict == REAL else None


def focus_of(columns: list[Column]) -> Column:
    """The hardest setting nearest to each axis's focus, among those that enough methods finished."""
    most = max(len(column.ranking) for column in columns)

    def preference(column: Column) -> tuple[float, ...]:
        values = [(axis.focus, value or 0) for axis, value in zip(AXES.values(), column.setting, strict=True)]
        near = [term for focus, value in values if focus is not None for term in (abs(value - focus), value)]
        return (2 * len(column.ranking) < most, *near, *(-value for focus, value in values if focus is None))

    return min(columns, key=preference)


def ranked_names(columns: list[Column]) -> list[str]:
    """Methods by their score at the focus, then those that finished only elsewhere, then the rest.

    An order that the user gave comes before that. References come last, in the same way.
    """
    ranked = [cell.name for column in (focus_of(columns), *columns) for cell in column.ranking]
    keys = {name: (cell.reference, cell.runs[0].place) for c in columns for name, cell in c.cells.items()}
    return sorted(dict.fromkeys(ranked + sorted(keys)), key=keys.__getitem__)


@dataclass(frozen=True)
class Board:
    """One table: methods down, and settings that differ only along `axis` across."""

    axis: str
    columns: list[Column]


class Comparison:
    """The runs that share data, features and protocol."""

    def __init__(self, runs: list[Run], title: str, stem: str, metric: str) -> None:
        self.scope, self.title, self.stem = runs[0].scope, title, stem
        by_setting = grouped(runs, lambda run: run.setting)
        self.columns = [Column(by_setting[setting]) for setting in sorted(by_setting, key=Setting.order)]
        self.focus = focus_of(self.columns)
        self.cells = [cell for column in self.columns for cell in column.cells.values()]
        self.seeds = max(cell.map.count for cell in self.cells)
        example = next((run for run in runs if run.finished), runs[0])
        self.metric = ("mAP" if metric == "map" else metric) + (
            f"@{example.k:.0f}" if example.k and "_at_" not in metric else ""
        )
        self.truth = example.truth
        own = {run.name for run in runs if "published" not in run.facts}
        self.unpublished = own if any("published" in run.facts for run in runs) else set()
        # The axes worth naming: no reader needs "noise 0" on every table of a study without noise.
        self.axes = [axis for axis in AXES if any(s.on(axis) for s in by_setting)]

    @cached_property
    def boards(self) -> list[Board]:
        """The tables, with the one that holds the focus first."""
        axis = max(self.axes, key=lambda a: len({c.setting.on(a) for c in self.columns}), default="bits")
        boards = [
            Board(axis, columns[start : start + MAX_COLUMNS])
            for columns in grouped(self.columns, lambda column: column.setting.without(axis)).values()
            for start in range(0, len(columns), MAX_COLUMNS)
        ]
        return sorted(boards, key=lambda board: self.focus not in board.columns)

    def describe(self, setting: Setting, varying: str = "") -> str:
        return setting.describe(axis for axis in self.axes if axis != varying)


def _tag(scope: Scope, scopes: list[Scope]) -> str:
    """As much of the digest as tells a comparison from others with the same names."""
    twins = [other.comparison for other in scopes if other[:3] == scope[:3] and other != scope]
    if not twins:
        return ""
    digest = scope.comparison
    prefixes = (digest[:size] for size in range(6, len(digest)))
    return next((p for p in prefixes if not any(twin.startswith(p) for twin in twins)), digest) or "unknown"


def _title(scope: Scope, scopes: list[Scope], tag: str) -> str:
    short = short_features(scope.features)
    is_clear = all(short_features(s.features) != short or s.features == scope.features for s in scopes)
    protocol = short_protocol(scope.protocol)
    return " · ".join(filter(None, (scope.dataset, short if is_clear else scope.features, protocol, tag)))


def summarise(results: pd.DataFrame, metric: str = "map") -> list[Comparison]:
    by_scope = grouped(read_runs(results, metric), lambda run: run.scope)
    scopes = sorted(by_scope)
    stems: Counter[str] = Counter()
    comparisons = []
    for scope in scopes:
        siblings = [other for other in scopes if other.dataset == scope.dataset]
        differing = [scope[i] for i in (1, 2) if any(other[i] != scope[i] for other in siblings)]
        differing = [name for name in differing if name != "default"]  # so that its figures keep their names
        tag = _tag(scope, siblings)
        title = _title(scope, siblings, tag and f"comparison {tag}")
        stem = "-".join(filter(None, map(slug, (scope.dataset, *differing, tag)))) or "data"
        stems[stem] += 1
        comparisons.append(
            Comparison(by_scope[scope], title, stem if stems[stem] == 1 else f"{stem}_{stems[stem]}", metric)
        )
    return comparisons
