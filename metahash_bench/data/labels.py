"""From labels as users store them to class numbers or a multi-hot matrix."""

import numpy as np

from metahash_bench.data.listing import nfc
from metahash_bench.errors import InputError


def encode_labels(
    raw: np.ndarray, where: object, names: list[str] | None = None
) -> tuple[np.ndarray, list[str]]:
    """Labels and class names from text, whole numbers or 0/1 columns. One-hot rows become class numbers."""
    if raw.ndim == 2 and raw.shape[1] == 1:
        raw = raw[:, 0]
    if raw.ndim == 1 and raw.dtype.kind in "US":
        return _from_text(raw, where)
    if raw.ndim == 1 and raw.dtype.kind in "biuf":
        return _from_numbers(raw, where, names)
    if raw.ndim == 2 and raw.dtype.kind in "biuf":
        return _from_columns(raw, where, names)
    raise InputError(
        f"the labels in {where} are {raw.dtype} of shape {raw.shape}; "
        "give one text or whole number for each row, or a 0/1 column for each class"
    )


def texts(array: np.ndarray) -> list[str]:
    values = array.reshape(-1).tolist()
    return [
        nfc(v.decode(errors="backslashreplace") if isinstance(v, bytes) else str(v)).strip() for v in values
    ]


def _from_text(raw: np.ndarray, where: object) -> tuple[np.ndarray, list[str]]:
    values = texts(raw)
    if "" in values:
        raise InputError(f"row {values.index('')} of {where} has a blank label")
    names, labels = np.unique(values, return_inverse=True)
    return labels.astype(np.int64), names.tolist()


def _from_numbers(raw: np.ndarray, where: object, names: list[str] | None) -> tuple[np.ndarray, list[str]]:
    if raw.dtype.kind == "f" and (bad := np.flatnonzero(~np.isfinite(raw) | (raw != raw.round()))).size:
        raise InputError(f"row {bad[0]} of {where} has the label {raw[bad[0]]}, which is not a whole number")
    values, labels = np.unique(raw, return_inverse=True)
    numbers = [int(value) for value in values]
    if numbers[0] < 0 and numbers != [-1, 1]:
        raise InputError(
            f"{where} has the label {numbers[0]}; remove unlabelled rows and number classes from 0"
        )
    if names is None:
        return labels.astype(np.int64), [str(number) for number in numbers]
    if numbers[0] < 0 or numbers[-1] >= len(names):
        raise InputError(
            f"{where} has labels from {numbers[0]} to {numbers[-1]}, "
            f"but its {len(names)} class names stand for 0 to {len(names) - 1}"
        )
    return raw.astype(np.int64), names


def _from_columns(raw: np.ndarray, where: object, names: list[str] | None) -> tuple[np.ndarray, list[str]]:
    hot = raw == 1
    if len(bad := np.argwhere(~hot & (raw != 0))):
        raise InputError(f"row {bad[0, 0]} of {where} has {raw[tuple(bad[0])]} among its labels; use 0 and 1")
    names = names or [str(column) for column in range(hot.shape[1])]
    if len(names) != hot.shape[1]:
        raise InputError(f"{where} has {hot.shape[1]} label columns but {len(names)} class names")
    return (hot.argmax(1).astype(np.int64) if (hot.sum(1) == 1).all() else hot), names
