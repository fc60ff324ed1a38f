"""Which training rows each step gets."""

import numpy as np

from metahash_bench.hasher import TrainingSet

META_PER_CLASS = 10


def draw_meta_set(data: TrainingSet, seed: int) -> np.ndarray:
    """Equally many rows of each class; a class that is too small repeats its rows."""
    rng = np.random.default_rng(seed)
    members = (data.y[:, c] if data.multilabel else data.y == c for c in range(len(data.counts)))
    return np.concatenate([np.resize(rng.permutation(np.flatnonzero(m)), META_PER_CLASS) for m in members])


def outside_meta_set(y: np.ndarray, meta_rows: np.ndarray) -> np.ndarray:
    """A mask of the other rows. A class that would have none left keeps its meta rows."""
    kept = np.isin(np.arange(len(y)), meta_rows, invert=True)
    return kept | (
        y[:, ~y[kept].any(axis=0)].any(axis=1) if y.ndim == 2 else np.isin(y, y[kept], invert=True)
    )


class RowStream:
    """An endless sequence of rows, reshuffled each epoch. Any stretch can be had again after a restart.

    With `shares`, an epoch holds each row in proportion to its share instead of once.
    """

    def __init__(self, rows: np.ndarray, seed: tuple[int, int], shares: np.ndarray | None = None) -> None:
        self.rows, self.seed = rows, seed
        self.shares = None if shares is None else shares / shares.sum()

    def take(self, start: int, count: int) -> np.ndarray:
        n = len(self.rows)
        epochs = [self._epoch(epoch) for epoch in range(start // n, (start + count - 1) // n + 1)]
        return np.concatenate(epochs)[start % n :][:count]

    def _epoch(self, epoch: int) -> np.ndarray:
        rng = np.random.default_rng([*self.seed, epoch])
        if self.shares is None:
            return rng.permutation(self.rows)
        return rng.choice(self.rows, len(self.rows), p=self.shares)
