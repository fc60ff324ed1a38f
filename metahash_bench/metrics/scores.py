"""Retrieval scores of binary codes, as exact means over all orders of tied items."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from metahash_bench.errors import InputError
from metahash_bench.limits import Count, check, check_choice
from metahash_bench.metrics import ties
from metahash_bench.metrics.blocks import Ranker
from metahash_bench.metrics.distances import Vectors, plus_minus
from metahash_bench.metrics.distinct import first_equal
from metahash_bench.metrics.histograms import Histograms
from metahash_bench.metrics.packing import as_array
from metahash_bench.metrics.ranking import Ranking
from metahash_bench.metrics.retrieval import Retrieval, by_label
from metahash_bench.metrics.values import Values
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
    precision: np.ndarray = field(repr=False)  # at k, like `ap`
    radius_precision: np.ndarray = field(repr=False)  # for the radii 0..bits of a Hamming ranking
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
        return replace(
            self, ap=np.nan_to_num(self.ap), precision=np.nan_to_num(self.precision), metrics=metrics, **means
        )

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
    ranking: Literal["hamming", "asymmetric"] = "hamming",
) -> Scores:
    """Score the Hamming ranking of the database, or its top `k`. An item that shares a label is relevant.

    Codes are bool, 0/1 or ±1, of shape (n, bits). Labels are a number or text per row, or multi-hot rows.
    An asymmetric ranking takes real values for the queries, and orders by their product with the ±1 codes.
    """
    check_choice("ranking", ranking, ("hamming", "asymmetric"))
    if ranking == "hamming":
        return score_task(by_label(query_codes, query_labels, db_codes, db_labels), k, threads, metrics)
    values, stored = as_array(query_codes, "query values"), as_array(db_codes, "database codes")
    if values.dtype.kind not in "biuf" or not np.isfinite(values).all():
        raise InputError("the query values must be finite numbers")
    task = by_label(values > 0, query_labels, stored, db_labels)
    asked = plus_minus(values) if values.dtype == bool else values
    ranker = Values(task, Vectors(asked, lambda rows: stored[rows] > 0))
    return score_cutoffs(ranker, {k: metrics}, threads)[k]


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
    histograms, depth = Histograms(task), _depth(task, k, threads)
    harmonic = ties.harmonic_numbers(depth)

    def use(_: slice, found: np.ndarray, relevant: np.ndarray) -> np.ndarray:
        bounds = np.empty((len(found), 2))
        ties.fill_bounds(found, relevant, depth, harmonic, bounds)
        return np.where(relevant.any(axis=1, keepdims=True), bounds, np.nan)

    worst, best = _means(np.concatenate(list(histograms.map(use, threads)))[histograms.inverse])
    return worst, best


def _depth(task: Retrieval, k: int | None, threads: int | None) -> int:
    check("k", k, Count | None)
    check("threads", threads, Count | None)
    return min(int(k or len(task.database)), len(task.database))


def score_task(
    task: Retrieval, k: int | None = None, threads: int | None = None, metrics: Sequence[str] = ()
) -> Scores:
    return score_cutoffs(Histograms(task), {k: metrics}, threads)[k]


def score_cutoffs(
    ranker: Ranker, cutoffs: Mapping[int | None, Sequence[str]], threads: int | None
) -> dict[int | None, Scores]:
    """At each cutoff, with the registered metrics that it names. Every query is ranked once."""
    tallies = [_Tally(ranker, k, _depth(ranker.task, k, threads), metrics) for k, metrics in cutoffs.items()]
    sums = sum(ranker.map(lambda *block: np.stack([tally.add(*block) for tally in tallies]), threads))
    collapse = _collapse(ranker.task)
    return {tally.k: tally.scores(np.asarray(sums)[i], *collapse) for i, tally in enumerate(tallies)}


class _Tally:
    """The values of the ranked queries at one cutoff."""

    def __init__(self, ranker: Ranker, k: int | None, depth: int, metrics: Sequence[str]) -> None:
        self.ranker, self.k, self.depth = ranker, None if k is None else int(k), depth
        self.functions, self.harmonic = (
            {name: METRICS[name] for name in metrics},
            ties.harmonic_numbers(depth),
        )
        self.values, self.derived = (
            np.full((len(ranker.rows), width), np.nan) for width in (4, len(self.functions))
        )

    def add(self, block: slice, found: np.ndarray, relevant: np.ndarray) -> np.ndarray:
        """Returns the block's summed precision and recall by radius."""
        sums, repeats = np.zeros((2, self.ranker.radii)), self.ranker.repeats[block]
        ties.fill_means(found, relevant, self.depth, self.harmonic, repeats, self.values[block], sums)
        if self.functions and (scored := relevant.any(axis=1)).any():
            ranking = Ranking(found[scored].astype(np.int64), relevant[scored].astype(np.int64), self.depth)
            for column, (name, function) in enumerate(self.functions.items()):
                result = function(ranking)
                if np.shape(result) != ranking.found.shape[:1] or not np.isfinite(result).all():
                    raise InputError(f"the metric {name} must return one finite number for each query")
                self.derived[block][scored, column] = result
        return sums

    def scores(self, sums: np.ndarray, distinct: int, collapsed: bool) -> Scores:
        per_query, derived = (
            values.take(self.ranker.inverse, axis=0) for values in (self.values, self.derived)
        )
        mean_ap, strict, precision, recall = _means(per_query)
        ap = per_query[:, 0].clip(0, 1)
        left_out = int(np.isnan(ap).sum())
        return Scores(
            map=mean_ap,
            ap=ap,
            map_strict=strict,
            k=self.k,
            truth="label" if self.ranker.task.neighbours is None else "euclidean",
            left_out=left_out,
            precision_at_k=None if self.k is None else precision,
            recall_at_k=None if self.k is None else recall,
            precision=per_query[:, 2],
            radius_precision=sums[0] / (len(ap) - left_out),
            radius_recall=sums[1] / (len(ap) - left_out),
            distinct_codes=distinct,
            collapsed=collapsed,
            metrics=dict(zip(self.functions, np.nanmean(derived, axis=0).tolist(), strict=True)),
        )


def _means(per_query: np.ndarray) -> list[float]:
    scored = ~np.isnan(per_query[:, 0])
    if not scored.any():
        raise InputError("no query shares a label with any database item; label both sides the same way")
    return [min(float(column[scored].mean()), 1.0) for column in per_query.T]


def _collapse(task: Retrieval) -> tuple[int, bool]:
    """Count the database's codes, and warn if they fall far short of one code per class."""
    uses, size = np.bincount(first_equal(task.database.codes)), len(task.database)
    class_sizes = task.class_sizes()
    distinct, commonest = int(np.count_nonzero(uses)), int(uses.max())
    fair_share = max(int(class_sizes.max()), size >> task.bits)
    collapsed = 2 * distinct < min(len(class_sizes), 2**task.bits) or 2 * commonest > size + fair_share
    if collapsed:
        message = (
            f"the codes have collapsed: {size:,} database items have {distinct:,} distinct "
            f"code{'s' * (distinct > 1)}, and {commonest / size:.0%} share one"
        )
        warnings.warn(message, CollapseWarning, stacklevel=5)
    return distinct, collapsed
