"""What the rankings by Hamming distance and by value share: ties, a block of queries at a time."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np
from numba import config

from metahash_bench.metrics.retrieval import Retrieval

T = TypeVar("T")


class Ranker:
    """Only the queries in `rows` are ranked. `inverse` leads to each from `repeats` equal ones."""

    # Fixed for a task, so that sums are taken in the same order with any number of threads.
    queries_per_block: int
    pairs_per_thread: int
    radii = 0  # how many of the first ties are the Hamming distances from 0 on

    def __init__(self, task: Retrieval) -> None:
        self.task = task
        self.rows = self.inverse = np.arange(len(task.queries))
        self.repeats = np.ones(len(task.queries), np.int64)

    def ties(self, block: slice) -> tuple[np.ndarray, np.ndarray]:
        """The items in each tie from near to far, and the relevant ones: int32 (queries, ties)."""
        raise NotImplementedError

    def places(self, query: int) -> np.ndarray:
        """For each database row a number that is lower the nearer it is."""
        raise NotImplementedError

    def map(self, use: Callable[[slice, np.ndarray, np.ndarray], T], threads: int | None) -> Iterator[T]:
        """Call use(block, found, relevant) in threads, for each block of `rows`, in order."""
        step = self.queries_per_block
        blocks = [slice(start, start + step) for start in range(0, len(self.rows), step)]
        worthwhile = len(self.rows) * len(self.task.database) // self.pairs_per_thread
        workers = min(threads or config.NUMBA_NUM_THREADS, len(blocks), worthwhile)  # type: ignore[attr-defined]

        def work(block: slice) -> T:
            return use(block, *self.ties(block))

        if workers < 2:
            yield from map(work, blocks)
        else:
            with ThreadPoolExecutor(workers) as pool:
                yield from pool.map(work, blocks)
