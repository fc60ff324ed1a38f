"""The rows of a results frame as typed records."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd

from metahash_bench.errors import InputError
from metahash_bench.report.escape import one_line

LEARNED_MARK = "†"

_TEXT = (
    *("status", "reason", "dataset", "features", "protocol", "comparison", "method", "weighting"),
    *("variant", "label", "database_codes", "truth", "split", "run_id"),
)
_NUMBERS = ("lam", "k", "bits", "imbalance", "noise", "seed", "map", "map_head", "map_tail", "fit_seconds")


class Setting(NamedTuple):
    """What must be equal for two scores of one comparison to be ranked. External runs have no ratio."""

    ratio: float | None
    bits: float | None
    noise: float | None

    def describe(self, axes: Iterable[str]) -> str:
        forms = {"ratio": "ratio {:g}", "bits": "{:g} bits", "noise": "noise {:g}"}
        values = self._asdict()
        return ", ".join(
            f"no {axis}" if values[axis] is None else forms[axis].format(values[axis]) for axis in axes
        )

    def without(self, axis: str) -> "Setting":
        return Setting(**{**self._asdict(), axis: None})

    def order(self) -> tuple[float, ...]:
        return tuple(math.inf if value is None else value for value in self)


class Source(NamedTuple):
    """What must be equal for two runs to stand in one table."""

    dataset: str
    features: str
    protocol: str
    comparison: str


@dataclass(frozen=True)
class Run:
    source: Source
    setting: Setting
    name: str  # the label, with LEARNED_MARK where it applies
    family: str  # the same without λ
    label: str
    learned: bool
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


def read_runs(results: pd.DataFrame) -> list[Run]:
    if results.empty:
        return []
    frame, runs = _typed(results), []
    learned_labels = set(frame.label[frame.database_codes == "learned"])
    for row in frame.itertuples():
        # A run that never started may not say which codes it would have used.
        learned = row.database_codes == "learned" if row.database_codes else row.label in learned_labels
        mark = LEARNED_MARK if learned else ""
        unscored = row.status == "finished" and not math.isfinite(row.map)
        family = (row.method, row.weighting and f"+ {row.weighting}", row.variant, mark)
        runs.append(
            Run(
                source=Source(row.dataset, row.features, row.protocol, row.comparison),
                setting=Setting(_known(row.imbalance), _known(row.bits), _known(row.noise)),
                name=f"{row.label} {mark}".strip(),
                family=" ".join(filter(None, family)),
                label=row.label,
                learned=learned,
                lam=_known(row.lam),
                seed=_known(row.seed),
                split=row.split,
                status="failed" if unscored else row.status,
                reason="the run has no mAP" if unscored else row.reason,
                truth=row.truth,
                k=_known(row.k),
                map=row.map,
                head=row.map_head,
                tail=row.map_tail,
                seconds=row.fit_seconds,
                run_id=row.run_id,
            )
        )
    return runs
