"""Rankings by an inner product: floats, quantizers, and real-valued queries against binary codes."""

from collections.abc import Callable, Iterator, Mapping
from typing import TypeVar

import numpy as np
from threadpoolctl import threadpool_limits

from metahash_bench.metrics.blocks import Ranker
from metahash_bench.metrics.distances import Vectors
from metahash_bench.metrics.distinct import first_equal
from metahash_bench.metrics.keys import LAST, mark_shared, share_in_top, to_keys, to_ties
from metahash_bench.metrics.products import Products
from metahash_bench.metrics.reranking import Reranking
from metahash_bench.metrics.retrieval import Retrieval

T = TypeVar("T")

_VALUES_PER_BLOCK = 2**22


class Values(Ranker):
    """Items with equal codes share one product, so they tie whatever the rounding.

    Ranking a query fills in `recall`, if `watched` has rows for it: the share of them among equally many
    nearest items. It also fills in the `keep` rows of `nearest`.
    """

    pairs_per_thread = 500_000

    def __init__(
        self,
        task: Retrieval,
        vectors: Vectors,
        reranking: Reranking | None = None,
        watched: Mapping[int, np.ndarray] | None = None,
        keep: int = 0,
    ) -> None:
        super().__init__(task)
        first, size = first_equal(task.database.codes), len(task.database)
        is_repeat = first != np.arange(size)
        self.order = np.argsort(is_repeat, kind="stable")  # the database row in each slot
        self.slots = np.argsort(self.order)
        self.distinct = size - np.count_nonzero(is_repeat)
        self.sources = self.slots[first[is_repeat]]
        self.classes = task.database.classes[self.order].astype(np.int32)
        self.labels = np.ascontiguousarray(task.database.labels[self.order].T)
        self.queries = np.ascontiguousarray(vectors.queries, np.float32)
        self.products = Products(vectors.items(self.order[: self.distinct]))
        self.queries_per_block = int(np.clip(_VALUES_PER_BLOCK // size // 64 * 64, 64, 256))
        self.reranking, self.watched = reranking, watched or {}
        self.recall, self.nearest = (
            np.full(len(self.rows), np.nan),
            np.empty((len(self.rows), keep), np.int64),
        )

    def map(self, use: Callable[[slice, np.ndarray, np.ndarray], T], threads: int | None) -> Iterator[T]:
        with threadpool_limits(1, "blas"):
            yield from super().map(use, threads)

    def places(self, query: int) -> np.ndarray:
        return next(self._keys(slice(query, query + 1)))[self.slots] >> 1

    def ties(self, block: slice) -> tuple[np.ndarray, np.ndarray]:
        hits, scratch, found = (
            np.empty(len(self.order) + 1, np.int64),
            np.empty((2, len(self.order) + 1), np.int32),
            [],
        )
        for query, keys in enumerate(self._keys(block), block.start):
            if keep := self.nearest.shape[1]:
                near = np.flatnonzero(keys <= np.partition(keys, keep - 1)[keep - 1])
                self.nearest[query] = self.order[near[np.argsort(keys[near], kind="stable")[:keep]]]
            wanted = keys[self.slots[self.watched[query]]] if query in self.watched else None
            keys.sort()
            if wanted is not None:
                self.recall[query] = share_in_top(keys, wanted)
            found.append(scratch[:, : to_ties(keys, hits, scratch)].copy())
        ties = np.zeros((2, len(found), max(own.shape[1] for own in found)), np.int32)
        for row, own in enumerate(found):
            ties[:, row, : own.shape[1]] = own
        return ties[0], ties[1]

    def _keys(self, block: slice) -> Iterator[np.ndarray]:
        """Each query's keys by slot, in one array that is used again."""
        task, keys = self.task, np.empty(len(self.order), np.int32)
        values = keys.view(np.float32)
        for query, own in enumerate(self.products.of(self.queries[block]), block.start):
            values[: self.distinct], values[self.distinct :] = own, own.take(self.sources)
            to_keys(keys, self.classes, task.queries.classes[query])
            if len(self.labels):
                mark_shared(keys, self.labels, task.queries.labels[query])
            if task.neighbours is not None:
                keys[self.slots[task.neighbours[query]]] |= 1
            if task.copies:
                keys[self.slots[task.copies.rows(query)]] = LAST
            if self.reranking:
                self.reranking.apply(query, keys, self.order)
            yield keys
