"""Finding equal rows in linear time."""

import numpy as np

from metahash_bench.metrics.compiling import compiled

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


def first_equal(words: np.ndarray) -> np.ndarray:
    """For each row of a uint64 matrix, the number of the first row that equals it."""
    first = np.empty(len(words), np.int32)
    _fill(np.ascontiguousarray(words), np.full(2 << len(words).bit_length(), -1, np.int32), first)
    return first


@compiled()
def _fill(words: np.ndarray, table: np.ndarray, first: np.ndarray) -> None:
    for row in range(len(words)):
        key = np.uint64(0)
        for column in range(words.shape[1]):
            key ^= words[row, column]
            key = (key ^ (key >> np.uint64(32))) * _GOLDEN
        slot = np.int64(((key ^ (key >> np.uint64(32))) * _GOLDEN) >> np.uint64(32))
        while True:
            slot = (slot + 1) & (len(table) - 1)
            if table[slot] < 0:
                table[slot] = row
            other, equal = table[slot], True
            for column in range(words.shape[1]):
                equal &= words[row, column] == words[other, column]
            if equal:
                first[row] = other
                break
