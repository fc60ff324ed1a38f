"""Collections of images that are decoded only when asked for."""

import copy
import os
from abc import ABC, abstractmethod
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from metahash_bench.data.images.decoding import read_image, square, to_rgb
from metahash_bench.data.images.fingerprints import file_fingerprints, fingerprint, row_fingerprints
from metahash_bench.digest import code_digest, digest
from metahash_bench.errors import InputError
from metahash_bench.progress import progress
from metahash_bench.storage import read_cache, write_cache

_THREADS = min(os.cpu_count() or 1, 8)
_IMAGES_PER_CHECK = 64


class Images(ABC):
    """A selection of rows from a store of images."""

    grey = False  # known to hold no colour

    def __init__(self, count: int) -> None:
        self._rows = np.arange(count)

    def __len__(self) -> int:
        return len(self._rows)

    @abstractmethod
    def read(self, index: int, side: int | None = None) -> Image.Image:
        """An RGB image. `side` allows a quicker, smaller one that still resizes well to that many pixels."""

    @abstractmethod
    def name(self, index: int) -> str: ...

    @abstractmethod
    def _fingerprints(self) -> np.ndarray:
        """One for each image in the store, selected or not."""

    @cached_property
    def _keys(self) -> np.ndarray:
        return self._fingerprints()

    def row_keys(self) -> np.ndarray:
        """uint64 (n,), equal where two images are copies of each other."""
        return self._keys[self._rows]

    @property
    def digest(self) -> str:
        return digest(self.row_keys())

    def unreadable(self) -> dict[int, str]:
        """Why each image that cannot be decoded cannot."""
        return {}

    def take(self, indices: ArrayLike) -> Self:
        selection = copy.copy(self)
        selection._rows = self._rows[np.asarray(indices, dtype=np.intp)]
        return selection

    def pixels(self, indices: ArrayLike, size: int) -> np.ndarray:
        """uint8 (n, size, size, 3): each image's central square, resized."""
        rows = np.asarray(indices, dtype=np.intp)
        pixels = np.empty((len(rows), size, size, 3), np.uint8)

        def fill(first: int) -> None:
            for position in range(first, len(rows), _THREADS):
                pixels[position] = square(self.read(rows[position], size), size)

        with ThreadPoolExecutor(_THREADS) as pool:
            list(pool.map(fill, range(_THREADS)))
        return pixels


class ArrayImages(Images):
    def __init__(self, array: np.ndarray) -> None:
        if array.ndim == 4 and array.shape[3] == 1:
            array = array[..., 0]
        if array.dtype != np.uint8 or array.ndim < 3 or array.shape[3:] not in [(), (3,), (4,)]:
            raise InputError(
                "images must be uint8 of shape (n, height, width) or (n, height, width, 1, 3 or 4), "
                f"not {array.dtype} of shape {array.shape}"
            )
        super().__init__(len(array))
        self._array = array
        self.grey = array.ndim == 3

    @classmethod
    def of(cls, data: np.ndarray) -> Self:
        """From images as users hold them: channels first or last, from 0 to 1, 0 to 255 or uint16."""
        if data.ndim == 4 and data.shape[1] in (1, 3, 4) and data.shape[3] not in (1, 3, 4):
            data = data.transpose(0, 2, 3, 1)
        if data.dtype == np.uint8:
            return cls(data)
        low, high = data.min(), data.max()
        deep = data.dtype.kind == "u" and data.dtype.itemsize == 2
        white = 1 if high <= 1 else 65535 if deep and high > 255 else 255
        if not 0 <= low <= high <= white:
            raise InputError(
                f"the images have values from {low} to {high}; give pixels from 0 to 1 "
                "or from 0 to 255, or features of shape (n, features)"
            )
        return cls(np.stack([np.rint(image * (255 / white)).astype(np.uint8) for image in data]))

    def read(self, index: int, side: int | None = None) -> Image.Image:
        return to_rgb(Image.fromarray(self._array[self._rows[index]]))

    def name(self, index: int) -> str:
        return f"#{self._rows[index]}"

    def _fingerprints(self) -> np.ndarray:
        return row_fingerprints(self._array)


class EncodedImages(Images):
    """Images in a file format. Whether one can be decoded is found out once, and remembered by content."""

    @abstractmethod
    def _place(self) -> str:
        """What the memory of this store is kept under."""

    def unreadable(self) -> dict[int, str]:
        name = f"readable/{digest(self._place(), code_digest(read_image.__module__))}"
        known, keys = np.frombuffer(read_cache(name), np.uint64), self.row_keys()
        if not len(rows := np.flatnonzero(np.isin(keys, known, invert=True))):
            return {}
        reasons: dict[int, str] = {}

        def check(block: np.ndarray) -> int:
            for row in block.tolist():
                try:
                    self.read(row, 8)
                except InputError as error:
                    reasons[row] = str(error)
            return len(block)

        with ThreadPoolExecutor(_THREADS) as pool, progress("Checking images", len(rows), "image") as bar:
            for count in pool.map(check, np.array_split(rows, len(rows) // _IMAGES_PER_CHECK + 1)):
                bar.update(count)
        if len(reasons) < len(rows):
            write_cache(name, np.union1d(known, np.delete(keys, list(reasons))).tobytes())
        return dict(sorted(reasons.items()))


class BytesImages(EncodedImages):
    """The contents of image files, as a Parquet table holds them."""

    def __init__(self, contents: Sequence[bytes], names: Sequence[str], table: Path) -> None:
        super().__init__(len(contents))
        self._contents, self._names, self._table = contents, names, table

    def read(self, index: int, side: int | None = None) -> Image.Image:
        return read_image(self.name(index), side, self._contents[self._rows[index]])

    def name(self, index: int) -> str:
        return self._names[self._rows[index]]

    def _place(self) -> str:
        return str(self._table)

    def _fingerprints(self) -> np.ndarray:
        return np.fromiter(map(fingerprint, self._contents), np.uint64)


class FileImages(EncodedImages):
    """`paths` are opened as they are given; `root` is only cut from their names."""

    def __init__(self, paths: Sequence[str | Path], root: str | Path) -> None:
        super().__init__(len(paths))
        self._paths = [os.fspath(path) for path in paths]
        self._root = Path(root)

    def read(self, index: int, side: int | None = None) -> Image.Image:
        return read_image(self.path(index), side)

    def path(self, index: int) -> str:
        return self._paths[self._rows[index]]

    def name(self, index: int) -> str:
        path = Path(self.path(index))
        name = path.relative_to(self._root) if path.is_relative_to(self._root) else path
        return os.fsencode(name.as_posix()).decode(errors="replace")

    def _place(self) -> str:
        return str(self._root.resolve())

    def _fingerprints(self) -> np.ndarray:
        return file_fingerprints(self._paths, self._root.resolve())
