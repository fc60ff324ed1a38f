"""Arrays in .npy, .npz and .mat files, read without running any code from them."""

import math
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from zipfile import BadZipFile, ZipFile

import numpy as np
from numpy.lib import format as npy

from metahash_bench.errors import InputError

MAX_BYTES = 8 * 2**30
SUFFIXES = (".npy", ".npz", ".mat")

_DAMAGED = (BadZipFile, zlib.error, TokenError, ValueError, TypeError, IndexError, EOFError, OSError)


def array_names(path: Path) -> list[str]:
    """The names in a .mat or .npz file."""
    with _reading(path):
        return list(_sizes(path))


def read_arrays(path: Path, names: list[str]) -> list[np.ndarray]:
    """Arrays of a .mat or .npz file. Their size is checked before any is read."""
    with _reading(path):
        sizes = _sizes(path)
        if absent := [name for name in names if name not in sizes]:
            raise InputError(f"{path} holds {', '.join(sizes) or 'nothing'}, but no {absent[0]!r}")
        if (size := sum(sizes[name] for name in names)) > MAX_BYTES:
            raise InputError(f"{path} unpacks to {size / 2**30:.1f} GiB; the limit is {MAX_BYTES >> 30} GiB")
        return [(_from_mat if path.suffix.lower() == ".mat" else _from_npz)(path, name) for name in names]


def read_array(path: Path, name: str | None) -> np.ndarray:
    """The array called `name`, or the only one in the file."""
    if path.suffix.lower() == ".npy":
        if name is not None:
            raise InputError(f"{path} holds one unnamed array, so it has no {name!r}")
        with _reading(path):
            return npy.open_memmap(path, "r")
    if len(names := [name] if name else array_names(path)) != 1:
        raise InputError(f"{path} holds {', '.join(names) or 'nothing'}; name each array as FILE:NAME")
    return read_arrays(path, names)[0]


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except _DAMAGED as error:
        kind = path.suffix.lower() if path.suffix.lower() in SUFFIXES else ".npz"
        raise InputError(
            f"{path} is not a {kind} file of numbers or text, or is damaged ({error})"
        ) from error


def _sizes(path: Path) -> dict[str, int]:
    if path.suffix.lower() != ".mat":
        with ZipFile(path) as archive:
            return {member.filename.removesuffix(".npy"): member.file_size for member in archive.infolist()}
    from scipy import io

    try:
        return {name: 8 * math.prod(shape) for name, shape, _ in io.whosmat(path)}
    except (NotImplementedError, io.matlab.MatReadError) as error:
        raise InputError(f"{path} is damaged or in MATLAB's v7.3 format; write it with save -v7") from error


def _from_npz(path: Path, name: str) -> np.ndarray:
    with ZipFile(path) as archive:
        member = archive.getinfo(f"{name}.npy" if f"{name}.npy" in archive.namelist() else name)
        with archive.open(member) as file:
            old = npy.read_magic(file) == (1, 0)
            shape, _, dtype = (npy.read_array_header_1_0 if old else npy.read_array_header_2_0)(file)
            if dtype.hasobject:
                raise InputError(
                    f"{name!r} in {path} holds pickled objects, which could run code; "
                    "save an array of numbers or text, as .astype(str) makes"
                )
            if math.prod(shape) * max(dtype.itemsize, 1) != (stored := member.file_size - file.tell()):
                raise ValueError(f"{name!r} claims the shape {shape} but holds {stored} bytes")
            file.seek(0)
            return npy.read_array(file)


def _from_mat(path: Path, name: str) -> np.ndarray:
    from scipy import io, sparse

    values = io.loadmat(path, variable_names=[name])[name]
    if sparse.issparse(values):
        return values.toarray()
    if values.dtype == object:
        if any(np.size(cell) != 1 for cell in values.flat):
            raise InputError(f"each cell of {name!r} in {path} must hold one number or one text")
        return np.array([cell.item() for cell in values.flat]).reshape(values.shape)
    return values
