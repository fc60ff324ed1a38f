"""Large feature matrices stay on disk, so that a run holds at most one copy of them in memory."""

import mmap
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from metahash_bench.errors import InputError
from metahash_bench.storage import home

IN_MEMORY_BYTES = 2**27
BLOCK_VALUES = 2**22


def mapping(x: object) -> mmap.mmap | None:
    """The file mapping behind an array, if it has one."""
    while isinstance(x, np.ndarray):
        x = x.base
    return x if isinstance(x, mmap.mmap) else None


def row_blocks(x: np.ndarray, rows: np.ndarray | None = None) -> Iterator[np.ndarray]:
    """The rows, a block at a time. The pages of a mapped file are handed back after each."""
    step, count = max(BLOCK_VALUES // max(x[:1].size, 1), 1), len(x if rows is None else rows)
    mapped = mapping(x) if x.nbytes > IN_MEMORY_BYTES and not x.flags.writeable else None
    for start in range(0, count, step):
        yield x[start : start + step] if rows is None else x[rows[start : start + step]]
        if mapped is not None:
            mapped.madvise(mmap.MADV_DONTNEED)


def take_rows(x: Any, rows: np.ndarray) -> Any:
    """A float32 copy of features, or a selection of images."""
    if not isinstance(x, np.ndarray):
        return x.take(rows)
    taken, start = np.empty((len(rows), x.shape[1]), np.float32), 0
    for block in row_blocks(x, rows):
        taken[start : (start := start + len(block))] = block
    return taken


def feature_matrix(parts: Sequence[np.ndarray]) -> np.ndarray:
    """Matrices of one width as one of finite float32. A mapped one that is so already is used in place."""
    blocks = _checked(block for part in parts for block in row_blocks(part))
    first = parts[0]
    is_ready = len(parts) == 1 and first.dtype == np.float32 and first.flags.c_contiguous
    if not (is_ready and first.nbytes > IN_MEMORY_BYTES and mapping(first) is not None):
        return stacked(blocks)
    for _ in blocks:
        pass
    return first


def stacked(blocks: Iterable[np.ndarray]) -> np.ndarray:
    """float32 blocks of one width, joined in memory or, if they are large, in a file without a name."""
    held, size, rest = [], 0, iter(blocks)
    for block in rest:
        held.append(block)
        if (size := size + block.nbytes) > IN_MEMORY_BYTES:
            break
    else:
        return np.concatenate(held)
    home().mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryFile(dir=home()) as file:
        for group in (held, rest):
            file.writelines(np.ascontiguousarray(block).data for block in group)
        file.flush()
        return np.memmap(file, np.float32, "r").reshape(-1, held[0].shape[1])


def _checked(blocks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    start = 0
    for given in blocks:
        with np.errstate(over="ignore"):
            block = np.asarray(given, np.float32)
        if not (finite := np.isfinite(block)).all():
            raise InputError(
                f"the features hold NaN or infinite values, first in row {start + finite.all(1).argmin()}"
            )
        start += len(block)
        yield block
