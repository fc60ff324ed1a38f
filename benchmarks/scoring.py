"""mAP over the whole database, beside the ways in which hashing code usually computes it.

We are timed from boolean codes and labels, checks and packing included. Each peer gets its input ready
in the form that suits it, and may use every core. A peer's cost is per query, so it scores the first
`SAMPLE` queries and its time is scaled up.
"""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import faiss
import numpy as np
import torch
from threadpoolctl import ThreadpoolController
from torchmetrics.functional.retrieval import retrieval_average_precision

import metahash_bench as mb
from benchmarks.timing import Row, race
from metahash_bench.metrics.scores import map_bounds

QUERIES, DATABASE, SAMPLE, BATCH = 10_000, 50_000, 240, 20
CONTROLLER = ThreadpoolController()


def rows() -> Iterator[Row]:
    yield _row(64, None, must=50)
    yield _row(64, 21, must=20)
    yield _row(64, 81, must=20)
    yield _row(128, None, must=20)
    yield _row(256, None, must=20)
    yield _asymmetric()


def make_task(bits: int, labels: int | None) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Noisy class centres: 10 classes, or about three of `labels` labels per item."""
    rng = np.random.default_rng(0)
    n = QUERIES + DATABASE
    y = rng.integers(labels or 10, size=n)
    codes = (rng.random((labels or 10, bits)) < 0.5)[y] ^ (rng.random((n, bits), np.float32) < 0.25)
    if labels:
        y = np.eye(labels, dtype=bool)[y] | (rng.random((n, labels)) < 2 / labels)
    return codes[:QUERIES], y[:QUERIES], codes[QUERIES:], y[QUERIES:]


def _row(bits: int, labels: int | None, must: float) -> Row:
    task = queries, query_labels, database, db_labels = make_task(bits, labels)
    sample = (queries[:SAMPLE], query_labels[:SAMPLE], database, db_labels)
    peers = _peers(*sample)
    scores, (worst, best) = mb.evaluate(*task), map_bounds(*sample)
    assert scores.distinct_codes > 0.99 * DATABASE
    for name, peer in peers.items():
        ap = peer()
        # The database is in random order, so a peer's order within ties is one draw from those we average.
        assert worst <= ap.mean() <= best, name
        assert np.abs(ap - scores.ap[:SAMPLE]).max() < 0.01, name
        assert abs(ap.mean() - scores.ap[:SAMPLE].mean()) < 5e-4, name
    work = f"mAP@all, {QUERIES:,} × {DATABASE:,}, {bits} bits" + (f", {labels} labels" if labels else "")
    return _scaled(race(work, lambda: mb.evaluate(*task), peers, must=must, rounds=5))


def _asymmetric() -> Row:
    signs, query_labels, database, db_labels = make_task(64, None)
    queries = (signs * 2 - 1 + np.random.default_rng(1).normal(size=signs.shape)).astype(np.float32)
    against = 1 - 2 * database.astype(np.float32)

    def peer(argsort: Callable[[np.ndarray], np.ndarray]) -> Callable[[], np.ndarray]:
        def score(batch: range) -> list[float]:
            orders = zip(batch, argsort(queries[batch] @ against.T), strict=True)
            return [_ap((db_labels == query_labels[q]).take(order)) for q, order in orders]

        return lambda: _on_all_cores(score)

    def ours() -> np.ndarray:
        return mb.evaluate(queries, query_labels, database, db_labels, ranking="asymmetric").ap

    peers = {
        "NumPy dot and argsort, threaded": peer(lambda values: values.argsort(axis=1)),
        "torch.argsort": peer(lambda values: torch.from_numpy(values).argsort(dim=1).numpy()),
    }
    expected = ours()[:SAMPLE]
    for name, call in peers.items():
        assert np.abs(call() - expected).max() < 1e-4, name
    return _scaled(
        race(f"Asymmetric mAP@all, {QUERIES:,} × {DATABASE:,}, 64 bits", ours, peers, must=3, rounds=5)
    )


def _scaled(row: Row) -> Row:
    note = f"peer scaled up from {SAMPLE} queries; on those, {row.note}"
    return replace(row, peer_seconds=row.peer_seconds * QUERIES / SAMPLE, note=note)


def _on_all_cores(score: Callable[[range], list[float]]) -> np.ndarray:
    with CONTROLLER.limit(limits=1, user_api="blas"), ThreadPoolExecutor(os.cpu_count()) as pool:
        return np.concatenate(list(pool.map(score, (range(i, i + BATCH) for i in range(0, SAMPLE, BATCH)))))


def _ap(ranking: np.ndarray) -> float:
    ranks = np.flatnonzero(ranking) + 1
    return float(np.mean(np.arange(1, len(ranks) + 1) / ranks))


def _peers(
    queries: np.ndarray, query_labels: np.ndarray, database: np.ndarray, db_labels: np.ndarray
) -> dict[str, Callable[[], np.ndarray]]:
    bits = queries.shape[1]
    query_signs, db_signs = (codes.astype(np.float32) * 2 - 1 for codes in (queries, database))
    index = faiss.IndexBinaryFlat(bits)
    index.add(np.packbits(database, axis=1))
    index.use_heap = False
    packed = np.packbits(queries, axis=1)
    by_label = np.ascontiguousarray(db_labels.T)

    def relevant(q: int) -> np.ndarray:
        return by_label[query_labels[q]].any(axis=0) if db_labels.ndim == 2 else db_labels == query_labels[q]

    def with_numpy(batch: range) -> list[float]:
        distances = (bits - query_signs[batch] @ db_signs.T) / 2
        # A stable sort of small integers is a radix sort, much the fastest that NumPy has.
        small = distances.astype(np.min_scalar_type(bits))
        return [
            _ap(relevant(q).take(row.argsort(kind="stable"))) for q, row in zip(batch, small, strict=True)
        ]

    def with_faiss(batch: range) -> list[float]:
        faiss.omp_set_num_threads(1)  # for this thread of the pool only
        orders = index.search(packed[batch], len(database))[1]
        return [_ap(relevant(q).take(order)) for q, order in zip(batch, orders, strict=True)]

    def with_torchmetrics(batch: range) -> list[float]:
        similarity = torch.from_numpy(query_signs[batch] @ db_signs.T + bits + 1)  # it drops scores <= 0
        pairs = zip(similarity, (torch.from_numpy(relevant(q)) for q in batch), strict=True)
        return [float(retrieval_average_precision(*pair)) for pair in pairs]

    return {
        "NumPy dot and radix argsort, threaded": lambda: _on_all_cores(with_numpy),
        "faiss full ranking": lambda: _on_all_cores(with_faiss),
        "torchmetrics": lambda: _on_all_cores(with_torchmetrics),
    }
