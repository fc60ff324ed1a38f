"""Labelled images or feature vectors, with whatever split their source gives."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from metahash_bench.data.fingerprints import row_fingerprints
from metahash_bench.data.images import Images
from metahash_bench.digest import digest
from metahash_bench.errors import InputError


@dataclass(eq=False)
class Dataset:
    """`labels` are int64 (n,) class numbers or bool (n, classes); the splits are row numbers.

    Without `test`, the protocol holds queries out. Without `train` and `database`, all other rows are both.
    """

    name: str
    labels: np.ndarray
    class_names: list[str]
    images: Images | None = None
    features: np.ndarray | None = None
    test: np.ndarray | None = None
    train: np.ndarray | None = None
    database: np.ndarray | None = None

    @cached_property
    def _keys(self) -> np.ndarray:
        if self.images is not None:
            return self.images.row_keys()
        if self.features is None:
            raise InputError(f"{self.name} has neither images nor features")
        return row_fingerprints(self.features)

    def row_keys(self) -> np.ndarray:
        """uint64 (n,), equal where two rows are copies of each other."""
        return self._keys

    @cached_property
    def digest(self) -> str:
        """Content, labels and given splits. Names and paths do not count."""
        return digest(self.row_keys(), self.labels, self.test, self.train, self.database)

    def check(self) -> None:
        """Refuse classes that leave nothing to learn or to retrieve."""
        if len(self.class_names) < 2:
            found = f"only one class, {self.class_names[0]!r}" if self.class_names else "no classes"
            raise InputError(f"{self.name} has {found}; at least two are needed")
        if self.labels.ndim == 1:
            pool = self.labels if self.test is None else np.delete(self.labels, self.test)
            if self.train is not None:
                pool = self.labels[self.train]
            counts = np.bincount(pool, minlength=len(self.class_names))
            if empty := [repr(self.class_names[number]) for number in np.flatnonzero(counts == 0)]:
                listed = ", ".join(empty[:5]) + (f" and {len(empty) - 5} more" if len(empty) > 5 else "")
                raise InputError(f"{self.name} has an empty class, with nothing to train on: {listed}")
