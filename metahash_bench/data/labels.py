"""From labels as users hold them to class numbers or a multi-hot matrix. All other code calls this."""

import unicodedata
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from metahash_bench.errors import InputError

UNLABELLED = -1


def has_label(labels: np.ndarray) -> np.ndarray:
    return np.asarray(labels.any(axis=1) if labels.ndim == 2 else labels != UNLABELLED)


def class_sizes(labels: np.ndarray, classes: int) -> np.ndarray:
    return labels.sum(axis=0) if labels.ndim == 2 else np.bincount(labels + 1, minlength=classes + 1)[1:]


def encode_classes(y: ArrayLike, names: list[str] | None = None) -> tuple[np.ndarray, list[str]]:
    """A data set's labels and class names. None, NaN, blank text, -1 and a row of zeros are no label.

    `names` stand for the numbers from 0, or for the columns. Classes without a row are dropped.
    """
    given, known = _present(y)
    labels = np.full(len(known), UNLABELLED)
    if not known.any():
        return labels, []
    found, values = encode_labels(given if known.all() else given[known])
    if found.ndim == 2:
        labels = np.zeros((len(known), found.shape[1]), bool)
    labels[known] = found
    if given.ndim == 2 and names and len(names) != len(values):
        raise InputError(f"the labels have {len(values)} columns, but there are {len(names)} class names")
    return without_empty_classes(labels, values if isinstance(values[0], str) else _named(values, names))


def without_empty_classes(labels: np.ndarray, names: list[str]) -> tuple[np.ndarray, list[str]]:
    used = class_sizes(labels, len(names)) > 0
    names = [name for name, kept in zip(names, used, strict=True) if kept]
    return labels[:, used] if labels.ndim == 2 else np.append(used.cumsum() - 1, UNLABELLED)[labels], names


def _present(y: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """The labels, and a mask of the rows that have one."""
    try:
        given = np.asarray(y, object if isinstance(y, list) and isinstance(y[0], str | float) else None)
    except (ValueError, IndexError) as error:
        raise InputError("the labels must have one or more rows of equal length") from error
    given = given[:, 0] if given.shape[1:] == (1,) else given
    if given.ndim != 1:
        return (given := _array(given, "the labels")), has_label(given)
    if given.dtype.kind in "OTUS":
        return given, np.array(list(map(_is_label, given.tolist())), bool)
    is_binary = given.dtype.kind in "if" and (np.abs(given) == 1).all()  # −1 and 1 are two classes
    return given, (given == given) & ((given != UNLABELLED) | (is_binary and (given == 1).any()))


def _is_label(item: Any) -> bool:
    if isinstance(item, str | bytes):
        return bool(item.strip())
    if isinstance(item, Real):
        return item == item and item != UNLABELLED
    return str(item) not in ("None", "<NA>")


def _named(values: list[Any], names: list[str] | None) -> list[str]:
    """Values that mostly mean a measurement or a placeholder are no classes."""
    if fractions := [value for value in values if value % 1]:
        raise InputError(f"one label is {fractions[0]}, which is not a whole number")
    numbers = list(map(int, values))
    if numbers[0] < 0 and (names or numbers != [-1, 1]):
        raise InputError(f"one label is {numbers[0]}; number classes from 0, and give unlabelled rows -1")
    if names and numbers[-1] >= len(names):
        raise InputError(
            f"the labels run to {numbers[-1]}, but {len(names)} class names stand for 0 to {len(names) - 1}"
        )
    return [names[number] for number in numbers] if names else texts(numbers)


def encode_labels(*parts: ArrayLike, what: str = "the labels") -> tuple[np.ndarray, list[Any]]:
    """The parts' labels, joined, as int64 (n,) or bool (n, classes), and the value behind each class.

    A label is a number or a text, or a row with a column for each class. One-hot rows become class numbers.
    """
    arrays = [_array(part, what) for part in parts]
    if len({array.shape[1:] for array in arrays}) > 1:
        shapes = " and ".join(str(array.shape) for array in arrays)
        raise InputError(
            f"{what} have shapes {shapes}; give one label per row, or the same multi-hot columns"
        )
    if len({array.dtype.kind == "U" for array in arrays}) > 1:
        raise InputError(f"{what} must both be numbers or both be text")
    labels = np.concatenate(arrays)
    if labels.ndim == 2:
        one_hot = np.count_nonzero(labels) == len(labels) and labels.any(axis=1).all()
        return labels.argmax(axis=1) if one_hot else labels, list(range(labels.shape[1]))
    if labels.dtype.kind in "iu" and 0 <= labels.min() <= labels.max() < len(labels):  # this saves a sort
        used = np.bincount(labels) > 0
        return (used.cumsum() - 1)[labels], np.flatnonzero(used).tolist()
    values, numbers = np.unique(labels, return_inverse=True)
    if labels.dtype.kind == "U":
        values, merged = np.unique(texts(values), return_inverse=True)
        numbers = merged[numbers]
    return numbers.astype(np.int64), values.tolist()


def texts(values: ArrayLike) -> list[str]:
    """One spelling for each text: macOS stores accents decomposed, and MATLAB pads with spaces."""
    items = np.ravel(values).tolist()
    decoded = (item.decode(errors="backslashreplace") if isinstance(item, bytes) else item for item in items)
    return [unicodedata.normalize("NFC", str(item)).strip() for item in decoded]


def _array(part: ArrayLike, what: str) -> np.ndarray:
    try:
        labels = np.asarray(part)
    except ValueError as error:
        raise InputError(f"{what} must have rows of equal length") from error
    labels = labels[:, 0] if labels.shape[1:] == (1,) else labels
    if labels.dtype.kind in "OT":
        items = labels.ravel().tolist()
        if not any(all(isinstance(item, kind) for item in items) for kind in (str, bytes, Real)):
            raise InputError(f"{what} must be all text or all numbers, with none missing")
        labels = np.array(items).reshape(labels.shape)
    if not labels.size or labels.dtype.kind not in {1: "biufUS", 2: "biuf"}.get(labels.ndim, ""):
        raise InputError(
            f"{what} are {labels.dtype} of shape {labels.shape}; "
            "give one text or number for each row, or a 0/1 column for each class"
        )
    if labels.dtype.kind == "f" and not np.isfinite(labels).all():
        raise InputError(
            f"{what} hold NaN or infinite values, first in row {np.argwhere(~np.isfinite(labels))[0, 0]}"
        )
    if labels.ndim == 2 and labels.dtype != bool:
        hot = labels == 1
        if len(bad := np.argwhere(~hot & (labels != (-1 if labels.min() < 0 else 0)))):
            raise InputError(f"row {bad[0, 0]} of {what} holds {labels[tuple(bad[0])]}; use 0 and 1")
        return hot
    if labels.dtype == np.uint64:
        return labels.astype(np.int64)  # beside signed integers it would be rounded to float
    return np.strings.decode(labels, "utf-8", "backslashreplace") if labels.dtype.kind == "S" else labels
