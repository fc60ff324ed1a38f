"""What tells one model's features from another's of the same width: the axes along which they vary most."""

import numpy as np

AXES = 16
SAMPLED_ROWS = 1024


def signature_of(x: np.ndarray) -> tuple[np.ndarray, float]:
    """Orthonormal axes (d, up to 16), and the `share_along` them of rows that played no part in that."""
    rng = np.random.default_rng(0)
    first, second = np.array_split(x[rng.choice(len(x), min(len(x), SAMPLED_ROWS), replace=False)], 2)
    first = first / (np.abs(first).max() or 1)
    axes = rng.standard_normal((x.shape[1], AXES), np.float32)
    for _ in range(2):
        axes = np.linalg.qr(first.T @ (first @ axes))[0]
    return axes.astype(np.float16), share_along(axes, second)


def share_along(axes: np.ndarray, x: np.ndarray) -> float:
    """The mean share of a row's squared length that lies along the axes. Unrelated features have axes / d."""
    rows = np.asarray(x[:: len(x) // SAMPLED_ROWS + 1], np.float64)
    return float(np.mean(np.square(rows @ axes).sum(axis=1) / np.square(rows).sum(axis=1).clip(1e-300)))
