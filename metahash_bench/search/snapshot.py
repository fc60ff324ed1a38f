"""An index on disk. Replacing the table file is the one step that commits a change."""

import os
import shlex
import zlib
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from filelock import FileLock

from metahash_bench.digest import digest
from metahash_bench.errors import Damaged, InputError
from metahash_bench.search.catalogue import ARRAYS, Catalogue
from metahash_bench.search.defaults import CANDIDATES
from metahash_bench.search.texts import Texts
from metahash_bench.storage import load_arrays, save_arrays

if TYPE_CHECKING:
    from metahash_bench.hasher import Hasher

FORMAT_VERSION = 2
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
    length: float = 0.0  # of the first features that were added
    # How it is searched. The defaults are what format version 1 did.
    by_value: bool = False
    rerank: bool = False
    distance: str = "euclidean"
    code_weight: float = 0.0

    def candidates(self, k: int) -> int:
        return max(10 * k, 1000 if self.distance == "euclidean" else CANDIDATES)

    @property
    def cost_per_bit(self) -> float:
        """What a differing bit adds to a candidate's feature distance."""
        return 2 * self.code_weight / self.bits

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
class Snapshot:
    """One committed state of an index. It stays valid while other processes add to the folder."""

    folder: Path
    header: Header
    catalogue: Catalogue

    @classmethod
    def create(cls, folder: Path, hasher: Hasher, extractor: dict[str, Any] | None, **searching: Any) -> Self:
        check_unused(folder)
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / LOCK):
            check_unused(folder)
            hasher.save(folder / HASHER)
            saved = digest((folder / HASHER).read_bytes())
            header = Header(hasher.name, int(hasher.code_bits), extractor, saved, str(folder), **searching)
            return cls(folder, header, Catalogue.empty(header.bits))._commit()

    @classmethod
    def read(cls, folder: Path) -> Self:
        if not is_index(folder):
            raise InputError(f"{folder} is not an index (it has no {TABLE}); see `metahash-bench index -h`")
        fields, arrays = load_arrays(folder / TABLE, "index", FORMAT_VERSION)
        if fields.get("checksum") != _checksum(fields.get("index"), arrays):
            raise _damaged(folder, f"{TABLE} does not match its checksum")
        return cls(folder, Header(**fields["index"]), Catalogue.stored(arrays))

    def load_hasher(self, backbone: Any) -> Hasher:
        path = self.folder / HASHER
        if not path.is_file() or digest(path.read_bytes()) != self.header.hasher_digest:
            raise _damaged(self.folder, f"{HASHER} is missing or is not the hasher that made the codes")
        from metahash_bench.hasher import load

        return load(path, backbone)

    def path(self, row: int) -> str:
        return self.catalogue.moved_path(row, self.header.location, str(self.folder))

    def features(self, rows: np.ndarray) -> np.ndarray:
        """The float16 features of these rows. The rest of the file is not read."""
        features, sound = self.checked_features(rows)
        if not sound.all():
            raise Damaged(
                f"{self.folder / FEATURES} is damaged; add its vectors again, or for images run "
                f"metahash-bench index {shlex.quote(str(self.folder))} --repair"
            )
        return features

    def checked_features(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The features, and whether each row is as it was written."""
        path, slots, width = self.folder / FEATURES, self.catalogue.slots[rows], self.header.feature_width
        stored = path.stat().st_size // (width * _FLOAT16.itemsize) if path.is_file() else 0
        present = slots < stored
        if stored and stored not in self._mapped:
            self._mapped[stored] = np.asarray(np.memmap(path, _FLOAT16, "r", shape=(stored, width)))
        table = self._mapped[stored] if stored else np.zeros((1, width), _FLOAT16)
        features = table.take(slots * present, axis=0)
        checks = self.catalogue.checks[rows]
        # Without a checksum, zeros are a lost end, unless the features are pixels: an image may be black.
        may_be_zero = (self.header.extractor or {}).get("kind") in ("pixels", "gist")
        plausible = not checks.all() and np.isfinite(features).all(axis=1) & (
            features.any(axis=1) | may_be_zero
        )
        return features, present & np.where(checks, checks == _crcs(features), plausible)

    @cached_property
    def _mapped(self) -> dict[int, np.ndarray]:
        """The feature file by its number of rows. A new mapping would fault on every page again."""
        return {}

    def are_sound(self, rows: np.ndarray) -> np.ndarray:
        blocks = (self.checked_features(rows[start : start + 4096])[1] for start in range(0, len(rows), 4096))
        return np.concatenate([np.empty(0, bool), *blocks])

    def latest(self) -> Self:
        """What the folder holds now, with every path pointing to where its image is now."""
        snapshot = self.read(self.folder)
        if snapshot.header.hasher_digest != self.header.hasher_digest:
            raise InputError(f"{self.folder} was replaced by another index; open it again")
        if snapshot.header.location == str(self.folder):
            return snapshot
        paths = [snapshot.path(row) for row in range(len(snapshot.catalogue))]
        header = replace(snapshot.header, location=str(self.folder))
        return replace(snapshot, header=header, catalogue=replace(snapshot.catalogue, paths=Texts.of(paths)))

    def without(self, choose: Callable[[Catalogue], np.ndarray]) -> tuple[Self, int]:
        """Commit the removal of the rows that `choose` marks, and count them."""
        with FileLock(self.folder / LOCK):
            gone = choose((snapshot := self.latest()).catalogue)
            return replace(snapshot, catalogue=snapshot.catalogue.take(~gone))._commit(), int(gone.sum())

    def append(
        self,
        paths: Sequence[str],
        ids: Sequence[str],
        keys: np.ndarray,
        codes: np.ndarray,
        features: np.ndarray,
    ) -> Self:
        """Commit new and refreshed items on top of whatever others have committed."""
        with FileLock(self.folder / LOCK):
            snapshot = self.latest()
            snapshot._write_features(features)
            first = snapshot.header.feature_rows
            slots = np.arange(first, first + len(paths), dtype=np.int64)
            entries = Catalogue.of(
                paths, ids, codes=codes, fingerprints=keys, slots=slots, checks=_crcs(as_stored(features))
            )
            header = replace(
                snapshot.header,
                feature_rows=first + len(paths),
                feature_width=features.shape[1],
                length=snapshot.header.length or usual_length(features),
            )
            return replace(snapshot, header=header, catalogue=snapshot.catalogue.merged(entries))._commit()

    def _write_features(self, features: np.ndarray) -> None:
        with (self.folder / FEATURES).open("ab") as file:
            # Anything past the committed size comes from an interrupted add. A lost end becomes zeros.
            file.truncate(self.header.feature_bytes)
            file.write(as_stored(features).tobytes())
            file.flush()
            os.fsync(file.fileno())

    def _commit(self) -> Self:
        fields = {
            "index": asdict(self.header),
            "checksum": _checksum(asdict(self.header), self.catalogue.arrays()),
        }
        save_arrays(self.folder / TABLE, "index", FORMAT_VERSION, fields, self.catalogue.arrays())
        return self


def _checksum(header: Any, arrays: dict[str, np.ndarray]) -> str:
    ordered = (arrays[name] for name in ARRAYS if name in arrays)
    return digest(header, [(a.dtype.str, a.shape, zlib.crc32(a.data)) for a in ordered])


def _crcs(features: np.ndarray) -> np.ndarray:
    return np.fromiter(map(zlib.crc32, np.ascontiguousarray(features)), np.uint32, len(features))


def usual_length(features: np.ndarray) -> float:
    return float(np.median(np.linalg.norm(features[:: len(features) // 256 + 1].astype(np.float64), axis=1)))


def as_stored(features: np.ndarray) -> np.ndarray:
    """Features as the index keeps them: float16, with larger values clipped rather than infinite."""
    if features.dtype == _FLOAT16:
        return features
    limit = float(np.finfo(_FLOAT16).max)
    return np.clip(features, -limit, limit).astype(_FLOAT16)


def _damaged(folder: Path, cause: str) -> Damaged:
    return Damaged(f"the index {folder} is damaged: {cause}; restore it from a copy or build it again")
