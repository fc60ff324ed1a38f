"""Arrays in .npy, .npz and .mat files, read without running any code from them."""

import math
import zlib
from pathlib import Path
from tokenize import TokenError
from zipfile import BadZipFile, ZipFile

import numpy as np
from numpy.lib import format as npy

from metahash_bench.errors import InputError

MAX_BYTES = 8 * 2**30
SUFFIXES = (".npy", ".npz", ".mat")

_DAMAGED = (
    BadZipFile,
    zlib.error,
    TokenError,
    ValueError,
    TypeError,
    IndexError,
    EOFError,
    MemoryError,
    OSError,
)


def read_array(path: Path, name: str | None) -> np.ndarray:
    """The array called `name`, or the only one in the file."""
    suffix = path.suffix.lower()
    try:
        if suffix == ".npy":
            if name is not None:
                raise InputError(f"{path} holds one unnamed array, so it has no {name!r}")
            return npy.open_memmap(path, "r")
        return _from_npz(path, name) if suffix == ".npz" else _from_mat(path, name)
    except InputError:
        raise
    except _DAMAGED as error:
        raise InputError(
            f"{path} is not a {suffix} file of numbers or text, or is damaged ({error})"
        ) from error


def _from_npz(path: Path, name: str | None) -> np.ndarray:
    with ZipFile(path) as archive:
        members = {member.filename.removesuffix(".npy"): member for member in archive.infolist()}
        member = members[_choose(path, name, list(members))]
        _check_size(path, member.file_size)
        with archive.open(member) as file:
            return npy.read_array(file, allow_pickle=False)


def _from_mat(path: Path, name: str | None) -> np.ndarray:
    from scipy import io, sparse

    try:
        shapes = {key: shape for key, shape, _ in io.whosmat(path)}
        name = _choose(path, name, list(shapes))
        _check_size(path, 8 * math.prod(shapes[name]))
        values = io.loadmat(path, variable_names=[name])[name]
    except (NotImplementedError, io.matlab.MatReadError) as error:
        raise InputError(f"{path} is damaged or in MATLAB's v7.3 format; write it with save -v7") from error
    if sparse.issparse(values):
        return values.toarray()
    if values.dtype == object:
        if any(np.size(cell) != 1 for cell in values.flat):
            raise InputError(f"each cell of {name!r} in {path} must hold one number or one text")
        return np.array([cell.item() for cell in values.flat]).reshape(values.shape)
    # The rows of a character matrix are padded with spaces.
    return np.strings.rstrip(values) if values.dtype.kind == "U" else values


def _choose(path: Path, name: str | None, names: list[str]) -> str:
    if name in names or (name is None and len(names) == 1):
        return name or names[0]
    lacking = "" if name is None else f", but no {name!r}"
    raise InputError(f"{path} holds {', '.join(names) or 'nothing'}{lacking}; name each array as FILE:NAME")


def _check_size(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(
            f"an array in {path} takes {size / 2**30:.1f} GiB; the limit is {MAX_BYTES >> 30} GiB"
        )
