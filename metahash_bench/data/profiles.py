"""How many rows each class keeps at a given imbalance ratio."""

import numpy as np

from metahash_bench.errors import InputError

# A product that is whole on paper, such as 490 * (1 / 49), can land just below it in floating point.
_ROUNDING = 1e-9


def thinned_counts(sizes: np.ndarray, profile: str, ratio: float) -> np.ndarray:
    """Rows to keep of classes with these sizes. The profile follows size rank, then class order."""
    if len(sizes) < 2:
        raise InputError(f"imbalance {ratio:g} needs at least two classes; use imbalance=1")
    if ratio > sizes.max():
        raise InputError(
            f"imbalance {ratio:g} would leave the rarest class no image; the largest ratio that this data "
            f"reaches is {sizes.max()}, the size of its largest class without the meta set"
        )
    # Data that is more skewed than the ratio reaches it by thinning the head instead of the tail.
    head = min(sizes.max(), sizes.min() * ratio)
    rank = np.argsort(np.argsort(-sizes, kind="stable"))
    counts = np.floor(head * float(ratio) ** -_depth(profile, rank) + _ROUNDING)
    return np.minimum(counts.astype(np.int64), sizes)


def _depth(profile: str, rank: np.ndarray) -> np.ndarray:
    """How far down the tail each class lies on a log scale: 0 for the largest, 1 for the smallest."""
    classes = len(rank)
    if profile == "zipf":
        return np.log(rank + 1) / np.log(classes)
    if profile == "step":
        return (rank >= classes / 2).astype(float)
    return rank / (classes - 1)
