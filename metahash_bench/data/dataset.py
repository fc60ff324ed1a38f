"""Labelled images or feature vectors, with whatever split their source gives."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from metahash_bench.data.images.collection import ArrayImages, Images
from metahash_bench.data.images.fingerprints import row_fingerprints
from metahash_bench.data.labels import encode_labels, texts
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

    @classmethod
    def of(
        cls, x: ArrayLike | Images, y: ArrayLike, class_names: ArrayLike | None = None, **parts: Any
    ) -> Self:
        """From features (n, d) or images, labels of any form, and rows for `test`, `train` and `database`."""
        data = x if isinstance(x, Images) else np.asarray(x)
        dataset = cls("", *_classes(y, None if class_names is None else texts(class_names)))
        if isinstance(data, Images):
            dataset.images = data
        elif data.dtype.kind not in "biuf" or data.ndim not in (2, 3, 4) or not data.size:
            raise InputError(
                f"the data is {data.dtype} of shape {data.shape}; "
                "give numbers of shape (n, features) or (n, height, width[, channels])"
            )
        elif data.shape[2:] in [(), (1, 1)]:
            dataset.features = _features(data.reshape(len(data), -1))
        else:
            dataset.images = ArrayImages.of(data)
        if len(data) != len(dataset.labels):
            raise InputError(f"there are {len(data)} rows but {len(dataset.labels)} labels")
        for part, rows in parts.items():
            try:
                getattr(dataset, part)
                setattr(dataset, part, None if rows is None else np.unique(np.arange(len(data))[rows]))
            except (IndexError, AttributeError) as error:
                raise InputError(
                    f"test, train and database each take row numbers; {part}: {error}"
                ) from error
        return dataset

    @cached_property
    def row_keys(self) -> np.ndarray:
        """uint64 (n,), equal where two rows are copies of each other."""
        if self.images is not None:
            return self.images.row_keys()
        if self.features is None:
            raise InputError(f"{self.name} has neither images nor features")
        return row_fingerprints(self.features)

    @cached_property
    def digest(self) -> str:
        """Content, labels and given splits. Names and paths do not count."""
        return digest(self.row_keys, self.labels, self.test, self.train, self.database)

    def classes(self, row: int) -> list[int]:
        return np.flatnonzero(self.labels[row]).tolist() if self.labels.ndim == 2 else [int(self.labels[row])]

    def label(self, row: int) -> str:
        return ", ".join(self.class_names[number] for number in self.classes(row))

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


def _classes(y: ArrayLike, names: list[str] | None) -> tuple[np.ndarray, list[str]]:
    """Labels and class names. Values that mostly mean "unlabelled" or a measurement are no classes."""
    labels, values = encode_labels(y)
    if isinstance(values[0], str):
        if not values[0]:
            raise InputError(f"row {labels.argmin()} has a blank label")
        return labels, values
    if fractions := [value for value in values if value % 1]:
        raise InputError(f"one label is {fractions[0]}, which is not a whole number")
    numbers = list(map(int, values))
    if numbers[0] < 0 and (names or numbers != [-1, 1]):
        raise InputError(f"one label is {numbers[0]}; remove unlabelled rows and number classes from 0")
    if names and (numbers[-1] >= len(names) or (labels.ndim == 2 and len(names) != len(numbers))):
        raise InputError(
            f"the labels run to {numbers[-1]}, but {len(names)} class names stand for 0 to {len(names) - 1}"
        )
    return np.take(numbers, labels) if names and labels.ndim == 1 else labels, names or texts(numbers)


def _features(data: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        features = np.ascontiguousarray(data, np.float32)
    if (bad := np.flatnonzero(~np.isfinite(features).all(1))).size:
        raise InputError(f"{len(bad)} rows have NaN or infinite features, first row {bad[0]}")
    return features
