import itertools
import warnings
from concurrent.futures import ThreadPoolExecutor
from math import fsum

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from joblib import Parallel, delayed
from scipy.stats import hypergeom

import metahash_bench as mb
from metahash_bench.metrics.classes import class_scores
from metahash_bench.metrics.histograms import Histograms
from metahash_bench.metrics.neighbours import euclidean_neighbours
from metahash_bench.metrics.packing import pack, unpack
from metahash_bench.metrics.retrieval import by_label, by_neighbour
from metahash_bench.metrics.scores import CollapseWarning, map_bounds, score_task

pytestmark = pytest.mark.filterwarnings("ignore::metahash_bench.metrics.scores.CollapseWarning")


def bits(text):
    return np.array([[bit == "1" for bit in code] for code in text.split()])


def evaluate_neighbours(*task):
    return score_task(by_neighbour(*task))


def ranking(relevance, k=None):
    """Score one query whose database lies at strictly rising distances."""
    n = len(relevance)
    return mb.evaluate(np.zeros((1, n)), [1], np.tri(n), relevance, k)


def test_a_query_without_a_hit_counts_as_zero():
    scores = mb.evaluate(bits("00 00"), ["A", "B"], bits("00 01 11"), ["A", "A", "B"], k=2)
    assert (scores.map, scores.ap.tolist(), scores.left_out) == (0.5, [1, 0], 0)
    assert (scores.precision_at_k, scores.recall_at_k) == (0.5, 0.5)


def test_the_two_denominators():
    near, far = ranking([1, 0, 1], 3), ranking([1, 0, 0, 1], 3)
    assert (near.map, far.map) == pytest.approx((5 / 6, 1))
    assert (near.map_strict, far.map_strict) == pytest.approx((5 / 6, 1 / 2))


def test_storage_order_does_not_matter():
    for labels in set(itertools.permutations([1, 1, 0, 0])):
        assert mb.evaluate(bits("01"), [1], bits("01 01 01 01"), labels).map == pytest.approx(49 / 72)


def test_cutoffs():
    assert ranking([0, 0, 1], 2).map == 0
    assert ranking([0, 0, 1]).map == ranking([0, 0, 1], 99).map == pytest.approx(1 / 3)
    assert ranking([0, 0, 1]).precision_at_k is None
    for k in (0, -1, 1.5, True, "all"):
        with pytest.raises(mb.InputError, match="k must be a whole number of at least 1"):
            ranking([0, 0, 1], k)


def test_an_empty_radius_has_precision_zero():
    scores = mb.evaluate(bits("0000 1000"), ["A", "A"], bits("0001 0011 0111"), ["A", "B", "A"])
    assert scores.radius_precision == pytest.approx([0, 0.5, 0.75, 7 / 12, 2 / 3])
    assert scores.radius_recall == pytest.approx([0, 0.25, 0.5, 0.75, 1])


def test_ap_is_not_the_area_under_the_radius_curve():
    scores = ranking([1, 0, 1])
    assert scores.map == pytest.approx(5 / 6)
    assert np.trapezoid(scores.radius_precision, scores.radius_recall) != pytest.approx(5 / 6)


def test_scores_name_their_truth():
    neighbours = euclidean_neighbours(np.array([[0.0]]), np.array([[0.1], [5]]), 1)
    near = evaluate_neighbours(bits("00"), bits("01 11"), neighbours)
    labelled = mb.evaluate(bits("00"), ["A"], bits("01 11"), ["B", "A"])
    assert (near.map, near.truth, labelled.map, labelled.truth) == (1, "euclidean", 0.5, "label")


def test_a_query_with_nothing_relevant_is_left_out():
    scores = mb.evaluate(bits("00 00 00"), [7, 1, 7], bits("00 11"), [0, 1])
    np.testing.assert_equal(scores.ap, [np.nan, 0.5, np.nan])
    assert (scores.map, scores.left_out, scores.radius_recall[-1]) == (0.5, 2, 1)
    assert map_bounds(bits("00 00"), [7, 1], bits("00 11"), [0, 1]) == (0.5, 0.5)


def every_order(distances, relevant, k):
    """Rows (AP, strict AP, precision, recall), one per order of the ties."""
    ties = [itertools.permutations(relevant[distances == d]) for d in np.unique(distances)]
    top = np.array([sum(order, ()) for order in itertools.product(*ties)])[:, :k]
    hits, depth, total = top.sum(axis=1), top.shape[1], relevant.sum()
    sums = (top * top.cumsum(axis=1) / np.arange(1, depth + 1)).sum(axis=1)
    return np.column_stack([sums / np.maximum(hits, 1), sums / min(depth, total), hits / depth, hits / total])


@given(st.integers(0, 10**6), st.integers(1, 4), st.integers(1, 7), st.booleans())
def test_scores_equal_the_enumeration_of_tie_orders(seed, width, n, multilabel):
    rng = np.random.default_rng(seed)
    queries, database = rng.random((4, width)) < 0.5, rng.random((n, width)) < 0.5
    labels = rng.random((n, 3)) < 0.4 if multilabel else rng.integers(3, size=n)
    labels[0] = 1
    asked = labels[[0, *rng.integers(n, size=3)]]
    relevant = asked @ labels.T if multilabel else asked[:, None] == labels
    distances = (queries[:, None] != database).sum(axis=2)
    for k in range(1, n + 2):
        orders = [every_order(d, r, k) for d, r in zip(distances, relevant, strict=True) if r.any()]
        means = np.array([rows.mean(axis=0) for rows in orders])
        scores = mb.evaluate(queries, asked, database, labels, k)
        assert scores.ap[relevant.any(axis=1)] == pytest.approx(means[:, 0], abs=1e-12)
        found = (scores.map, scores.map_strict, scores.precision_at_k, scores.recall_at_k)
        assert found == pytest.approx(means.mean(axis=0), abs=1e-12)
        bounds = np.mean([(rows[:, 0].min(), rows[:, 0].max()) for rows in orders], axis=0)
        assert map_bounds(queries, asked, database, labels, k) == pytest.approx(bounds, abs=1e-12)


def tie_sum(ahead, hits, n, r):
    t = np.arange(1, n + 1)
    return r / n * fsum((hits + 1 + (t - 1) * (r - 1) / max(n - 1, 1)) / (ahead + t))


@pytest.mark.parametrize("truth", ["classes", "multi-hot", "neighbours"])
@pytest.mark.parametrize("width", [1, 2, 7, 31, 63, 64, 65, 127, 128, 200, 513, 1023, 1024, 2049, 4096])
def test_every_width_matches_plain_counting(width, truth):
    rng = np.random.default_rng(width)
    n = 13_000
    # Densities from 0 to 1 reach every distance, both ends included.
    database = rng.random((n, width), np.float32) < rng.uniform(-0.1, 1.1, (n, 1))
    queries = np.concatenate([database[:4], np.zeros((1, width), bool), np.ones((1, width), bool)])
    if truth == "neighbours":
        rows = np.array([rng.permutation(n)[:50] for _ in queries])
        relevant = np.array([np.isin(np.arange(n), row) for row in rows])
        scores = evaluate_neighbours(queries, database, rows)
    else:
        labels = rng.integers(5, size=n) if truth == "classes" else rng.random((n, 81)) < 0.1
        relevant = labels[:6, None] == labels if truth == "classes" else labels[:6] @ labels.T
        scores = mb.evaluate(queries, labels[:6], database, labels)
    precision = []
    for query, mask, ap in zip(queries, relevant, scores.ap, strict=True):
        distances = (query != database).sum(axis=1)
        found, good = (np.bincount(d, minlength=width + 1) for d in (distances, distances[mask]))
        ties = np.column_stack([found.cumsum() - found, good.cumsum() - good, found, good])[good > 0]
        assert ap == pytest.approx(fsum(tie_sum(*tie) for tie in ties) / mask.sum(), rel=1e-11)
        precision.append(good.cumsum() / np.maximum(found.cumsum(), 1))
    assert scores.radius_precision == pytest.approx(np.mean(precision, axis=0), rel=1e-12)
    assert scores.distinct_codes == len({row.tobytes() for row in database})


def test_a_cut_through_a_large_tie():
    n, r, k = 20_000, 3000, 1000
    scores = mb.evaluate([[0]], [True], np.zeros((n, 1)), np.arange(n) < r, k)
    expected = fsum(hypergeom.pmf(j, n, r, k) * tie_sum(0, 0, k, j) / j for j in range(1, 400))
    assert (scores.map, scores.precision_at_k) == pytest.approx((expected, r / n), rel=1e-10)


def test_precision_survives_deep_in_a_large_database():
    n = 300_000
    last = np.arange(n) >= n - 2
    scores = mb.evaluate([[0]], [True], last[:, None], last)
    assert scores.map == pytest.approx((1 / (n - 1) + 2 / n) / 2, rel=1e-9)


def clustered(n, classes=10, width=32, flips=0.2, seed=0):
    rng = np.random.default_rng(seed)
    labels = rng.integers(classes, size=n)
    return (rng.random((classes, width)) < 0.5)[labels] ^ (rng.random((n, width)) < flips), labels


@settings(max_examples=15)
@given(st.integers(1, 140), st.sampled_from([1, 7, 700]), st.sampled_from([0.01, 0.5]), st.booleans())
def test_histograms_of_many_queries_equal_plain_counting(width, classes, flips, multilabel):
    codes, labels = clustered(14_000, classes, width, flips)
    if multilabel:
        labels = labels[:, None] % np.arange(2, 72) == 1
    histograms = Histograms(by_label(codes[:600], labels[:600], codes[600:], labels[600:]))
    blocks = list(histograms.map(lambda _, *counts: np.stack(counts, axis=1), None))
    counts = np.concatenate(blocks)[histograms.inverse]
    for q in range(0, 600, 23):
        distances = (codes[q] != codes[600:]).sum(axis=1)
        mask = labels[600:] @ labels[q] if multilabel else labels[600:] == labels[q]
        np.testing.assert_equal(
            counts[q], [np.bincount(d, minlength=width + 1) for d in (distances, distances[mask])]
        )


def test_threads_change_nothing():
    codes, labels = clustered(22_000)
    task = (codes[:2000], labels[:2000], codes[2000:], labels[2000:], 100)
    with ThreadPoolExecutor(3) as pool:
        one, *others = pool.map(lambda threads: vars(mb.evaluate(*task, threads=threads)), [1, 2, 3])
    for other in others:
        np.testing.assert_equal(other, one)


def test_worker_processes_agree():
    codes, labels = clustered(500)
    jobs = Parallel(2, backend="loky")(delayed(mb.evaluate)(codes, labels, codes, labels) for _ in range(2))
    assert [scores.map for scores in jobs] == [mb.evaluate(codes, labels, codes, labels).map] * 2


def test_every_form_of_codes_and_labels_scores_the_same():
    codes, labels = clustered(300, width=12)
    before = codes.copy()
    expected = mb.evaluate(codes[:40], labels[:40], codes, labels).ap
    names = np.array([f"é{label}" for label in labels])
    for form in (codes.astype(np.uint8), codes * 2.0 - 1, np.asfortranarray(codes), codes.tolist()):
        np.testing.assert_equal(mb.evaluate(form[:40], labels[:40], form, labels).ap, expected)
    forms = [names, names.astype(object), np.strings.encode(names), labels[:, None], labels - 5.0]
    for form in [*forms, np.eye(10)[labels], labels + 2**60]:
        np.testing.assert_equal(mb.evaluate(codes[:40], form[:40], codes, form).ap, expected)
    np.testing.assert_equal(codes, before)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"db_codes": [[0.3, 1], [1, 0]]}, r"\[0, 0\] is 0.3"),
        ({"db_codes": [[1, 1], [np.nan, -1]]}, r"\[1, 0\] is nan"),
        ({"db_codes": [[-1, 1], [1, 0]]}, "mix 0 with negative"),
        ({"db_codes": [["0", "1"], ["1", "0"]]}, "not of type"),
        ({"db_codes": [[0, 1], [1]]}, "equal length"),
        ({"db_codes": [[0], [1]]}, "2 bits and database codes 1"),
        ({"db_codes": np.zeros((2, 4097))}, "1 to 4096 bits"),
        ({"db_codes": np.zeros((0, 2))}, "rows, not 0"),
        ({"query_codes": [0, 1]}, "a row per item"),
        ({"db_labels": [0, 1, 2]}, "2 database codes"),
        ({"db_labels": [0, np.nan]}, "NaN"),
        ({"db_labels": ["a", None]}, "none missing"),
        ({"db_labels": ["0", "1"]}, "both be numbers"),
        ({"db_labels": np.eye(2)}, "same multi-hot columns"),
        ({"query_labels": [[2, 3]], "db_labels": np.eye(2)}, "holds 2; use 0 and 1"),
        ({"db_labels": [5, 6]}, "no query shares a label"),
        ({"threads": 0}, "threads"),
    ],
)
def test_bad_input_is_named(change, message):
    task = {"query_codes": [[0, 1]], "query_labels": [0], "db_codes": [[0, 1], [1, 0]], "db_labels": [0, 1]}
    with pytest.raises(mb.InputError, match=message):
        mb.evaluate(**task | change)


@pytest.mark.parametrize("neighbours", [[[0, 0]], [[2]], [[-1]], [[0.0]], [[0], [1]]])
def test_bad_neighbours_are_refused(neighbours):
    with pytest.raises(mb.InputError, match="neighbours"):
        evaluate_neighbours(bits("00"), bits("01 11"), neighbours)


def test_collapse_warns_but_one_code_per_class_does_not():
    codes, labels = clustered(1000, flips=0)
    skewed = np.where(np.arange(1000) < 900, 0, labels)
    with warnings.catch_warnings(action="error"):
        assert mb.evaluate(codes, labels, codes, labels).distinct_codes == 10
        assert not mb.evaluate(np.eye(10)[skewed], skewed, np.eye(10)[skewed], skewed).collapsed
        assert not mb.evaluate(labels[:, None] % 2, labels, labels[:, None] % 2, labels).collapsed
    for collapsed in (np.zeros_like(codes), np.eye(3)[labels % 3], np.eye(10)[skewed]):
        with pytest.warns(CollapseWarning, match="1,000 database items"):
            assert mb.evaluate(collapsed, labels, collapsed, labels).collapsed


@given(st.integers(1, 1024), st.integers(0, 300))
def test_packing_round_trips(width, n):
    codes = np.random.default_rng(n).random((n, width)) < 0.5
    np.testing.assert_equal(pack(codes * 2 - 1), np.packbits(codes, axis=1))
    np.testing.assert_equal(unpack(pack(codes), width), codes)


def test_head_and_tail_average_classes_not_queries():
    ap = np.array([1, 0.8, 0.6, 0.2, np.nan, 0.1, 0.5])
    labels, counts = np.array([1, 1, 2, 0, 0, 3, 4]), [5, 90, 70, 20, 30, 1]
    for form in (labels, np.eye(6, dtype=bool)[labels]):
        scores = class_scores(ap, form, counts)
        np.testing.assert_allclose(scores.ap, [0.2, 0.9, 0.6, 0.1, 0.5, np.nan])
        assert (scores.head, scores.tail) == pytest.approx((0.75, 0.2))


def test_neighbours_equal_a_full_sort_far_from_the_origin():
    rng = np.random.default_rng(0)
    queries, database = (rng.normal(1000, size=(n, 8)).astype(np.float32) for n in (20, 9000))
    distances = ((queries[:, None] - database) ** 2).sum(axis=2)
    for m in (1, 30, 5000, 9000):
        found = np.take_along_axis(distances, euclidean_neighbours(queries, database, m), axis=1)
        np.testing.assert_allclose(found, np.sort(distances)[:, :m], atol=1e-4)


@given(st.integers(0, 10**6), st.integers(1, 3), st.integers(1, 7))
def test_ndcg_equals_the_enumeration_of_tie_orders(seed, width, n):
    rng = np.random.default_rng(seed)
    queries, database, labels = (
        rng.random((4, width)) < 0.5,
        rng.random((n, width)) < 0.5,
        rng.integers(2, size=n),
    )
    asked = np.array([labels[0], labels[0], labels[-1], 7])
    for k in range(1, n + 2):
        discounts, expected = 1 / np.log2(np.arange(2, min(k, n) + 2)), []
        for query, label in zip(queries[:3], asked, strict=False):
            distances, relevant = (query != database).sum(axis=1), labels == label
            ties = [itertools.permutations(relevant[distances == d]) for d in np.unique(distances)]
            top = np.array([sum(order, ()) for order in itertools.product(*ties)])[:, :k]
            expected.append((top @ discounts).mean() / discounts[: relevant.sum()].sum())
        scores = mb.evaluate(queries, asked, database, labels, k, metrics=["ndcg"])
        assert scores.metrics == pytest.approx({"ndcg": np.mean(expected)}, abs=1e-12)
