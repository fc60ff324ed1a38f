"""Checking binary codes, and packing them eight bits to a byte."""

import numpy as np
from numpy.typing import ArrayLike

from metahash_bench.errors import InputError
from metahash_bench.limits import MAX_BITS

_VALUES_PER_BLOCK = 1 << 17


def pack(codes: ArrayLike, name: str = "codes") -> np.ndarray:
    """Bool, 0/1 or ±1 codes (n, bits) as uint8 (n, ceil(bits / 8)), in the order of `np.packbits`."""
    rows = as_array(codes, name)
    if rows.ndim != 2 or not 1 <= rows.shape[1] <= MAX_BITS:
        raise InputError(f"{name} must have a row per item and 1 to {MAX_BITS} bits, not shape {rows.shape}")
    return pack_flags(rows, name)


def unpack(packed: np.ndarray, bits: int) -> np.ndarray:
    """The boolean codes (n, bits) that `pack` was given."""
    return np.unpackbits(packed, axis=1, count=bits).view(bool)


def words_of(packed: np.ndarray) -> np.ndarray:
    """Packed rows as uint64, padded with zeros."""
    spare = -packed.shape[1] % 8
    return (np.pad(packed, ((0, 0), (0, spare))) if spare else packed).view(np.uint64)


def as_array(values: ArrayLike, name: str) -> np.ndarray:
    try:
        return np.asarray(values)
    except ValueError as error:
        raise InputError(f"{name} must have rows of equal length") from error


def pack_flags(rows: np.ndarray, name: str) -> np.ndarray:
    """Pack a matrix of any width, in blocks that stay in the cache while they are checked."""
    if rows.dtype.kind not in "biuf":
        raise InputError(f"{name} must be bool, 0/1 or ±1, not of type {rows.dtype}")
    width = rows.shape[1]
    packed = np.empty((len(rows), -(-width // 8)), np.uint8)
    step = max(1, _VALUES_PER_BLOCK // width)
    # Whole bytes per row let a block be packed as one flat run, which is several times faster.
    flags = np.zeros((min(step, len(rows)), 8 * packed.shape[1]), bool)
    unset = -1 if rows.dtype.kind in "if" and np.fmin.reduce(rows, axis=None, initial=0) < 0 else 0
    for start in range(0, len(rows), step):
        block = rows[start : start + step]
        ones = flags[: len(block)]
        if rows.dtype == bool:
            ones[:, :width] = block
        else:
            np.equal(block, 1, out=ones[:, :width])
            if np.count_nonzero(ones) + np.count_nonzero(block == unset) != block.size:
                raise InputError(_not_binary(block, unset, start, name))
        packed[start : start + step] = np.packbits(ones).reshape(len(block), -1)
    return packed


def _not_binary(block: np.ndarray, unset: int, start: int, name: str) -> str:
    row, column = np.argwhere((block != 1) & (block != unset))[0]
    value, place = block[row, column], f"[{start + row}, {column}]"
    if value == 0:
        return f"{name} mix 0 with negative values, first at {place}; write every unset bit the same way"
    return f"{name} must be bool, 0/1 or ±1, but {place} is {value}; threshold real values yourself (x > 0)"
