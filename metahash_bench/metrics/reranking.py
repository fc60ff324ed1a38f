"""Two-stage search: the nearest candidates of a first ranking are ordered again by their features."""

from dataclasses import dataclass

import numpy as np

from metahash_bench.metrics.keys import LAST, to_keys, to_values

_HALF = np.int32(2**30)
_ODD = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class Reranking:
    """The other items follow in their first order.

    Where a tie holds more items than there is room for, lots drawn from the contents of query and item
    decide, so that neither the order of the database nor its labels do.
    """

    candidates: int
    queries: np.ndarray  # these two are the features, as `Vectors`
    items: np.ndarray
    query_contents: np.ndarray  # uint64 fingerprints
    item_contents: np.ndarray
    weight: float = 0.0  # of the first ranking's value, beside that of the features

    def apply(self, query: int, keys: np.ndarray, rows: np.ndarray) -> None:
        """In place, on the keys of the database `rows`. Candidates get the lower half of all keys."""
        count = min(self.candidates, len(keys))
        edge = min(np.partition(keys, count - 1)[count - 1] | np.int32(1), LAST - np.int32(1))
        near = np.flatnonzero(keys <= edge)
        is_tied = keys[near] >= edge - 1
        if (room := count - np.count_nonzero(~is_tied)) < np.count_nonzero(is_tied):
            lots = (self.item_contents[rows[near[is_tied]]] ^ self.query_contents[query]) * _ODD
            near = np.delete(near, np.flatnonzero(is_tied)[lots > np.partition(lots, room - 1)[room - 1]])
        second = np.einsum("ij,j->i", self.items[rows[near]], self.queries[query])
        second = (second + np.float32(self.weight) * to_values(keys[near])).view(np.int32)
        to_keys(second, keys[near] & 1, 1)
        keys[:] = _halved(keys) + _HALF
        keys[near] = _halved(second) - _HALF


def spread(unit: np.ndarray) -> float:
    """The mean cosine distance between rows of length 1. Features that share an offset have less."""
    return float(1 - np.square(unit.mean(axis=0, dtype=np.float64)).sum())


def _halved(keys: np.ndarray) -> np.ndarray:
    return (keys >> 2 << 1) | (keys & 1)
