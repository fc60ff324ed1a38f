"""Labelled features or images in a NumPy .npz file."""

import math
import warnings
import zlib
from pathlib import Path
from zipfile import BadZipFile, ZipFile

import numpy as np
from numpy.lib import format as npy

from metahash_bench.data.dataset import Dataset
from metahash_bench.data.images import ArrayImages
from metahash_bench.data.labels import encode_labels, texts
from metahash_bench.errors import InputError

MAX_BYTES = 8 * 2**30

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


def load_npz(path: Path, name: str) -> Dataset:
    try:
        with ZipFile(path) as archive:
            keys = _keys(path, [member.removesuffix(".npy") for member in archive.namelist()])
            if (size := sum(_declared_bytes(archive, key) for key in keys.values())) > MAX_BYTES:
                raise InputError(
                    f"{path} unpacks to {size / 2**30:.1f} GiB; the limit is {MAX_BYTES >> 30} GiB"
                )
            arrays = {slot: npy.read_array(archive.open(f"{key}.npy")) for slot, key in keys.items()}
    except InputError:
        raise
    except (BadZipFile, zlib.error, ValueError, KeyError, EOFError, OSError) as error:
        raise InputError(
            f"{path} is not an .npz file as numpy.savez writes it, or is damaged ({error})"
        ) from error

    rows = _rows(path, keys, arrays)
    names = texts(arrays["names", ""]) if ("names", "") in arrays else None
    labels, class_names = encode_labels(_joined(arrays, "labels"), path, names)
    dataset = Dataset(name, labels, class_names)
    dataset.test = rows.pop("test" if "test" in rows else "val", None)
    if "database" in rows:
        dataset.database = rows.pop("database")
        dataset.train = np.concatenate(list(rows.values()))
    data = _joined(arrays, "data")
    if data.dtype.kind not in "biuf" or data.ndim not in (2, 3, 4) or not data.size:
        raise InputError(
            f"{keys['data', 'train']!r} in {path} is {data.dtype} of shape {data.shape}; "
            "give numbers of shape (n, features) or (n, height, width[, channels])"
        )
    if data.shape[2:] in [(), (1, 1)]:
        dataset.features = _features(path, data.reshape(len(data), -1))
    else:
        dataset.images = _images(path, data)
    return dataset


def _slot(key: str) -> tuple[str, str] | None:
    """The role and the part that a key such as x_train or test_labels names."""
    if key.lower() in _NAMES:
        return "names", ""
    first, _, second = key.lower().partition("_")
    for role, role_words in _ROLES.items():
        for part, part_words in _PARTS.items():
            if (first in role_words and second in part_words) or (
                second in role_words and first in part_words
            ):
                return role, part
    return None


def _keys(path: Path, found: list[str]) -> dict[tuple[str, str], str]:
    keys: dict[tuple[str, str], str] = {}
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


def _declared_bytes(archive: ZipFile, key: str) -> int:
    with archive.open(f"{key}.npy") as file:
        read_header = (
            npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
        )
        shape, _, dtype = read_header(file)
        stored = archive.getinfo(f"{key}.npy").file_size - file.tell()
    if dtype.hasobject:
        raise InputError(
            f"{key!r} in {archive.filename} holds pickled objects, which could run code; "
            "save it as numbers, or as text with .astype(str)"
        )
    count: int = math.prod(shape)
    if count * max(dtype.itemsize, 1) != stored:
        raise ValueError(f"{key!r} claims the shape {shape} but holds {stored} bytes")
    return stored


def _rows(
    path: Path, keys: dict[tuple[str, str], str], arrays: dict[tuple[str, str], np.ndarray]
) -> dict[str, np.ndarray]:
    """Each part's rows once the parts are joined, after checking that their shapes agree."""

    def mismatch(one: tuple[str, str], other: tuple[str, str]) -> InputError:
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


def _joined(arrays: dict[tuple[str, str], np.ndarray], role: str) -> np.ndarray:
    parts = [arrays.pop((role, part)) for part in _PARTS if (role, part) in arrays]
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def _features(path: Path, data: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        features = np.ascontiguousarray(data, np.float32)
    if (bad := np.flatnonzero(~np.isfinite(features).all(1))).size:
        raise InputError(
            f"{path} has NaN or infinite features in {len(bad)} of its rows, first in row {bad[0]}"
        )
    return features


def _images(path: Path, data: np.ndarray) -> ArrayImages:
    if data.ndim == 4 and data.shape[1] in (1, 3, 4) and data.shape[3] not in (1, 3, 4):
        data = data.transpose(0, 2, 3, 1)
    if data.dtype != np.uint8:
        low, high = data.min(), data.max()
        deep = data.dtype.kind == "u" and data.dtype.itemsize == 2
        white = 1 if high <= 1 else 65535 if deep and high > 255 else 255
        if not 0 <= low <= high <= white:
            raise InputError(
                f"the images in {path} have values from {low} to {high}; give pixels from 0 to 1 "
                "or from 0 to 255, or features of shape (n, features)"
            )
        pixels = np.empty(data.shape, np.uint8)
        for row, image in enumerate(data):
            pixels[row] = np.rint(image * (255 / white))
        data = pixels
    return ArrayImages(data)
