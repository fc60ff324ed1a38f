"""The table behind an index: one row for each image or vector."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from metahash_bench.data.images.fingerprints import fingerprint
from metahash_bench.data.labels import texts
from metahash_bench.errors import InputError
from metahash_bench.search.files import real_paths
from metahash_bench.search.texts import Texts

COLUMNS = ("codes", "fingerprints", "slots", "checks")
ARRAYS = ("names", "name_ends", *COLUMNS, "ids", "id_ends")  # as they are stored


@dataclass(frozen=True)
class Catalogue:
    """An item has a path, an id or both; the one that it lacks is empty.

    `slots` holds each item's row in the feature file, and `checks` that row's CRC-32, or 0 if unknown.
    """

    paths: Texts
    ids: Texts
    codes: np.ndarray
    fingerprints: np.ndarray
    slots: np.ndarray
    checks: np.ndarray

    @classmethod
    def of(cls, paths: Sequence[str], ids: Sequence[str], **columns: np.ndarray) -> Self:
        return cls(Texts.of(paths), Texts.of(ids), **columns)

    @classmethod
    def empty(cls, bits: int) -> Self:
        types = {"fingerprints": np.uint64, "slots": np.int64, "checks": np.uint32}
        codes = np.empty((0, -(-bits // 8)), np.uint8)
        return cls.of([], [], codes=codes, **{name: np.empty(0, kind) for name, kind in types.items()})

    @classmethod
    def stored(cls, arrays: dict[str, np.ndarray]) -> Self:
        """Format version 1 has neither ids nor checks."""
        count = len(arrays["slots"])
        blank: dict[str, np.ndarray] = {
            "checks": np.zeros(count, np.uint32),
            "ids": np.zeros(count, np.uint8),
        }
        arrays = blank | {"id_ends": np.arange(count)} | arrays
        paths, ids = Texts(arrays["names"], arrays["name_ends"]), Texts(arrays["ids"], arrays["id_ends"])
        return cls(paths, ids, **{name: arrays[name] for name in COLUMNS})

    def arrays(self) -> dict[str, np.ndarray]:
        return dict(zip(ARRAYS, (*self.paths, *self.columns().values(), *self.ids), strict=True))

    def __len__(self) -> int:
        return len(self.codes)

    def copies(self, file: Path) -> np.ndarray:
        """The rows whose image had the content that this file has."""
        return np.flatnonzero(self.fingerprints == np.uint64(fingerprint(file.read_bytes())))

    def columns(self) -> dict[str, np.ndarray]:
        return {key: getattr(self, key) for key in COLUMNS}

    def take(self, rows: np.ndarray) -> Self:
        paths, ids = (np.array(own.all(), object)[rows].tolist() for own in (self.paths, self.ids))
        return self.of(paths, ids, **{name: column[rows] for name, column in self.columns().items()})

    def rows_of(self, paths: Sequence[str], ids: Sequence[str]) -> np.ndarray:
        """The row that each of these items would replace, or −1: that with its id, or else with its path.

        Items with different ids may share a file.
        """
        own_ids = self.ids.all()
        by_id = {id: row for row, id in enumerate(own_ids) if id}
        by_path = {path: row for row, path in enumerate(self.paths.all()) if path}
        rows = []
        for path, id in zip(paths, ids, strict=True):
            row = by_path.get(path, -1)
            if id and (id in by_id or row < 0 or own_ids[row]):
                row = by_id.get(id, -1)
            elif id:  # the entry gets its first id
                own_ids[row] = id
            rows.append(row)
        return np.array(rows, np.int64)

    def named(self, names: Sequence[object]) -> np.ndarray:
        """A mask of the items with these ids or paths, or in these folders. Every name must fit one."""
        by_id, marks = {id: row for row, id in enumerate(self.ids.all()) if id}, np.zeros(len(self), bool)
        places: dict[str, str] = {}
        for name in map(str, names):
            if (row := by_id.get(texts([name])[0])) is not None:
                marks[row] = True
            else:  # a file may be a link, and keeps its own name
                path = Path(name).expanduser()
                places[name and (str(path.resolve()) if path.is_dir() else real_paths([str(path)])[0])] = name
        unused = dict(places)
        for row, own in enumerate(self.paths.all() if places else []):
            while own:
                marks[row] |= own in places
                unused.pop(own, None)
                own = own.rpartition(os.sep)[0]
        for name in unused.values():
            raise InputError(f"the index has no item with the id or path {name!r}, so nothing was removed")
        return marks

    def merged(self, other: Self) -> Self:
        """Add the other's rows. One that replaces a row takes its place, and its id if it has none."""
        paths, ids, new_paths, new_ids = (own.all() for own in (self.paths, self.ids, other.paths, other.ids))
        places = self.rows_of(new_paths, new_ids)
        known, fresh = np.flatnonzero(places >= 0), np.flatnonzero(places < 0)
        for row, place in zip(known.tolist(), places[known].tolist(), strict=True):
            paths[place], ids[place] = new_paths[row], new_ids[row] or ids[place]
        columns = {}
        for name, column in other.columns().items():
            columns[name] = np.concatenate([getattr(self, name), column[fresh]])
            columns[name][places[known]] = column[known]
        return self.of(
            paths + [new_paths[row] for row in fresh], ids + [new_ids[row] for row in fresh], **columns
        )

    def moved_path(self, row: int, then: str, now: str) -> str:
        """Where an image is, given that the index was written in the folder `then` and is in `now`.

        The image either moved along with the index or stayed. If both places hold a file, content decides.
        """
        stayed = self.paths.at(row)
        if then == now or not stayed:
            return stayed
        along = Path(os.path.normpath(Path(now, os.path.relpath(stayed, then))))
        if not along.is_file() or str(along) == stayed:
            return stayed
        if Path(stayed).is_file() and fingerprint(along.read_bytes()) != int(self.fingerprints[row]):
            return stayed
        return str(along)
