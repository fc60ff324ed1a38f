"""Images or feature vectors, with whatever labels and parts their source gives."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from metahash_bench.data.images.collection import ArrayImages, Images
from metahash_bench.data.images.fingerprints import row_fingerprints
from metahash_bench.data.labels import UNLABELLED, encode_classes, texts, without_empty_classes
from metahash_bench.data.matrix import feature_matrix
from metahash_bench.digest import digest
from metahash_bench.errors import InputError

PARTS = ("test", "train", "database", "trusted")


@dataclass(eq=False)
class Dataset:
    """`labels` are int64 (n,) class numbers, with -1 for none, or bool (n, classes). Parts are row numbers.

    Without `test`, the protocol holds queries out. Without `train` and `database`, all other rows are both.
    The labels of the `trusted` rows are known to be right.
    """

    name: str
    labels: np.ndarray
    class_names: list[str]
    images: Images | None = None
    features: np.ndarray | None = None
    test: np.ndarray | None = None
    train: np.ndarray | None = None
    database: np.ndarray | None = None
    trusted: np.ndarray | None = None
    ids: np.ndarray | None = None  # the user's own text for each row
    human_labels: np.ndarray | None = None  # (sets, n), partly wrong
    unreadable: list[str] = field(default_factory=list)  # why each image that was left out is

    @classmethod
    def of(
        cls,
        x: ArrayLike | Images,
        y: ArrayLike | None = None,
        class_names: ArrayLike | None = None,
        ids: ArrayLike | None = None,
        **parts: Any,
    ) -> Self:
        """From features (n, d) or images, labels of any form, and the rows of each of `PARTS`."""
        data = x if isinstance(x, Images) else np.asarray(x)
        data = data if isinstance(data, Images) else checked_data([data])
        names = None if class_names is None else texts(class_names)
        dataset = cls("", *encode_classes(np.full(len(data), UNLABELLED) if y is None else y, names))
        dataset.images, dataset.features = (data, None) if isinstance(data, Images) else (None, data)
        dataset.ids = None if ids is None else np.array(texts(ids))
        for what, given in {"labels": dataset.labels, "ids": dataset.ids}.items():
            if given is not None and len(given) != len(data):
                raise InputError(f"there are {len(data)} rows but {len(given)} {what}")
        for part, rows in parts.items():
            try:
                PARTS.index(part)
                setattr(dataset, part, None if rows is None else np.unique(np.arange(len(data))[rows]))
            except (IndexError, ValueError) as error:
                raise InputError(f"{', '.join(PARTS)} each take row numbers; {part}: {error}") from error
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
        """Content, labels and given parts. Names and paths do not count."""
        return digest(self.row_keys, self.labels, *(getattr(self, part) for part in PARTS))

    def classes(self, row: int) -> list[int]:
        own = self.labels[row]
        return np.flatnonzero(own).tolist() if own.ndim else [int(own)] * int(own != UNLABELLED)

    def label(self, row: int) -> str:
        return ", ".join(self.class_names[number] for number in self.classes(row))

    def without(self, rows: ArrayLike) -> Self:
        return self.take(np.delete(np.arange(len(self.labels)), np.asarray(rows, np.int64)))

    def take(self, kept: np.ndarray) -> Self:
        """Of a data set of images, these rows in this order."""
        assert self.images is not None
        parts: Any = {
            part: np.flatnonzero(np.isin(kept, own))
            for part in PARTS
            if (own := getattr(self, part)) is not None
        }
        parts["labels"], parts["class_names"] = without_empty_classes(self.labels[kept], self.class_names)
        parts["ids"] = None if self.ids is None else self.ids[kept]
        parts["human_labels"] = None if self.human_labels is None else self.human_labels[:, kept]
        return replace(self, images=self.images.take(kept), **parts)

    def readable(self) -> Self:
        """Less the images that cannot be decoded."""
        if self.images is None or not (reasons := self.images.unreadable()):
            return self
        return replace(self.without(list(reasons)), unreadable=list(reasons.values()))


def checked_data(parts: list[np.ndarray]) -> np.ndarray | Images:
    """Arrays whose rows have one shape, joined as features or as images."""
    first = parts[0]
    if any(part.dtype.kind not in "biuf" for part in parts) or first.ndim not in (2, 3, 4) or not first.size:
        raise InputError(
            f"the data is {first.dtype} of shape {first.shape}; "
            "give numbers of shape (n, features) or (n, height, width[, channels])"
        )
    if first.shape[2:] in [(), (1, 1)] or first.shape[1:-1] == (1,):
        return feature_matrix([part.reshape(len(part), -1) for part in parts])
    return ArrayImages.of(first if len(parts) == 1 else np.concatenate(parts))
