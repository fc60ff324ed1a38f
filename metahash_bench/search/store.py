"""An index on disk. Replacing the table file is the one step that commits a change."""

import os
import zlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from filelock import FileLock

from metahash_bench.digest import digest
from metahash_bench.errors import InputError
from metahash_bench.registry import load
from metahash_bench.search.catalogue import Catalogue
from metahash_bench.storage import load_arrays, save_arrays

if TYPE_CHECKING:
    from metahash_bench.hasher import Hasher

FORMAT_VERSION = 1
TABLE = "index.safetensors"
HASHER = "index.hasher.safetensors"
FEATURES = "index.features.f16"
LOCK = ".index.lock"

_FLOAT16 = np.dtype("<f2")


@dataclass(frozen=True)
class Header:
    method: str
    bits: int
    extractor: dict[str, Any] | None
    hasher_digest: str
    location: str
    feature_rows: int = 0
    feature_width: int = 0

    @property
    def feature_bytes(self) -> int:
        return self.feature_rows * self.feature_width * _FLOAT16.itemsize


def is_index(folder: Path) -> bool:
    return (folder / TABLE).is_file()


def check_unused(folder: Path) -> None:
    """Require a new or empty folder. Hidden files, and the hasher of an interrupted start, do not count."""
    if is_index(folder):
        raise InputError(f"{folder} already holds an index; add to it, delete it or choose another folder")
    if folder.exists() and (
        not folder.is_dir() or any(path.name != HASHER and path.name[0] != "." for path in folder.iterdir())
    ):
        raise InputError(f"{folder} exists and is not an index; a new index needs a new or empty folder")


@dataclass(frozen=True)
class Store:
    """One committed state of an index. It stays valid while other processes add to the folder."""

    folder: Path
    header: Header
    catalogue: Catalogue

    @classmethod
    def create(cls, folder: Path, hasher: "Hasher", extractor: dict[str, Any] | None) -> Self:
        check_unused(folder)
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / LOCK):
            check_unused(folder)
            hasher.save(folder / HASHER)
            saved = digest((folder / HASHER).read_bytes())
            header = Header(hasher.name, int(hasher.bits), extractor, saved, str(folder))
            return cls(folder, header, Catalogue.empty(header.bits))._commit()

    @classmethod
    def read(cls, folder: Path) -> Self:
        if not is_index(folder):
            raise InputError(f"{folder} is not an index (it has no {TABLE}); see `metahash-bench index -h`")
        fields, arrays = load_arrays(folder / TABLE, "index", FORMAT_VERSION)
        try:
            store = cls(folder, Header(**fields["index"]), Catalogue(**arrays))
            intact = store._checksum() == fields["checksum"]
        except (KeyError, TypeError):
            intact = False
        if not intact:
            raise _damaged(folder, f"{TABLE} does not match its checksum")
        return store

    def load_hasher(self) -> "Hasher":
        path = self.folder / HASHER
        if not path.is_file() or digest(path.read_bytes()) != self.header.hasher_digest:
            raise _damaged(self.folder, f"{HASHER} is missing or is not the hasher that made the codes")
        return load(path)

    def path(self, row: int) -> str:
        return self.catalogue.moved_path(row, self.header.location, str(self.folder))

    def features(self, rows: np.ndarray) -> np.ndarray:
        """The float16 features of these rows. The rest of the file is not read."""
        self._check_features()
        shape = (self.header.feature_rows, self.header.feature_width)
        return np.memmap(self.folder / FEATURES, _FLOAT16, "r", shape=shape)[self.catalogue.slots[rows]]

    def latest(self) -> Self:
        """What the folder holds now, with every path pointing to where its image is now."""
        store = self.read(self.folder)
        if store.header.hasher_digest != self.header.hasher_digest:
            raise InputError(f"{self.folder} was replaced by another index; open it again")
        if store.header.location == str(self.folder):
            return store
        paths = [store.path(row) for row in range(len(store.catalogue))]
        header = replace(store.header, location=str(self.folder))
        return replace(store, header=header, catalogue=Catalogue.of(paths, **store.catalogue.columns()))

    def prune(self) -> tuple[Self, int]:
        """Commit the removal of the rows whose file is gone, and count them."""
        with FileLock(self.folder / LOCK):
            store = self.latest()
            kept = [row for row, path in enumerate(store.catalogue.paths()) if Path(path).is_file()]
            removed = len(store.catalogue) - len(kept)
            return replace(store, catalogue=store.catalogue.take(kept))._commit(), removed

    def append(self, paths: Sequence[str], keys: np.ndarray, codes: np.ndarray, features: np.ndarray) -> Self:
        """Commit new and refreshed images on top of whatever others have committed."""
        with FileLock(self.folder / LOCK):
            store = self.latest()
            store._write_features(features)
            first = store.header.feature_rows
            slots = np.arange(first, first + len(paths), dtype=np.int64)
            entries = Catalogue.of(paths, codes=codes, fingerprints=keys, slots=slots)
            header = replace(store.header, feature_rows=first + len(paths), feature_width=features.shape[1])
            return replace(store, header=header, catalogue=store.catalogue.merged(entries))._commit()

    def _write_features(self, features: np.ndarray) -> None:
        self._check_features()
        with (self.folder / FEATURES).open("ab") as file:
            # Anything past the committed size comes from an add that was interrupted.
            file.truncate(self.header.feature_bytes)
            file.write(as_stored(features).tobytes())
            file.flush()
            os.fsync(file.fileno())

    def _check_features(self) -> None:
        path = self.folder / FEATURES
        if (path.stat().st_size if path.is_file() else 0) < self.header.feature_bytes:
            raise _damaged(self.folder, f"{FEATURES} is missing or cut short")

    def _checksum(self) -> str:
        arrays = vars(self.catalogue).values()
        return digest(asdict(self.header), [(a.dtype.str, a.shape, zlib.crc32(a)) for a in arrays])

    def _commit(self) -> Self:
        fields = {"index": asdict(self.header), "checksum": self._checksum()}
        save_arrays(self.folder / TABLE, "index", FORMAT_VERSION, fields, vars(self.catalogue))
        return self


def as_stored(features: np.ndarray) -> np.ndarray:
    """Features as the index keeps them: float16, with larger values clipped rather than infinite."""
    if features.dtype == _FLOAT16:
        return features
    limit = float(np.finfo(_FLOAT16).max)
    return np.clip(features, -limit, limit).astype(_FLOAT16)


def _damaged(folder: Path, cause: str) -> InputError:
    return InputError(f"the index {folder} is damaged: {cause}; restore it from a copy or build it again")
