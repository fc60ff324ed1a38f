"""Nearest codes of the references that faiss ranks in its own way."""

from typing import Any

import numpy as np

_REVERSED = np.packbits(np.unpackbits(np.arange(256, dtype=np.uint8)), bitorder="little")


class QuantizedIndex:
    def __init__(self, hasher: Any, packed: np.ndarray) -> None:
        self.hasher, self.faiss = hasher, hasher.index()
        self.faiss.add_sa_codes(_REVERSED[packed])  # faiss counts a byte's bits from the lowest

    def search(self, features: np.ndarray, k: int) -> np.ndarray:
        """The rows, of shape (queries, min(k, n))."""
        return self.faiss.search(self.hasher.coordinates_of(features), min(k, self.faiss.ntotal))[1]
