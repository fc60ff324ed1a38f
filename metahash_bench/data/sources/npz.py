import warnings
from pathlib import Path

import numpy as np

from metahash_bench.data.dataset import Dataset
from metahash_bench.data.sources.common.array_reader import array_names, read_arrays
from metahash_bench.errors import InputError
from metahash_bench.registry import register_source

_ROLES = {
    "data": {"x", "data", "features", "feature", "feats", "embeddings", "vectors", "images", "image", "imgs"},
    "labels": {"y", "labels", "label", "targets", "target"},
}
_PARTS = {
    "train": {"", "train", "training"},
    "val": {"val", "valid", "validation"},
    "database": {"database", "db", "retrieval", "gallery"},
    "test": {"test", "testing", "query", "queries"},
}
_NAMES = {"class_names", "classes", "label_names", "target_names"}

Slot = tuple[str, str]  # a role and a part


@register_source("npz")
def load_npz(path: Path) -> Dataset:
    """Labelled features or images in a NumPy .npz file."""
    if path.suffix.lower() == ".npy":
        raise InputError(f"{path} is not an .npz file; save x and y together with numpy.savez")
    keys = _keys(path, array_names(path))
    arrays = dict(zip(keys, read_arrays(path, list(keys.values())), strict=True))
    rows = _rows(path, keys, arrays)
    parts = {"test": rows.pop("test" if "test" in rows else "val", None)}
    if "database" in rows:
        parts |= {"database": rows.pop("database"), "train": np.concatenate(list(rows.values()))}
    try:
        return Dataset.of(
            _joined(arrays, "data"), _joined(arrays, "labels"), arrays.get(("names", "")), **parts
        )
    except InputError as error:
        raise InputError(f"in {path}, {error}") from error


def _slot(key: str) -> Slot | None:
    """What a key such as x_train or test_labels names."""
    if key.lower() in _NAMES:
        return "names", ""
    first, _, second = key.lower().partition("_")
    slots = (
        (role, part)
        for role in _ROLES
        for part in _PARTS
        for a, b in ((first, second), (second, first))
        if a in _ROLES[role] and b in _PARTS[part]
    )
    return next(slots, None)


def _keys(path: Path, found: list[str]) -> dict[Slot, str]:
    keys: dict[Slot, str] = {}
    for key in found:
        if (slot := _slot(key)) and keys.setdefault(slot, key) != key:
            raise InputError(f"{path} has both {keys[slot]!r} and {key!r}; keep the one to use")
    for part in _PARTS:
        present = [(role, part) in keys for role in _ROLES]
        if not all(present) and (any(present) or part == "train"):
            raise InputError(
                f"{path} holds {', '.join(found) or 'nothing'}; it needs x and y, "
                "or pairs such as x_train and y_train, x_test and y_test"
            )
    if ignored := [key for key in found if key not in keys.values()]:
        warnings.warn(f"these arrays in {path} are not used: {', '.join(ignored)}", stacklevel=2)
    return keys


def _rows(path: Path, keys: dict[Slot, str], arrays: dict[Slot, np.ndarray]) -> dict[str, np.ndarray]:
    """Each part's rows once the parts are joined, after checking that their shapes agree."""

    def mismatch(one: Slot, other: Slot) -> InputError:
        shapes = (f"{keys[slot]!r} has shape {arrays[slot].shape}" for slot in (one, other))
        return InputError(f"the arrays in {path} do not match: {' but '.join(shapes)}")

    rows, start = {}, 0
    for part in (part for part in _PARTS if ("data", part) in arrays):
        data, labels = arrays["data", part], arrays["labels", part]
        if not data.ndim or not len(data):
            raise InputError(f"{keys['data', part]!r} in {path} has no rows")
        if data.shape[:1] != labels.shape[:1]:
            raise mismatch(("data", part), ("labels", part))
        for role in _ROLES:
            if arrays[role, part].shape[1:] != arrays[role, "train"].shape[1:]:
                raise mismatch((role, "train"), (role, part))
        # Joined, bytes from 0 to 255 and floats from 0 to 1 would pass for one scale.
        if data.ndim > 2 and data.dtype.kind != arrays["data", "train"].dtype.kind:
            raise InputError(f"{keys['data', part]!r} in {path} is {data.dtype}, unlike the training images")
        rows[part] = np.arange(start, start + len(data), dtype=np.int64)
        start += len(data)
    return rows


def _joined(arrays: dict[Slot, np.ndarray], role: str) -> np.ndarray:
    parts = [arrays.pop((role, part)) for part in _PARTS if (role, part) in arrays]
    return parts[0] if len(parts) == 1 else np.concatenate(parts)
