"""Making a training set harder: a long tail, and wrong labels."""

import numpy as np

from metahash_bench.errors import InputError
from metahash_bench.limits import check_choice

# A product that is whole on paper, such as 490 * (1 / 49), can land just below it in floating point.
_ROUNDING = 1e-9


def thinned_counts(sizes: np.ndarray, profile: str, ratio: float) -> np.ndarray:
    """Rows to keep of classes with these sizes. The profile follows size rank, then class order."""
    if len(sizes) < 2:
        raise InputError(f"imbalance {ratio:g} needs at least two classes; use imbalance=1")
    if ratio > sizes.max():
        raise InputError(
            f"imbalance {ratio:g} would leave the rarest class no image; the largest ratio that this data "
            f"reaches is {sizes.max()}, the size of its largest class without extra meta rows"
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


def corrupt(
    labels: np.ndarray, clean: np.ndarray, kind: str, rate: float, rng: np.random.Generator
) -> np.ndarray:
    """A copy of `labels` in which the share `rate` of the rows outside `clean` has a wrong class.

    `uniform` draws any other class. Any other kind takes the next one, and the last class goes to the first.
    """
    classes, position = np.unique(labels, return_inverse=True)
    candidates = rng.permutation(np.delete(np.arange(len(labels)), clean))
    steps = rng.integers(1, len(classes) if kind == "uniform" else 2, len(candidates))
    if not (count := round(rate * len(candidates))):
        raise InputError(
            f"noise {rate:g} changes none of the {len(candidates)} labels outside the meta set; "
            "raise it, or lower protocol.meta_per_class"
        )
    position[candidates[:count]] += steps[:count]
    return classes[position % len(classes)]


def human_labels(given: np.ndarray | None, labels: np.ndarray, rate: float) -> np.ndarray:
    """Among the sets of labels that people gave, the first whose share of wrong ones is `rate`."""
    if given is None:
        raise InputError("protocol.noise_kind=human needs dataset=cifar10 and dataset.human_labels")
    rates = [round(float((own != labels)[own >= 0].mean()), 2) for own in given]
    check_choice("rate of human noise", rate, [0, *dict.fromkeys(rates)])
    return given[rates.index(rate)]
