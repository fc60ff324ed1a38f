"""Exact nearest codes by Hamming distance, with faiss set up for speed."""

import sys
from typing import Any

import numpy as np

# faiss has unrolled kernels for these code sizes in bytes. Zero padding up to one changes no distance.
_FAST_WIDTHS = (4, 8, 16, 20, 32, 64)
# For more neighbours than this, counting sort beats the heap.
_HEAP_LIMIT = 1000
# Counting sort reserves (bits + 1) × k row numbers for each query of a batch.
_COUNTING_BYTES = 2**30


def hamming_index(packed: np.ndarray) -> HammingIndex | PlainScan:
    """On macOS, faiss and torch each bring an OpenMP library, and a process that starts both may abort."""
    return PlainScan(packed) if sys.platform == "darwin" else HammingIndex(packed)


class PlainScan:
    """`HammingIndex` in NumPy."""

    def __init__(self, packed: np.ndarray) -> None:
        self._packed = packed

    def search(self, packed: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
        shape = len(packed), min(int(k), len(self._packed))
        distances, rows = np.empty(shape, np.int32), np.empty(shape, np.int64)
        for query, code in enumerate(packed):
            found = np.einsum("ij->i", np.bitwise_count(self._packed ^ code), dtype=np.uint16)
            rows[query] = np.argsort(found, kind="stable")[: shape[1]]
            distances[query] = found[rows[query]]
        return distances, rows


class HammingIndex:
    """Packed codes (n, bytes) in a flat faiss binary index."""

    def __init__(self, packed: np.ndarray) -> None:
        import faiss

        width = packed.shape[1]
        self.width = next((fast for fast in _FAST_WIDTHS if fast >= width), width)
        self.faiss: Any = faiss.IndexBinaryFlat(8 * self.width)  # its stubs lack the options
        self.faiss.add(self._padded(packed))

    def search(self, packed: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
        """Distances and rows, each of shape (queries, min(k, n)). Ties come in ascending row order."""
        k = min(int(k), self.faiss.ntotal)
        if not k:
            return np.empty((len(packed), 0), np.int32), np.empty((len(packed), 0), np.int64)
        counted = _COUNTING_BYTES // (8 * (8 * self.width + 1) * k) if k > _HEAP_LIMIT else 0
        self.faiss.use_heap = not counted
        self.faiss.query_batch_size = min(counted, 32) or 32
        return self.faiss.search(self._padded(packed), k)

    def _padded(self, packed: np.ndarray) -> np.ndarray:
        if packed.shape[1] == self.width:
            return packed
        padded = np.zeros((len(packed), self.width), np.uint8)
        padded[:, : packed.shape[1]] = packed
        return padded
