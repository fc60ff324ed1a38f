"""Where files go, and how they are written so that a crash never leaves half of one."""

import json
import os
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from metahash_bench.errors import InputError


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
    content = {"kind": kind, "version": version, **header}
    metadata = {"metahash_bench": json.dumps(content, default=lambda scalar: scalar.item())}
    write_atomically(path, save({k: np.asarray(v, order="C") for k, v in arrays.items()}, metadata))


def load_arrays(path: Path, kind: str, version: int) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """Read what `save_arrays` wrote, refusing another kind of file or a newer version."""
    try:
        with safe_open(path, framework="numpy") as file:
            header = json.loads((file.metadata() or {})["metahash_bench"])
            if header["kind"] != kind:
                raise InputError(f"{path} is a saved {header['kind']}, not a saved {kind}")
            check_version(f"the {kind} {path}", header["version"], version)
            return header, {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118
    except (SafetensorError, KeyError, TypeError, json.JSONDecodeError) as error:
        raise InputError(f"{path} is not a saved {kind}, or is damaged ({error})") from error
