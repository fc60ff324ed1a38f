"""Retrieval scores of binary codes, as exact means over all orders of items at equal Hamming distance."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from metahash_bench.errors import InputError
from metahash_bench.limits import Count, check
from metahash_bench.metrics import ties
from metahash_bench.metrics.distinct import first_equal
from metahash_bench.metrics.histograms import Histograms
from metahash_bench.metrics.ranking import Ranking
from metahash_bench.metrics.retrieval import Retrieval, by_label
from metahash_bench.registry import METRICS


class CollapseWarning(UserWarning):
    """The database has too few different codes to tell its classes apart."""


@dataclass(frozen=True, eq=False)
class Scores:
    """Means over the queries that have a relevant item in the database; the others are `left_out`.

    With `k`, `map` and `ap` divide by the hits in the top k, and `map_strict` by min(k, relevant).
    """

    map: float
    ap: np.ndarray = field(repr=False)  # per query; NaN if left out
    map_strict: float
    k: int | None
    truth: Literal["label", "euclidean"]
    left_out: int
    precision_at_k: float | None
    recall_at_k: float | None
    radius_precision: np.ndarray = field(repr=False)  # for the radii 0..bits
    radius_recall: np.ndarray = field(repr=False)
    distinct_codes: int
    collapsed: bool
    metrics: dict[str, float]  # the registered ones that were asked for

    def with_unmatched(self, rule: str) -> "Scores":
        """Under the rule "zero", the queries that were left out score 0, as in most published code."""
        if rule != "zero":
            return self
        share = 1 - self.left_out / len(self.ap)
        names = ("map", "map_strict", "precision_at_k", "recall_at_k", "radius_precision", "radius_recall")
        means = {name: value * share for name in names if (value := getattr(self, name)) is not None}
        metrics = {name: value * share for name, value in self.metrics.items()}
        return replace(self, ap=np.nan_to_num(self.ap), metrics=metrics, **means)

    def at_cutoff(self) -> dict[str, float]:
        """The measures that depend on `k`."""
        own = {name: getattr(self, name) for name in ("map", "map_strict", "precision_at_k", "recall_at_k")}
        return {name: value for name, value in own.items() if value is not None} | self.metrics

    def measures(self) -> dict[str, float]:
        signs = {name: float(getattr(self, name)) for name in ("left_out", "distinct_codes", "collapsed")}
        return self.at_cutoff() | signs

    def curves(self) -> dict[str, list[float]]:
        return {name: getattr(self, name).tolist() for name in ("radius_precision", "radius_recall")}


def evaluate(
    query_codes: ArrayLike,
    query_labels: ArrayLike,
    db_codes: ArrayLike,
    db_labels: ArrayLike,
    k: int | None = None,
    *,
    threads: int | None = None,
    metrics: Sequence[str] = (),
) -> Scores:
    """Score the Hamming ranking of the database, or its top `k`. An item that shares a label is relevant.

    Codes are bool, 0/1 or ±1, of shape (n, bits). Labels are a number or text per row, or multi-hot rows.
    """
    return score_task(by_label(query_codes, query_labels, db_codes, db_labels), k, threads, metrics)


def map_bounds(
    query_codes: ArrayLike,
    query_labels: ArrayLike,
    db_codes: ArrayLike,
    db_labels: ArrayLike,
    k: int | None = None,
    *,
    threads: int | None = None,
) -> tuple[float, float]:
    """The lowest and the highest `map` that ordering each query's ties could give."""
    return task_bounds(by_label(query_codes, query_labels, db_codes, db_labels), k, threads)


def task_bounds(task: Retrieval, k: int | None = None, threads: int | None = None) -> tuple[float, float]:
    histograms, depth = _prepared(task, k, threads)
    harmonic = ties.harmonic_numbers(depth)

    def use(_: slice, found: np.ndarray, relevant: np.ndarray) -> np.ndarray:
        bounds = np.empty((len(found), 2))
        ties.fill_bounds(found, relevant, depth, harmonic, bounds)
        return np.where(relevant.any(axis=1, keepdims=True), bounds, np.nan)

    worst, best = _means(np.concatenate(list(histograms.map(use, threads)))[histograms.inverse])
    return worst, best


def _prepared(task: Retrieval, k: int | None, threads: int | None) -> tuple[Histograms, int]:
    check("k", k, Count | None)
    check("threads", threads, Count | None)
    return Histograms(task), min(int(k or len(task.database)), len(task.database))


def score_task(
    task: Retrieval, k: int | None = None, threads: int | None = None, metrics: Sequence[str] = ()
) -> Scores:
    functions, (histograms, depth) = [METRICS[name] for name in metrics], _prepared(task, k, threads)
    harmonic = ties.harmonic_numbers(depth)
    values, derived = (np.full((len(histograms.rows), width), np.nan) for width in (4, len(functions)))

    def use(block: slice, found: np.ndarray, relevant: np.ndarray) -> np.ndarray:
        sums = np.zeros((2, found.shape[1]))
        ties.fill_means(found, relevant, depth, harmonic, histograms.repeats[block], values[block], sums)
        if functions and (scored := relevant.any(axis=1)).any():
            ranking = Ranking(found[scored].astype(np.int64), relevant[scored].astype(np.int64), depth)
            for column, function in enumerate(functions):
                if (
                    np.shape(result := function(ranking)) != ranking.found.shape[:1]
                    or not np.isfinite(result).all()
                ):
                    raise InputError(
                        f"the metric {function.name} must return one finite number for each query"
                    )
                derived[block][scored, column] = result
        return sums[:, : task.bits + 1]

    curves = sum(histograms.map(use, threads), np.zeros((2, task.bits + 1)))
    per_query = values.take(histograms.inverse, axis=0)
    mean_ap, strict, precision, recall = _means(per_query)
    ap = per_query[:, 0].clip(0, 1)
    left_out = int(np.isnan(ap).sum())
    curves /= len(ap) - left_out
    distinct, collapsed = _collapse(task, histograms.class_sizes())
    return Scores(
        map=mean_ap,
        ap=ap,
        map_strict=strict,
        k=None if k is None else int(k),
        truth="label" if task.neighbours is None else "euclidean",
        left_out=left_out,
        precision_at_k=None if k is None else precision,
        recall_at_k=None if k is None else recall,
        radius_precision=curves[0],
        radius_recall=curves[1],
        distinct_codes=distinct,
        collapsed=collapsed,
        metrics=dict(zip(metrics, np.nanmean(derived[histograms.inverse], axis=0).tolist(), strict=True)),
    )


def _means(per_query: np.ndarray) -> list[float]:
    scored = ~np.isnan(per_query[:, 0])
    if not scored.any():
        raise InputError("no query shares a label with any database item; label both sides the same way")
    return [min(float(column[scored].mean()), 1.0) for column in per_query.T]


def _collapse(task: Retrieval, class_sizes: np.ndarray) -> tuple[int, bool]:
    """Count the database's codes, and warn if they fall far short of one code per class."""
    uses, size = np.bincount(first_equal(task.database.codes)), len(task.database)
    distinct, commonest = int(np.count_nonzero(uses)), int(uses.max())
    fair_share = max(int(class_sizes.max()), size >> task.bits)
    collapsed = 2 * distinct < min(len(class_sizes), 2**task.bits) or 2 * commonest > size + fair_share
    if collapsed:
        message = (
            f"the codes have collapsed: {size:,} database items have {distinct:,} distinct "
            f"code{'s' * (distinct > 1)}, and {commonest / size:.0%} share one"
        )
        warnings.warn(message, CollapseWarning, stacklevel=4)
    return distinct, collapsed
