"""What users hand to an index: image files, folders, tables and arrays."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from metahash_bench.data.dataset import Dataset
from metahash_bench.data.images.collection import FileImages, Images
from metahash_bench.data.images.fingerprints import row_fingerprints
from metahash_bench.data.labels import texts
from metahash_bench.data.matrix import feature_matrix
from metahash_bench.data.sources import read_source
from metahash_bench.data.sources.common.guessing import source_of
from metahash_bench.errors import InputError
from metahash_bench.search.files import absolute, list_files, real_paths


@dataclass(frozen=True)
class Items:
    """Each has a path, an id or both. `rows` are their places in `data`."""

    data: Images | np.ndarray
    keys: np.ndarray
    paths: list[str]
    ids: list[str]
    rows: np.ndarray

    @classmethod
    def of(cls, data: Images | np.ndarray, ids: ArrayLike | None, origin: object = "") -> Self:
        """Without `ids`, an item that is no file is named by its `origin` and its row."""
        count = len(data)
        paths = real_paths(map(data.path, range(count))) if isinstance(data, FileImages) else [""] * count
        named = [""] * count if ids is None else texts(ids)
        if len(named) != count:
            raise InputError(f"there are {count:,} items but {len(named):,} ids")
        if ids is None and not any(paths):
            named = [f"{origin}:{row}" for row in range(count)]
        elif ids is not None:
            _check_ids(named)
        keys = data.row_keys() if isinstance(data, Images) else row_fingerprints(data)
        items = cls(data, keys, paths, named, np.arange(count))
        # A table may list a file once for each of its labels.
        return (
            items
            if any(named)
            else items.take(np.fromiter({p: row for row, p in enumerate(paths)}.values(), np.int64))
        )

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, rows: np.ndarray) -> Self:
        paths, ids = ([own[row] for row in rows.tolist()] for own in (self.paths, self.ids))
        return replace(self, keys=self.keys[rows], paths=paths, ids=ids, rows=self.rows[rows])


def _check_ids(ids: list[str]) -> None:
    if "" in ids or "\0" in "".join(ids):
        raise InputError("every item needs an id, which is neither empty nor holds a NUL character")
    if len({*ids}) < len(ids):
        ((id, count),) = Counter(ids).most_common(1)
        raise InputError(f"{count} items have the id {id!r}, and an id must name one")


def vectors_of(x: ArrayLike) -> np.ndarray:
    rows = np.atleast_2d(x)
    if rows.ndim != 2 or not rows.size or rows.dtype.kind not in "biuf":
        raise InputError(f"vectors must be numbers of shape (n, features), not {rows.dtype} {rows.shape}")
    return feature_matrix([rows])


def data_of(dataset: Dataset) -> Images | np.ndarray:
    data = dataset.images if dataset.features is None else dataset.features
    assert data is not None
    return data


def read_items(sources: Sequence[str | Path], settings: Mapping[str, Any]) -> list[Items]:
    """The image files and folders together, and then each table or file of arrays."""
    kinds = {path: source_of(path) for path in (Path(source).expanduser() for source in sources)}
    found = []
    if plain := [path for path, kind in kinds.items() if kind == "folder"]:
        found.append(Items.of(FileImages(list_files(plain), absolute(plain[0])), None))
    for path in (path for path in kinds if path not in plain):
        dataset = read_source(kinds[path], path, **settings)
        found.append(Items.of(data_of(dataset), dataset.ids, absolute(path)))
    return found
