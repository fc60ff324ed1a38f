"""What a registered metric is computed from."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np


@dataclass(frozen=True)
class Ranking:
    """Some queries' rankings of the database, as ties from near to far. Arrays are (queries, ties).

    Every query has a relevant item somewhere. A tie may be empty. Where the ranking is not by Hamming
    distance, irrelevant items that follow one another are one tie.
    """

    found: np.ndarray  # the items in each tie
    relevant: np.ndarray  # the relevant ones among them
    k: int  # the cutoff, which is at most the database's size

    @cached_property
    def ahead(self) -> np.ndarray:
        """How many of the top k places come before each tie."""
        return np.minimum(self.found.cumsum(axis=1) - self.found, self.k)

    @property
    def inside(self) -> np.ndarray:
        """How many of the top k places each tie takes."""
        return np.minimum(self.found, self.k - self.ahead)

    @property
    def chance(self) -> np.ndarray:
        """The chance that any one place of each tie holds a relevant item."""
        return self.relevant / np.maximum(self.found, 1)
