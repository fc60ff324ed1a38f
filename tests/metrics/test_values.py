"""Rankings by value, and re-ranking."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import metahash_bench as mb
from metahash_bench.metrics.copies import Copies
from metahash_bench.metrics.distances import Vectors, plus_minus, unit_rows
from metahash_bench.metrics.reranking import Reranking
from metahash_bench.metrics.retrieval import by_label, by_neighbour
from metahash_bench.metrics.scores import score_cutoffs, score_task
from metahash_bench.metrics.values import Values

pytestmark = pytest.mark.filterwarnings("ignore::metahash_bench.metrics.scores.CollapseWarning")


def ap(hits):
    ranks = np.flatnonzero(hits) + 1
    return np.mean(np.arange(1, len(ranks) + 1) / ranks) if len(ranks) else 0


def as_values(task, queries, database, *more, **named):
    return Values(task, Vectors(plus_minus(queries), database.__getitem__), *more, **named)


@given(st.integers(0, 10**6), st.sampled_from([None, 1, 3]))
def test_asymmetric_scores_are_the_mean_over_all_orders_of_equal_codes(seed, k):
    rng = np.random.default_rng(seed)
    query, codes, labels = (
        rng.normal(size=(1, 2)),
        rng.random((6, 2)) < 0.5,
        np.append(1, rng.integers(2, size=5)),
    )
    values = plus_minus(codes) @ query[0]
    orders = (sorted(order, key=lambda row: -values[row]) for order in itertools.permutations(range(6)))
    expected = np.mean([ap(labels[order][:k]) for order in orders])
    assert mb.evaluate(query, [1], codes, labels, k, ranking="asymmetric").map == pytest.approx(expected)


@pytest.mark.parametrize("truth", ["classes", "labels", "neighbours", "copies"])
def test_queries_of_plus_and_minus_one_rank_as_hamming_distance_does(truth):
    rng = np.random.default_rng(0)
    codes, labels = rng.random((3600, 10)) < 0.5, rng.integers(7, size=3600)
    labels = rng.random((3600, 70)) < 0.02 if truth == "labels" else labels
    queries, database = codes[:600], codes[600:]
    task = by_label(queries, labels[:600], database, labels[600:])
    if truth == "neighbours":
        task = by_neighbour(queries, database, rng.random((600, 3000)).argsort(axis=1)[:, :5])
    if truth == "copies":
        task = replace(task, copies=Copies.of(np.arange(600), rng.integers(900, size=3000)))
    for k, found in score_cutoffs(
        as_values(task, queries, database), {None: ["ndcg"], 40: ["ndcg"]}, 2
    ).items():
        expected = score_task(task, k, metrics=["ndcg"])
        assert found.ap == pytest.approx(expected.ap, nan_ok=True)
        assert found.measures() == pytest.approx(expected.measures())


def test_threads_and_storage_order_change_no_score():
    rng = np.random.default_rng(0)
    queries, codes, labels = (
        rng.normal(size=(600, 12)),
        rng.random((3001, 12)) < 0.5,
        rng.integers(5, size=3001),
    )
    order = rng.permutation(3001)
    one = mb.evaluate(queries, labels[:600], codes, labels, ranking="asymmetric", threads=1)
    two = mb.evaluate(queries, labels[:600], codes[order], labels[order], ranking="asymmetric", threads=2)
    assert one.ap == pytest.approx(two.ap, abs=1e-6)


def test_bad_query_values_are_named():
    with pytest.raises(mb.InputError, match="finite numbers"):
        mb.evaluate([[np.nan]], [0], [[1]], [0], ranking="asymmetric")


def reranked(candidates, codes, labels, x, contents, **named):
    task = by_label(codes[:50], labels[:50], codes[50:], labels[50:])
    ranker = as_values(
        task,
        codes[:50],
        codes[50:],
        Reranking(candidates, x[:50], x[50:], contents[:50], contents[50:]),
        **named,
    )
    return ranker, score_cutoffs(ranker, {None: ()}, 1)[None]


@pytest.fixture
def items():
    rng = np.random.default_rng(0)
    labels = rng.integers(4, size=450)
    x = unit_rows((np.eye(16)[labels] + 0.5 * rng.normal(size=(450, 16))).astype(np.float32))
    return x[:, :6] > 0, labels, x, rng.integers(2**63, size=450).astype(np.uint64)


def test_reranking_everything_is_the_float_ranking(items):
    _, labels, x, _ = items
    order = np.argsort(-x[:50] @ x[50:].T, axis=1)
    ranker, scores = reranked(10**6, *items, watched=dict(enumerate(order[:, :10])), keep=10)
    assert scores.ap == pytest.approx(
        [ap(labels[50:][own] == labels[q]) for q, own in enumerate(order)], abs=1e-4
    )
    assert (ranker.recall == 1).all() and np.array_equal(ranker.nearest, order[:, :10])


def test_only_the_candidates_move_and_their_lots_ignore_the_storage_order(items):
    codes, _, x, _ = items
    ranker, scores = reranked(30, *items)
    order, distances = np.argsort(ranker.places(0), kind="stable"), (codes[50:] != codes[0]).sum(axis=1)
    assert distances[order[:30]].max() <= distances[order[30]] and (np.diff(distances[order[30:]]) >= 0).all()
    assert (np.diff(x[50:][order[:30]] @ x[0]) < 0).all()
    shuffle = np.append(np.arange(50), 50 + np.random.default_rng(1).permutation(400))
    assert reranked(30, *(part[shuffle] for part in items))[1].ap == pytest.approx(scores.ap)
