"""Which training rows each step gets."""

import numpy as np

META_PER_CLASS = 10


def equal_sample(y: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """(classes, count) rows at random; a class that is too small repeats its rows. No class may be empty."""
    rows, classes = np.nonzero(y) if y.ndim == 2 else (np.arange(len(y)), y)
    sizes, order = np.bincount(classes)[:, None], np.lexsort((rng.random(len(rows)), classes))
    return rows[order[sizes.cumsum(axis=0) - sizes + np.arange(count) % sizes]]


def draw_meta_set(y: np.ndarray, seed: int) -> np.ndarray:
    return equal_sample(y, META_PER_CLASS, np.random.default_rng(seed)).ravel()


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
