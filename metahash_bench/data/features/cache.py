"""Features on disk: a .npy file, and beside it the end and the checksum of each block that was written."""

import io
import os
import struct
import zlib
from functools import lru_cache
from pathlib import Path

import numpy as np
from filelock import FileLock

from metahash_bench.data.dataset import Dataset
from metahash_bench.data.features.extraction import MODULES, blocks, resolve
from metahash_bench.data.images.collection import Images
from metahash_bench.digest import CodeRef, code_digest, digest
from metahash_bench.progress import progress
from metahash_bench.spec import Extractor
from metahash_bench.storage import home, stamp

_ENTRY = struct.Struct("<QQI")  # the bytes and the rows so far, and the CRC-32 of those bytes


def features_code(extractor: Extractor) -> list[CodeRef]:
    return [] if extractor.kind == "given" else [resolve.__module__, MODULES[extractor.kind]]


def features_key(dataset: Dataset, extractor: Extractor) -> str:
    """Digest the content, the settings and the code behind the features, but not device or precision."""
    extractor = resolve(extractor, dataset)
    return digest(dataset.row_keys, vars(extractor), code_digest(*features_code(extractor)))


def cache_path(dataset: Dataset, extractor: Extractor) -> Path:
    return home() / "cache" / "features" / f"{features_key(dataset, extractor)}.npy"


def cached_features(dataset: Dataset, extractor: Extractor, device: str = "auto") -> np.ndarray:
    """A read-only (n, d) array, extracted by whichever process asks first, and again if it is damaged."""
    extractor = resolve(extractor, dataset)
    if extractor.kind == "given" and dataset.features is not None:
        return dataset.features
    assert dataset.images is not None
    path = cache_path(dataset, extractor)
    if _sound(path, stamp(path))[1] < len(dataset.images):
        with FileLock(path.with_suffix(".lock")):
            if _sound(path, stamp(path))[1] < len(dataset.images):
                _fill(path, dataset.images, extractor, device)
    return np.load(path, mmap_mode="r")


@lru_cache(64)
def _sound(path: Path, _stamp: object) -> tuple[int, int, int, int]:
    """The last entry up to which the file matches its checksums, and how many entries that makes."""
    sums, last = path.with_suffix(".sums"), (0, 0, 0, 0)
    if not (path.exists() and sums.exists()):
        return last
    content = sums.read_bytes()
    with path.open("rb") as file:
        for end, rows, crc in _ENTRY.iter_unpack(content[: len(content) - len(content) % _ENTRY.size]):
            sized = last[0] < end <= path.stat().st_size
            if (
                not sized
                or zlib.crc32(struct.pack("<Q", rows), zlib.crc32(file.read(end - last[0]), last[2])) != crc
            ):
                break
            last = end, rows, crc, last[3] + 1
    return last


def _fill(path: Path, images: Images, extractor: Extractor, device: str) -> None:
    """Continue after the last sound block.

    Plain writes, because a memory map on a full disk kills the process instead of raising an error.
    """
    unfinished = path.with_suffix(".unfinished")
    if path.exists():
        path.replace(unfinished)
    end, rows, crc, entries = _sound.__wrapped__(unfinished, None)
    with unfinished.open("ab") as file, path.with_suffix(".sums").open("ab", buffering=0) as sums:
        file.truncate(end)
        sums.truncate(entries * _ENTRY.size)
        with progress(f"Extracting {extractor.label}", len(images), "image", rows) as bar:
            for block in blocks(extractor, images, device, rows):
                data = io.BytesIO()
                if not rows:
                    header = np.lib.format.header_data_from_array_1_0(np.ascontiguousarray(block))
                    np.lib.format.write_array_header_1_0(
                        data, header | {"shape": (len(images), block.shape[1])}
                    )
                data.write(block.tobytes())
                end, rows = end + file.write(data.getvalue()), rows + len(block)
                crc = zlib.crc32(struct.pack("<Q", rows), zlib.crc32(data.getvalue(), crc))
                file.flush()
                sums.write(_ENTRY.pack(end, rows, crc))
                bar.update(len(block))
        os.fsync(file.fileno())
    unfinished.replace(path)
