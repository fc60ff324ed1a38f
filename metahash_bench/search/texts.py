"""Many texts as one block of NUL-terminated bytes, so that opening an index makes no object for each item."""

import os
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np


class Texts(NamedTuple):
    block: np.ndarray
    ends: np.ndarray

    @classmethod
    def of(cls, texts: Sequence[str]) -> Self:
        block = np.frombuffer(os.fsencode("\0".join([*texts, ""])), np.uint8)
        return cls(block, np.flatnonzero(block == 0))

    def at(self, row: int) -> str:
        return os.fsdecode(self.block[self.ends[row - 1] + 1 if row else 0 : self.ends[row]].tobytes())

    def all(self) -> list[str]:
        return os.fsdecode(self.block.tobytes()).split("\0")[:-1]
