"""Exact nearest codes by Hamming distance, with faiss set up for speed."""

from typing import Any

import faiss
import numpy as np

# faiss has unrolled kernels for these code sizes in bytes. Zero padding up to one changes no distance.
_FAST_WIDTHS = (4, 8, 16, 20, 32, 64)
# For more neighbours than this, counting sort beats the heap.
_HEAP_LIMIT = 1000
# Counting sort reserves (bits + 1) × k row numbers for each query of a batch.
_COUNTING_BYTES = 2**30


class HammingIndex:
    """Packed codes (n, bytes) in a flat faiss binary index."""

    def __init__(self, packed: np.ndarray) -> None:
        width = packed.shape[1]
        self._width = next((fast for fast in _FAST_WIDTHS if fast >= width), width)
        self._faiss: Any = faiss.IndexBinaryFlat(8 * self._width)  # its stubs lack the options
        self._faiss.add(self._padded(packed))

    def search(self, packed: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
        """Distances and rows, each of shape (queries, min(k, n)). Ties come in ascending row order."""
        k = min(int(k), self._faiss.ntotal)
        if not k:
            return np.empty((len(packed), 0), np.int32), np.empty((len(packed), 0), np.int64)
        counted = _COUNTING_BYTES // (8 * (8 * self._width + 1) * k) if k > _HEAP_LIMIT else 0
        self._faiss.use_heap = not counted
        self._faiss.query_batch_size = min(counted, 32) or 32
        return self._faiss.search(self._padded(packed), k)

    def _padded(self, packed: np.ndarray) -> np.ndarray:
        if packed.shape[1] == self._width:
            return packed
        padded = np.zeros((len(packed), self._width), np.uint8)
        padded[:, : packed.shape[1]] = packed
        return padded
