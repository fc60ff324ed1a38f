"""Where files go, and how they are written so that a crash never leaves half of one."""

import gzip
import json
import os
import uuid
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from metahash_bench.errors import Damaged, InputError


def home() -> Path:
    """The folder for everything that a run writes."""
    return Path(os.environ.get("METAHASH_HOME") or "metahash-runs").expanduser().resolve()


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` once the block has finished."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".partial-{uuid.uuid4().hex}{path.suffix}")
    try:
        yield scratch
        with scratch.open("rb+") as file:
            os.fsync(file.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_atomically(path: Path, content: bytes | str) -> None:
    with atomic_path(path) as scratch:
        scratch.write_bytes(content.encode() if isinstance(content, str) else content)


def stamp(*paths: Path) -> str:
    """Changes whenever one of the files does."""
    return repr(
        [(s.st_ino, s.st_size, s.st_ctime_ns) for s in (path.stat() for path in paths if path.exists())]
    )


def read_cache(name: str) -> bytes:
    """What `write_cache` stored, or nothing if that is gone or fails gzip's checksum."""
    with suppress(OSError, EOFError, zlib.error):
        return gzip.decompress((home() / "cache" / f"{name}.gz").read_bytes())
    return b""


def write_cache(name: str, content: bytes) -> None:
    with suppress(OSError):  # a home that is full or read-only can still be read
        write_atomically(home() / "cache" / f"{name}.gz", gzip.compress(content, 1))


def remembered(name: str, key: str, compute: Callable[[], Any]) -> Any:
    """A JSON value, computed again only if `key` is not the one that it was stored with."""
    stored = json.loads(read_cache(name) or "{}")
    if key not in stored:
        write_cache(name, json.dumps(stored := {key: compute()}).encode())
    return stored[key]


def check_version(what: object, found: object, supported: int) -> None:
    if not isinstance(found, int) or found > supported:
        raise InputError(
            f"{what} has format version {found}, and this release reads up to {supported}; "
            "upgrade metahash-bench"
        )


def save_arrays(
    path: Path, kind: str, version: int, header: Mapping[str, Any], arrays: Mapping[str, np.ndarray]
) -> None:
    """Write arrays and a JSON header as one safetensors file, which runs no code when opened."""
    arrays = {key: np.asarray(array, order="C") for key, array in arrays.items()}
    content = {"kind": kind, "version": version, "crc": _crc(arrays), **header}
    metadata = {"metahash_bench": json.dumps(content, default=lambda scalar: scalar.item())}
    write_atomically(path, save(arrays, metadata))


def load_arrays(path: Path, kind: str, version: int) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """Read what `save_arrays` wrote, refusing another kind of file or a newer version."""
    try:
        with safe_open(path, framework="numpy") as file:
            header = json.loads((file.metadata() or {})["metahash_bench"])
            if header["kind"] != kind:
                raise InputError(f"{path} is a saved {header['kind']}, not a saved {kind}")
            check_version(f"the {kind} {path}", header["version"], version)
            arrays = {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118
    except (SafetensorError, KeyError, TypeError, json.JSONDecodeError) as error:
        raise Damaged(f"{path} is not a saved {kind}, or is damaged ({error})") from error
    if "crc" in header and header["crc"] != _crc(arrays):
        raise Damaged(f"the {kind} {path} is damaged: it does not match its checksum")
    return header, arrays


def _crc(arrays: Mapping[str, np.ndarray]) -> list[int]:
    return [zlib.crc32(arrays[key].reshape(-1).view(np.uint8).data) for key in sorted(arrays)]
