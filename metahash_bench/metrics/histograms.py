"""How many items, and how many relevant ones, lie at each Hamming distance from each query."""

import numpy as np

from metahash_bench.metrics import kernel
from metahash_bench.metrics.blocks import Ranker
from metahash_bench.metrics.distinct import first_equal
from metahash_bench.metrics.kernel import LANES, MIN_DIGITS, PRESENT, TILE
from metahash_bench.metrics.retrieval import Retrieval


class Histograms(Ranker):
    """Queries with equal code and labels count as one."""

    queries_per_block, pairs_per_thread = 256, 5_000_000

    def __init__(self, task: Retrieval) -> None:
        super().__init__(task)
        self.radii = task.bits + 1
        queries, database = task.queries, task.database
        first = np.arange(len(queries))
        if task.neighbours is None:
            own = [task.copies.start.view(np.uint64)] if task.copies else []
            first = first_equal(
                np.column_stack([queries.codes, queries.classes.view(np.uint64), queries.labels, *own])
            )
        repeats = np.bincount(first, minlength=len(queries))
        rows = np.flatnonzero(repeats)
        # The kernel is quickest on a block of similar queries.
        self.rows = rows[
            np.lexsort((queries.codes[rows, 0].astype(np.uint16), _narrow(queries.classes[rows] + 1)))
        ]
        self.repeats = repeats[self.rows]
        places = np.empty(len(queries), np.int64)
        places[self.rows] = np.arange(len(rows))
        self.inverse = places[first]
        self.queries = queries.take(self.rows)

        unset = task.bits - _weights(database.codes)
        slots, tiles, self.spans = _arrange(unset & 1, database.classes, self.queries.classes)
        levels = (unset >> 1 | 1 << PRESENT).astype(np.uint64)[:, None]
        width = 64 * database.codes.shape[1]
        codes = _planes(database.codes, slots, 2 * width + 1)
        np.invert(codes[:, :width], out=codes[:, width:-1])
        labels = _planes(database.labels, slots, 64 * database.labels.shape[1])
        self.database = kernel.Database(codes, _planes(levels, slots, PRESENT + 1), labels, tiles)

    def places(self, query: int) -> np.ndarray:
        return _weights(self.task.database.codes ^ self.task.queries.codes[query])

    def ties(self, block: slice) -> tuple[np.ndarray, np.ndarray]:
        codes, bits = self.queries.codes[block], self.task.bits
        found, relevant = np.zeros((2, len(codes), bits + 1), np.int32)
        order, counts = np.arange(len(codes)), np.empty(len(codes), np.int64)
        steps = np.full((len(codes), bits + 7), self.database.codes.shape[1] - 1, np.int16)
        kernel.plan_route(np.concatenate([np.zeros_like(codes[:1]), codes]), order, steps, counts)
        digits = max(MIN_DIGITS, (bits // 2).bit_length())
        kernel.fill_histograms(
            self.database,
            order,
            steps,
            counts,
            self.queries.labels[block],
            self.spans[block],
            digits,
            *_aligned(2, 2 * digits),
            np.empty((digits, 2), np.int64),
            found,
            relevant,
        )
        found += relevant
        if self.task.neighbours is not None:
            near = self.task.neighbours[self.rows[block]]
            distances = sum(
                np.bitwise_count(word[near] ^ own[:, None]).astype(np.int64)
                for word, own in zip(self.task.database.codes.T, codes.T, strict=True)
            )
            np.add.at(relevant, (np.arange(len(codes))[:, None], np.asarray(distances)), 1)
        return self._without_copies(self.rows[block], found, relevant)

    def _without_copies(self, queries: np.ndarray, *counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """They move to a last tie of their own, as irrelevant items, so that rankings stay equally long."""
        task, (found, relevant) = self.task, counts
        if task.copies is None:
            return found, relevant
        for q in np.flatnonzero(task.copies.count[queries]):
            rows = task.copies.rows(queries[q])
            distances = _weights(task.database.codes[rows] ^ task.queries.codes[queries[q]])
            np.subtract.at(found[q], distances, 1)
            np.subtract.at(relevant[q], distances[task.relevant(queries[q], rows)], 1)
        moved = task.copies.count[queries].astype(np.int32)
        return np.column_stack([found, moved]), np.column_stack([relevant, 0 * moved])


def _arrange(
    parity: np.ndarray, classes: np.ndarray, query_classes: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Order the items by parity, then class: the row in each slot, the tiles, and each query's two spans."""
    count = int(max(classes.max(), query_classes.max())) + 2
    # Class 0 of each parity stays empty, for the queries that have none (-1).
    keys = parity * count + classes + 1
    order = np.argsort(_narrow(keys), kind="stable")
    sizes = np.bincount(keys, minlength=2 * count).reshape(2, count)
    even, odd = totals = sizes.sum(axis=1)
    tiles = [
        (-(-min(TILE, total - start) // LANES), side)
        for side, total in enumerate(totals)
        for start in range(0, total, TILE)
    ]
    middle = even + -even % TILE
    slots = np.full(len(tiles) * TILE, -1)
    slots[:even], slots[middle : middle + odd] = order[:even], order[even:]
    stops = sizes.cumsum(axis=1) + np.array([[0], [middle]])
    spans = np.stack([(stops - sizes).T, stops.T], axis=2).take(query_classes + 1, axis=0)
    return slots, np.array(tiles, np.int64), spans


def _weights(words: np.ndarray) -> np.ndarray:
    return np.einsum("ij->i", np.bitwise_count(words), dtype=np.int64)


def _narrow(keys: np.ndarray) -> np.ndarray:
    """The smallest unsigned type: NumPy sorts up to 16 bits in linear time."""
    return keys.astype(np.min_scalar_type(keys.max()))


def _planes(words: np.ndarray, slots: np.ndarray, count: int) -> np.ndarray:
    planes = _aligned(len(slots) // TILE, count)
    kernel.transpose(words, slots, np.empty(64, np.uint64), planes)
    return planes


def _aligned(rows: int, columns: int) -> np.ndarray:
    """Empty planes that start on a cache line, so that no vector straddles two."""
    size = rows * columns * TILE // 64
    memory = np.zeros(size + 8, np.uint64)
    return memory[-memory.ctypes.data % 64 // 8 :][:size].reshape(rows, columns, TILE // 64)
