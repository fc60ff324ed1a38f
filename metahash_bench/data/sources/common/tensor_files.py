"""PyTorch's files, with weights only, and safetensors."""

import json
import pickle
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any
from zipfile import is_zipfile

import numpy as np
from safetensors import safe_open

from metahash_bench.data.sources.common.stored import Stored
from metahash_bench.errors import InputError

_TYPES = {"F": "<f", "I": "<i", "U": "<u"}


def pt(path: Path) -> dict[str, Stored]:
    """A tensor, or dicts and tuples of tensors, NumPy arrays and lists of numbers or text."""
    import torch

    rebuild = np.empty(0).__reduce__()[0]
    plain = [type(np.dtype(code)) for code in "?bBhHiIlLefdSU"]
    allowed: list[Any] = [
        rebuild,
        (rebuild, "numpy.core.multiarray._reconstruct"),
        np.ndarray,
        np.dtype,
        *plain,
    ]
    try:
        with torch.serialization.safe_globals(allowed):
            content = torch.load(path, "cpu", weights_only=True, mmap=is_zipfile(path))
    except pickle.UnpicklingError as error:
        raise InputError(
            f"{path} holds Python objects, which could run code and are unsupported; save a dict of tensors"
        ) from error

    def array(value: Any) -> np.ndarray:
        if not isinstance(value, torch.Tensor):
            return np.asarray(value)
        return (value.float() if value.dtype == torch.bfloat16 else value).to_dense().numpy(force=True)

    def leaves(name: str, value: Any) -> Iterator[tuple[str, Any]]:
        if isinstance(value, list | tuple) and len(value) < 5 and np.ndim(value[0] if value else 0):
            value = {f"arr_{number}": item for number, item in enumerate(value)}
        if not isinstance(value, dict):
            yield name or path.stem, value
        for key, item in value.items() if isinstance(value, dict) else ():
            yield from leaves(f"{name}/{key}" if name else str(key), item)

    return {name: Stored(partial(array, value)) for name, value in leaves("", content)}


def safetensors(path: Path) -> dict[str, Stored]:
    """The library checks the header. The arrays are then mapped, where it would copy them."""
    with safe_open(path, framework="numpy") as checked, path.open("rb") as file:
        names, header = checked.keys(), json.loads(file.read(int.from_bytes(file.read(8), "little")))
        start = file.tell()

    def read(name: str) -> np.ndarray:
        kind, offset = header[name]["dtype"], start + header[name]["data_offsets"][0]
        mapped = partial(np.memmap, path, mode="r", offset=offset, shape=tuple(header[name]["shape"]))  # type: ignore[arg-type, var-annotated]
        if kind == "BF16":
            return np.left_shift(mapped("<u2"), 16, dtype="<u4").view("<f4")
        if kind != "BOOL" and not kind[1:].isdigit():
            raise InputError(f"{name!r} in {path} has the unsupported type {kind}")
        return mapped(bool if kind == "BOOL" else f"{_TYPES[kind[0]]}{int(kind[1:]) // 8}")

    return {name: Stored(partial(read, name)) for name in names}
