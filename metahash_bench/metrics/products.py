"""Inner products of queries with the items of a database."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from metahash_bench.metrics.compiling import compiled
from metahash_bench.metrics.distances import plus_minus
from metahash_bench.metrics.packing import pack_flags

_TOGETHER = 64  # queries, which share the passes over the codes
_BYTES = plus_minus(np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1) > 0)


class Products:
    """Boolean `items` stand for ±1. They stay packed, and a table for each byte replaces eight products."""

    def __init__(self, items: Any) -> None:
        self.is_packed = items.dtype == bool
        self.items = pack_flags(items, "codes") if self.is_packed else items

    def of(self, queries: np.ndarray) -> Iterator[np.ndarray]:
        """float32 (items,) for each query, valid until the next."""
        if not self.is_packed:
            yield from np.ascontiguousarray(queries @ self.items.T, np.float32)
            return
        products = np.empty((_TOGETHER, len(self.items)), np.float32)
        for start in range(0, len(queries), _TOGETHER):
            some, columns = (
                queries[start : start + _TOGETHER],
                np.zeros((8 * self.items.shape[1], _TOGETHER), np.float32),
            )
            columns[: some.shape[1], : len(some)] = some.T
            _sum_tables(_BYTES @ columns.reshape(-1, 8, _TOGETHER), self.items, products)
            yield from products[: len(some)]


@compiled()
def _sum_tables(tables: np.ndarray, packed: np.ndarray, products: np.ndarray) -> None:
    sums, width = np.empty((32, _TOGETHER), np.float32), np.uint64(tables.shape[2])
    for start in range(0, len(packed), len(sums)):
        count = min(len(sums), len(packed) - start)
        sums[:] = 0
        for item in range(count):
            own = sums[item]
            for byte in range(packed.shape[1]):
                row = tables[byte, packed[start + item, byte]]
                for query in range(width):
                    own[query] += row[query]
        for query in range(_TOGETHER):
            own = products[query, start:]
            for item in range(np.uint64(count)):
                own[item] = sums[item, query]
