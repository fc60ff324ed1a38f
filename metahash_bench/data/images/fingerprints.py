"""64-bit fingerprints of content. Those of files are remembered for as long as a file stays untouched."""

import hashlib
import os
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from metahash_bench.data.matrix import row_blocks
from metahash_bench.digest import digest
from metahash_bench.progress import progress
from metahash_bench.storage import read_cache, write_cache

# A file this new can change again without its coarse timestamps showing it.
SETTLED_NANOSECONDS = 2_000_000_000


def fingerprint(content: bytes) -> int:
    return int.from_bytes(hashlib.sha256(content).digest()[:8])


def row_fingerprints(array: np.ndarray) -> np.ndarray:
    layout = f"{array.dtype.str}{array.shape[1:]}".encode()
    rows = (row for block in row_blocks(array) for row in np.asarray(block))
    return np.fromiter((fingerprint(layout + row.tobytes()) for row in rows), np.uint64, len(array))


def file_fingerprints(paths: Sequence[str], root: Path) -> np.ndarray:
    """0 for a file that cannot be opened."""
    name = f"fingerprints/{digest(str(root))}"
    known = dict(zip(*np.frombuffer(read_cache(name), np.uint64).reshape(2, -1).tolist(), strict=True))
    settled = time.time_ns() - SETTLED_NANOSECONDS
    keys, memo = [], {}
    with progress("Fingerprinting images", len(paths), "file") as bar:
        for path in paths:
            try:
                stat = os.stat(path)  # noqa: PTH116 (a Path object costs more than the call)
                stamp = fingerprint(
                    os.fsencode(f"{path}/{stat.st_size}/{stat.st_mtime_ns}/{stat.st_ctime_ns}")
                )
                keys.append(known[stamp] if stamp in known else _read(path))
            except OSError, ValueError:
                keys.append(0)
                continue
            if stat.st_ctime_ns < settled:
                memo[stamp] = keys[-1]
            bar.update()
    if memo.keys() - known.keys():
        write_cache(name, np.array([list(memo), list(memo.values())], np.uint64).tobytes())
    return np.array(keys, np.uint64)


def _read(path: str) -> int:
    state = hashlib.sha256()
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123
        while block := file.read(1 << 16):
            state.update(block)
    return int.from_bytes(state.digest()[:8])
