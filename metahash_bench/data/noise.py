"""Label noise."""

import numpy as np


def corrupt(
    labels: np.ndarray, clean: np.ndarray, kind: str, rate: float, rng: np.random.Generator
) -> np.ndarray:
    """A copy of `labels` in which the share `rate` of the rows outside `clean` has a wrong class.

    `uniform` draws any other class. `flip` takes the next one, and the last class goes to the first.
    """
    classes, position = np.unique(labels, return_inverse=True)
    candidates = rng.permutation(np.delete(np.arange(len(labels)), clean))
    steps = rng.integers(1, len(classes) if kind == "uniform" else 2, len(candidates))
    count = round(rate * len(candidates))
    position[candidates[:count]] += steps[:count]
    return classes[position % len(classes)]
