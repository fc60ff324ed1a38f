"""ITQ's search for the rotation that loses least to quantization."""

import numpy as np

from metahash_bench.methods.common.rows import blocks

ITERATIONS = 50
BATCH_ROWS = 4096
FULL_ITERATIONS = 2


def random_rotation(width: int, rng: np.random.Generator) -> np.ndarray:
    return np.linalg.qr(rng.standard_normal((width, width)))[0].astype(np.float32)


def fit_rotation(v: np.ndarray, iterations: int, rng: np.random.Generator) -> np.ndarray:
    """An orthogonal R that makes ‖sign(VR) − VR‖ small, for centred rows V.

    Batches in turn get as far as whole passes would, at a fraction of the cost. The last steps see every row.
    """
    rotation = random_rotation(v.shape[1], rng)
    batches = np.array_split(v.take(rng.permutation(len(v)), axis=0), max(len(v) // BATCH_ROWS, 1))
    for remaining in range(iterations, 0, -1):
        rows = v if remaining <= FULL_ITERATIONS else batches[remaining % len(batches)]
        rotation = _improve(rows, rotation)
    return rotation


def _improve(v: np.ndarray, rotation: np.ndarray) -> np.ndarray:
    """Take the best codes for the rotation, then the best rotation for those codes."""
    correlation = np.zeros(rotation.shape)
    for rows in blocks(len(v)):
        codes = v[rows] @ rotation
        correlation += v[rows].T @ np.copysign(1, codes, out=codes)
    left, _, right = np.linalg.svd(correlation)
    return (left @ right).astype(np.float32)
