"""Raw pixels as features."""

from collections.abc import Callable

import numpy as np

from metahash_bench.spec import Extractor


def load(extractor: Extractor, size: int, device: str) -> tuple[Callable[[np.ndarray], np.ndarray], int]:
    def flatten(pixels: np.ndarray) -> np.ndarray:
        values = pixels.astype(np.float32)
        return (values.sum(axis=3) / 3 if extractor.grey else values).reshape(len(pixels), -1) / 255

    return flatten, max(2**20 // size**2, 1)
