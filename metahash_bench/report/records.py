"""The rows of a results frame as typed records."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import pandas as pd

from metahash_bench.errors import InputError
from metahash_bench.registry import PAPERS
from metahash_bench.report.escape import one_line
from metahash_bench.spec import AXES

LEARNED_MARK = "†"

_TEXT = (
    *("status", "reason", "dataset", "features", "protocol", "comparison", "method", "weighting"),
    *("variant", "label", "database_codes", "truth", "split", "run_id"),
)
_NUMBERS = ("lam", "k", *AXES, "seed", "realised_imbalance", "map", "map_head", "map_tail", "fit_seconds")
# Measures that stand beside a table's scores: their heading, factor and format.
BESIDE = {
    "map_head": ("head", 100, ".2f"),
    "map_tail": ("tail", 100, ".2f"),
    "head_tail_gap": ("gap", 100, ".2f"),
    "map_seen": ("seen", 100, ".2f"),
    "map_unseen": ("unseen", 100, ".2f"),
    "bytes": ("bytes", 1, ",.0f"),
    "share_of_float": ("of float", 1, ".0%"),
}
FACTS = [
    *("queries_in_database", "queries_in_training", "unlabelled_queries", "unlabelled_in_database"),
    *("unlabelled_rows", "unreadable_images", "meta_trusted", "unmatched", "left_out", "published"),
]


class Setting(tuple[float | None, ...]):
    """The values of the axes, which must be equal for two scores of one comparison to be ranked.

    External runs have no ratio. `realised` is the ratio that the training sets came out with.
    """

    realised: float = math.nan

    def on(self, axis: str) -> float | None:
        return self[list(AXES).index(axis)]

    def true(self, axis: str) -> float | None:
        """The value to draw."""
        if axis != "imbalance" or math.isnan(self.realised):
            return self.on(axis)
        return round(self.realised, 1 if self.realised < 100 else 0)

    def describe(self, axes: Iterable[str]) -> str:
        return ", ".join(map(self._words, axes))

    def without(self, axis: str) -> Setting:
        return Setting(None if name == axis else value for name, value in zip(AXES, self, strict=True))

    def order(self) -> tuple[float, ...]:
        return tuple(math.inf if value is None else value for value in self)

    def _words(self, axis: str) -> str:
        asked, true = self.on(axis), self.true(axis)
        if asked is None or true is None:
            return f"no {AXES[axis].word}"
        if math.isclose(asked, true, rel_tol=0.002):
            return AXES[axis].form.format(asked)
        return f"as given (ratio {true:g})" if asked == 1 else f"ratio {asked:g} (realised {true:g})"


class Scope(NamedTuple):
    """What must be equal for two runs to stand in one table."""

    dataset: str
    features: str
    protocol: str
    comparison: str


@dataclass(frozen=True)
class Run:
    scope: Scope
    setting: Setting
    name: str  # the label, with LEARNED_MARK where it applies
    family: str  # the same without λ
    label: str
    learned: bool
    tuned: bool
    reference: bool
    featured: str  # the method, if it is one of the two papers'
    place: float  # among the rows that the user has put in order, or else infinite
    realised: float
    lam: float | None
    seed: float | None
    split: str
    status: str
    reason: str
    truth: str
    k: float | None
    map: float
    head: float
    tail: float
    seconds: float
    run_id: str
    facts: dict[str, Any]  # those of FACTS that the run has
    beside: dict[str, float]  # those of BESIDE

    @property
    def finished(self) -> bool:
        return self.status == "finished"


def _known(value: float) -> float | None:
    return None if math.isnan(value) else value


def _typed(results: pd.DataFrame) -> pd.DataFrame:
    absent = [column for column in (*_TEXT, *_NUMBERS) if column not in results]
    if absent:
        raise InputError(f"the results lack the columns {', '.join(absent)}")
    frame = results[list(_NUMBERS)].apply(pd.to_numeric).astype(float)
    for column in _TEXT:
        text = results[column].astype("string").fillna("")
        frame[column] = text.map({value: one_line(value) for value in text.unique()})
    return frame


def read_runs(results: pd.DataFrame, metric: str = "map") -> list[Run]:
    """Another `metric` takes the place of mAP, and has no head and tail."""
    if results.empty:
        return []
    if metric != "map":
        blanks = dict.fromkeys(BESIDE.keys() - {"bytes"}, math.nan)
        results = results.assign(**blanks | {"map": results[metric]})
    frame, runs = _typed(results), []
    results = results.assign(head_tail_gap=frame.map_head - frame.map_tail)
    learned_labels = set(frame.label[frame.database_codes == "learned"])
    facts = results.reindex(columns=[*FACTS, "reference", "place", "family"]).to_dict("records")
    beside = results.reindex(columns=list(BESIDE)).astype(float).to_dict("records")
    for row, own, measures in zip(frame.itertuples(), facts, beside, strict=True):
        # A run that never started may not say which codes it would have used.
        learned = row.database_codes == "learned" if row.database_codes else row.label in learned_labels
        mark = LEARNED_MARK if learned else ""
        unscored = row.status == "finished" and not math.isfinite(row.map)
        place, renamed = own.pop("place"), own.pop("family")
        family = (
            renamed if pd.notna(renamed) else row.method,
            row.weighting and f"+ {row.weighting}",
            row.variant,
            mark,
        )
        runs.append(
            Run(
                scope=Scope(row.dataset, row.features, row.protocol, row.comparison),
                setting=Setting(_known(getattr(row, axis)) for axis in AXES),
                name=f"{row.label} {mark}".strip(),
                family=" ".join(filter(None, family)),
                label=row.label,
                learned=learned,
                tuned="tuned=True" in row.variant,
                reference=own.pop("reference") == 1,
                featured=row.method if row.method in PAPERS else "",
                place=place if pd.notna(place) else math.inf,
                realised=row.realised_imbalance,
                lam=_known(row.lam),
                seed=_known(row.seed),
                split=row.split,
                status="failed" if unscored else row.status,
                reason=f"the run has no {metric}" if unscored else row.reason,
                truth=row.truth,
                k=_known(row.k),
                map=row.map,
                head=row.map_head,
                tail=row.map_tail,
                seconds=row.fit_seconds,
                run_id=row.run_id,
                facts={name: value for name, value in own.items() if pd.notna(value) and value},
                beside=measures,
            )
        )
    return runs
