import warnings
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from metahash_bench.data.dataset import Dataset, checked_data
from metahash_bench.data.images.finding import entries
from metahash_bench.data.labels import UNLABELLED, texts
from metahash_bench.data.matrix import row_blocks, stacked
from metahash_bench.data.parts import POOL, part_rows, parts_of_rows, rank, spans
from metahash_bench.data.sources.common.array_keys import Slot, slots
from metahash_bench.data.sources.common.array_reader import SUFFIXES, ArrayFile
from metahash_bench.data.sources.common.code_reader import read_labels
from metahash_bench.data.sources.common.hdf5_files import METRIC
from metahash_bench.errors import InputError
from metahash_bench.registry import register_source

NO_LABELS = "none"

_RECOMPUTED = ("neighbors", "distances", METRIC)  # of ann-benchmarks
_UNIT_LENGTH = {"angular": True, "cosine": True, "normalized": True, "euclidean": False, "hamming": False}


@register_source("arrays")
def load_arrays(
    path: Path, data: str | None = None, labels: str | None = None, label_file: Path | None = None
) -> Dataset:
    """Features or images in .npy, .npz, .mat, .pt, safetensors or HDF5: one file, or a folder of them."""
    files = _files(path, label_file is None and labels is None)
    keys = _keys(path, list(files), data, NO_LABELS if label_file else labels)
    arrays = {slot: files[key][0][files[key][1]] for slot, key in keys.items()}
    if label_file:
        if len(parts := [part for role, part in arrays if role == "data"]) > 1:
            raise InputError(f"dataset.label_file serves one matrix, and {path} has {len(parts)}")
        arrays["labels", parts[0]], keys["labels", parts[0]] = read_labels(label_file), label_file.name
    try:
        dataset = _dataset(keys, arrays)
        return _for_metric(dataset, texts(files[METRIC][0][METRIC])[0]) if METRIC in files else dataset
    except InputError as error:
        raise InputError(f"in {path}, {error}") from error


def _files(path: Path, with_labels_beside: bool) -> dict[str, tuple[ArrayFile, str]]:
    """The file and the name of each array. In a folder, a file's name is part of its arrays' keys."""
    if not path.is_dir():
        found = {name: (file, name) for file in [ArrayFile(path)] for name in file.names}
        if with_labels_beside and list(found) == [path.stem] and (own := slots(found, {}, path)):
            for other in (Path(entry) for entry in entries(path.parent) if entry.name.endswith(path.suffix)):
                if ("labels", next(iter(own))[1]) in slots([other.stem], {}, path):
                    found[other.stem] = ArrayFile(other), other.stem
        return found
    files = [ArrayFile(Path(e)) for e in entries(path) if e.name.lower().endswith(SUFFIXES) and e.is_file()]
    return {
        file.path.stem if len(file.names) == 1 else f"{file.path.stem}/{name}": (file, name)
        for file in files
        for name in file.names
    }


def _keys(path: Path, found: list[str], data: str | None, labels: str | None) -> dict[Slot, str]:
    holds = f"{path} holds {', '.join(found) or 'no arrays'}"
    keys = {
        slot: key
        for slot, key in slots(found, {"data": data, "labels": labels}, path).items()
        if slot[0] != "codes"
    }
    others = [key for key in found if key not in (*keys.values(), *_RECOMPUTED)]
    if not data and not any(role == "data" for role, _ in keys):
        if others == ["arr_0", "arr_1"] and not labels:
            return keys | {("data", POOL): "arr_0", ("labels", POOL): "arr_1"}
        keys |= {("data", POOL): others.pop()} if len(others) == 1 else {}
    roles = {role for role, _ in keys}
    if "data" not in roles or any(
        ("data", part) not in keys for role, part in keys if role in ("labels", "ids")
    ):
        raise InputError(
            f"{holds}; it needs x and y, or pairs such as x_train and y_train; "
            "dataset.data and dataset.labels name other words for x and y"
        )
    if "labels" not in roles and labels != NO_LABELS and (labels or others):
        raise InputError(f"{holds}; name the labels as dataset.labels=KEY, or set dataset.labels={NO_LABELS}")
    if others:
        warnings.warn(f"these arrays in {path} are not used: {', '.join(others)}", stacklevel=2)
    return keys


def _dataset(keys: Mapping[Slot, str], arrays: dict[Slot, np.ndarray]) -> Dataset:
    def mismatch(one: Slot, other: Slot) -> InputError:
        shapes = (f"{keys[slot]!r} has shape {arrays[slot].shape}" for slot in (one, other))
        return InputError(f"the arrays do not match: {' but '.join(shapes)}")

    parts = sorted((part for role, part in arrays if role == "data"), key=rank)
    firsts: dict[str, Slot] = {}
    for part in parts:
        x, y = arrays["data", part], arrays.get(("labels", part))
        if not x.ndim or not len(x):
            raise InputError(f"{keys['data', part]!r} has no rows")
        if y is not None:
            if not (aligned := _rows_first(x, y)):
                raise mismatch(("data", part), ("labels", part))
            arrays["data", part], arrays["labels", part] = aligned
        for slot in (slot for role in ("data", "labels") if (slot := (role, part)) in arrays):
            mine, first = arrays[slot], arrays[firsts.setdefault(slot[0], slot)]
            if mine.shape[1:] != first.shape[1:] or (mine.dtype.kind in "OSU") != (first.dtype.kind in "OSU"):
                raise mismatch(firsts[slot[0]], slot)
            # Joined, bytes from 0 to 255 and floats from 0 to 1 would pass for one scale.
            if mine.ndim > 2 and mine.dtype.kind != first.dtype.kind:
                raise InputError(f"{keys[slot]!r} is {mine.dtype}, unlike the training images")
    sizes = {part: len(arrays["data", part]) for part in parts}
    members, total = spans(sizes.items()), sum(sizes.values())
    if ("part", POOL) in arrays:
        if len(parts) > 1 or arrays["part", POOL].size != total:
            raise mismatch(("data", parts[0]), ("part", POOL))
        members = parts_of_rows(*np.unique(texts(arrays["part", POOL]), return_inverse=True), {}, "the file")
    rows = part_rows(members)
    if ("trusted", POOL) in arrays:
        rows["trusted"] = _marked(arrays["trusted", POOL].ravel(), (total, sizes[parts[0]]))
    ids = [arrays["ids", part].ravel() for part in parts if ("ids", part) in arrays]
    return Dataset.of(
        checked_data([arrays.pop(("data", part)) for part in parts]),
        _labels(arrays, sizes, arrays[firsts["labels"]]) if "labels" in firsts else None,
        arrays.get(("names", POOL)),
        np.concatenate([texts(own) for own in ids]) if len(ids) == len(parts) else None,
        **rows,
    )


def _rows_first(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """MATLAB's users often keep a column for each item, of the data, the labels or both."""
    y = y.ravel() if y.ndim == 2 and 1 in y.shape else y
    forms = ((data, labels) for data in (x, np.moveaxis(x, -1, 0)) for labels in (y, y.T))
    return next(((data, labels) for data, labels in forms if labels.shape[:1] == data.shape[:1]), None)


def _labels(arrays: Mapping[Slot, np.ndarray], sizes: Mapping[str, int], like: np.ndarray) -> np.ndarray:
    """A part without labels gets blank ones."""
    blank = False if like.ndim > 1 else "" if like.dtype.kind in "OSU" else UNLABELLED
    return np.concatenate(
        [
            arrays.get(("labels", part), np.full((size, *like.shape[1:]), blank))
            for part, size in sizes.items()
        ]
    )


def _marked(marks: np.ndarray, lengths: tuple[int, ...]) -> np.ndarray:
    """From a mask over all rows or over the first part's, or from row numbers."""
    return np.flatnonzero(marks) if len(marks) in lengths and np.isin(marks, (0, 1)).all() else marks


def _for_metric(dataset: Dataset, metric: str) -> Dataset:
    """At unit length, Euclidean neighbours are the neighbours by angle."""
    if metric not in _UNIT_LENGTH:
        raise InputError(f"the distance {metric!r} is unsupported; these are read: {', '.join(_UNIT_LENGTH)}")
    if _UNIT_LENGTH[metric] and dataset.features is not None:
        blocks = row_blocks(dataset.features)
        dataset.features = stacked(b / np.linalg.norm(b, axis=1, keepdims=True).clip(1e-30) for b in blocks)
    return dataset
