"""NumPy's .npy and .npz files."""

import math
from functools import partial
from pathlib import Path
from typing import IO, Any
from zipfile import ZIP_STORED, ZipFile, ZipInfo

import numpy as np
from numpy.lib import format as layout

from metahash_bench.data import matrix
from metahash_bench.data.sources.common.stored import Stored
from metahash_bench.errors import InputError


def npy(path: Path) -> dict[str, Stored]:
    def read() -> np.ndarray:
        with path.open("rb") as file:
            header = _header(file, path.stat().st_size, str(path))
            return np.memmap(path, mode="r", offset=file.tell(), **header)

    return {path.stem: Stored(read)}


def npz(path: Path) -> dict[str, Stored]:
    with ZipFile(path) as archive:
        return {
            m.filename.removesuffix(".npy"): Stored(partial(_member, path, m), m.file_size * (not _maps(m)))
            for m in archive.infolist()
        }


def _maps(member: ZipInfo) -> bool:
    return member.compress_type == ZIP_STORED and member.file_size > matrix.IN_MEMORY_BYTES


def _member(path: Path, member: ZipInfo) -> np.ndarray:
    with ZipFile(path) as archive, archive.open(member) as file:
        header = _header(file, member.file_size, f"{member.filename.removesuffix('.npy')!r} in {path}")
        if not _maps(member):
            file.seek(0)
            return layout.read_array(file)
        start = file.tell()
        while file.read(2**22):  # which checks the checksum
            pass
    name_and_extra = np.fromfile(path, "<u2", 2, offset=member.header_offset + 26)
    start += member.header_offset + 30 + int(name_and_extra.sum())
    return np.memmap(path, mode="r", offset=start, **header)


def _header(file: IO[bytes], size: int, where: str) -> dict[str, Any]:
    old = layout.read_magic(file) == (1, 0)
    shape, by_column, dtype = (layout.read_array_header_1_0 if old else layout.read_array_header_2_0)(file)
    if dtype.hasobject:
        raise InputError(
            f"{where} holds pickled objects, which could run code; "
            "save an array of numbers or text, as .astype(str) makes"
        )
    if math.prod(shape) * max(dtype.itemsize, 1) != (stored := size - file.tell()):
        raise ValueError(f"an array claims the shape {shape} but holds {stored} bytes")
    return {"dtype": dtype, "shape": shape, "order": "F" if by_column else "C"}
