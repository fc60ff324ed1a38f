"""The table behind an index: one row per image file."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from metahash_bench.data.images.fingerprints import fingerprint

COLUMNS = ("codes", "fingerprints", "slots", "checks")


@dataclass(frozen=True)
class Catalogue:
    """Paths stay one block of NUL-terminated bytes, so opening an index makes no object per image.

    `slots` holds each image's row in the feature file, and `checks` that row's CRC-32, or 0 if unknown.
    """

    names: np.ndarray
    name_ends: np.ndarray
    codes: np.ndarray
    fingerprints: np.ndarray
    slots: np.ndarray
    checks: np.ndarray

    @classmethod
    def of(cls, paths: Sequence[str], **columns: np.ndarray) -> Self:
        names = np.frombuffer(os.fsencode("\0".join([*paths, ""])), np.uint8)
        return cls(names, np.flatnonzero(names == 0), **columns)

    @classmethod
    def empty(cls, bits: int) -> Self:
        codes, checks = np.empty((0, -(-bits // 8)), np.uint8), np.empty(0, np.uint32)
        return cls.of(
            [], codes=codes, fingerprints=np.empty(0, np.uint64), slots=np.empty(0, np.int64), checks=checks
        )

    def __len__(self) -> int:
        return len(self.codes)

    def path(self, row: int) -> str:
        start = self.name_ends[row - 1] + 1 if row else 0
        return os.fsdecode(self.names[start : self.name_ends[row]].tobytes())

    def paths(self) -> list[str]:
        return os.fsdecode(self.names.tobytes()).split("\0")[:-1]

    def copies(self, file: Path) -> np.ndarray:
        """The rows whose image had the content that this file has."""
        return np.flatnonzero(self.fingerprints == np.uint64(fingerprint(file.read_bytes())))

    def columns(self) -> dict[str, np.ndarray]:
        return {key: getattr(self, key) for key in COLUMNS}

    def take(self, rows: Sequence[int]) -> Self:
        paths, picked = self.paths(), np.asarray(rows, np.int64)
        return self.of([paths[row] for row in rows], **{k: v[picked] for k, v in self.columns().items()})

    def merged(self, other: Self) -> Self:
        """Add the other's rows. A path that both hold keeps its place and gets the other's values."""
        paths = self.paths() + other.paths()
        latest = {path: row for row, path in enumerate(paths)}
        rows = np.fromiter(latest.values(), np.int64, len(latest))
        columns = {k: np.concatenate([v, getattr(other, k)])[rows] for k, v in self.columns().items()}
        return self.of(list(latest), **columns)

    def moved_path(self, row: int, then: str, now: str) -> str:
        """Where an image is, given that the index was written in the folder `then` and is in `now`.

        The image either moved along with the index or stayed. If both places hold a file, content decides.
        """
        stayed = self.path(row)
        if then == now:
            return stayed
        along = Path(os.path.normpath(Path(now, os.path.relpath(stayed, then))))
        if not along.is_file() or str(along) == stayed:
            return stayed
        if Path(stayed).is_file() and fingerprint(along.read_bytes()) != int(self.fingerprints[row]):
            return stayed
        return str(along)
