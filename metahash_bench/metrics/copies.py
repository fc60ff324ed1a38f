"""Database items that are the query itself, and so are no part of its ranking."""

from dataclasses import dataclass
from typing import Self

import numpy as np


@dataclass(frozen=True)
class Copies:
    """The copies of query q are the database rows order[start[q] : start[q] + count[q]]."""

    order: np.ndarray
    start: np.ndarray
    count: np.ndarray

    @classmethod
    def of(cls, query_keys: np.ndarray, db_keys: np.ndarray) -> Self | None:
        """From a key for each item, which copies share. None if there are no copies."""
        order = np.flatnonzero(np.isin(db_keys, query_keys))
        order = order[np.argsort(db_keys[order], kind="stable")]
        start, stop = (np.searchsorted(db_keys[order], query_keys, side) for side in ("left", "right"))
        return cls(order, np.where(stop > start, start, -1), stop - start) if len(order) else None

    def rows(self, query: int) -> np.ndarray:
        return self.order[self.start[query] :][: self.count[query]]
