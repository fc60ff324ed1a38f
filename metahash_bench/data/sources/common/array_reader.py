"""The arrays in a file of any supported format, read without running any code from it."""

import math
import pickle
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tokenize import TokenError
from zipfile import BadZipFile, ZipFile

import numpy as np
from safetensors import SafetensorError

from metahash_bench.data.sources.common import hdf5_files, numpy_files, tensor_files
from metahash_bench.data.sources.common.stored import Stored
from metahash_bench.errors import InputError

MAX_BYTES = 8 * 2**30
SUFFIXES = (".npy", ".npz", ".mat", ".pt", ".pth", ".safetensors", ".h5", ".hdf5", ".hdf")

_DAMAGED = (BadZipFile, zlib.error, TokenError, SafetensorError, pickle.UnpicklingError, RuntimeError)
_DAMAGED += (ValueError, TypeError, LookupError, EOFError, OSError)  # type: ignore[assignment]


class ArrayFile:
    """An array is read only when it is asked for. A .npy file's one array has the name of the file."""

    def __init__(self, path: Path) -> None:
        self.path, self._read = path, 0
        with path.open("rb") as file, self._reading():
            self._stored = _lister(path, file.read(16))(path)
        self.names = list(self._stored)

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self._stored:
            raise InputError(f"{self.path} holds {', '.join(self.names) or 'nothing'}, but no {name!r}")
        self._read += self._stored[name].memory
        if self._read > MAX_BYTES:
            raise InputError(
                f"{self.path} unpacks to {self._read / 2**30:.1f} GiB; the limit is {MAX_BYTES >> 30} GiB, "
                "and there is none for .npy files"
            )
        with self._reading():
            return self._stored[name].read()

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except _DAMAGED as error:
            raise InputError(f"{self.path} is damaged or incomplete ({error})") from error


def _lister(path: Path, start: bytes) -> Callable[[Path], dict[str, Stored]]:
    """By the first bytes, since a file's name may not tell its format."""
    if start.startswith(b"\x93NUMPY"):
        return numpy_files.npy
    if start.startswith(b"PK"):
        with ZipFile(path) as archive:
            members = archive.namelist()
        if all(member.endswith(".npy") for member in members):
            return numpy_files.npz
        if any(member.endswith("/data.pkl") for member in members):
            return tensor_files.pt
    if start.startswith((b"\x89HDF", b"MATLAB 7.3")):
        return hdf5_files.hdf5
    if start.startswith((b"MATLAB", b"Octave")):
        return _mat
    if start[8:9] == b"{":
        return tensor_files.safetensors
    if start.startswith(b"\x80\x02\x8a\x0a\x6c\xfc"):  # as torch wrote before 1.6
        return tensor_files.pt
    if not start:
        raise InputError(f"{path} is empty")
    kind = "a pickle, which could run code, and so is" if start[:1] == b"\x80" else "in a format that is"
    raise InputError(f"{path} is {kind} unsupported; arrays are read from {', '.join(SUFFIXES)}")


def _mat(path: Path) -> dict[str, Stored]:
    from scipy import io, sparse

    def read(name: str) -> np.ndarray:
        values = io.loadmat(path, variable_names=[name])[name]
        if sparse.issparse(values):
            return values.toarray()
        if values.dtype == object:
            if any(np.size(cell) > 1 for cell in values.flat):
                raise InputError(f"each cell of {name!r} in {path} must hold one number or one text")
            return np.array([cell.item() if cell.size else "" for cell in values.flat]).reshape(values.shape)
        return values

    try:
        listed = io.whosmat(path)
    except io.matlab.MatReadError as error:
        raise ValueError(error) from error
    widths = {"single": 4, "uint8": 1, "int8": 1, "logical": 1}
    return {n: Stored(partial(read, n), widths.get(kind, 8) * math.prod(shape)) for n, shape, kind in listed}
