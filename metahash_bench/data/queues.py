"""Drawing rows class by class."""

from enum import IntEnum

import numpy as np


class Stream(IntEnum):
    """Each decision has its own random stream, so that changing one setting leaves the others alone."""

    QUERIES, ORDER, NOISE, RESERVE, UNSEEN = range(5)

    def rng(self, seed: int) -> np.random.Generator:
        return np.random.default_rng([seed, self.value])


class Queues:
    """Rows shuffled into one queue per class. A multi-label row joins the queue of its rarest label.

    Rows that are among `ahead` stand at the front.
    """

    def __init__(
        self, labels: np.ndarray, rows: np.ndarray, rng: np.random.Generator, ahead: np.ndarray | None = None
    ) -> None:
        shuffled = rng.permutation(rows)
        if ahead is not None:
            shuffled = shuffled[np.argsort(np.isin(shuffled, ahead, invert=True), kind="stable")]
        group = labels[shuffled] + 1 if labels.ndim == 1 else _rarest_label(labels[shuffled])
        sizes = np.bincount(group)
        self.sizes = sizes[sizes > 0]
        self.classes = np.flatnonzero(sizes) - 1  # of each queue, where rows have one label
        self._rows = shuffled[np.argsort(group.astype(np.min_scalar_type(len(sizes))), kind="stable")]
        self._place = np.arange(len(rows)) - np.repeat(np.cumsum(self.sizes) - self.sizes, self.sizes)

    def count(self, rows: np.ndarray) -> np.ndarray:
        """How many of these rows each queue holds."""
        return np.add.reduceat(np.isin(self._rows, rows), np.cumsum(self.sizes) - self.sizes, dtype=np.int64)

    def split(self, counts: np.ndarray) -> list[np.ndarray]:
        """The first rows of each queue."""
        return np.split(self._rows[self._place < np.repeat(counts, self.sizes)], np.cumsum(counts)[:-1])

    def first(self, counts: np.ndarray) -> np.ndarray:
        return np.sort(np.concatenate(self.split(counts)))

    def last(self, counts: np.ndarray) -> np.ndarray:
        return np.sort(self._rows[self._place >= np.repeat(self.sizes - counts, self.sizes)])


def evenly(total: int, available: np.ndarray) -> np.ndarray:
    """An equal part of `total` for each class, or what the class has."""
    return np.minimum(max(total // len(available), 1), available)


def without(rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    return rows[np.isin(rows, others, invert=True, kind="table")]


def _rarest_label(labels: np.ndarray) -> np.ndarray:
    """Each row's least frequent label. Rows without any form a class of their own."""
    order = np.argsort(labels.sum(axis=0), kind="stable")
    return np.where(labels.any(axis=1), labels[:, order].argmax(axis=1), len(order))
