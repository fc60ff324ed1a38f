"""Hash codes made elsewhere, with their labels, from any of the supported files."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from metahash_bench.data.sources.common import array_reader, table_reader
from metahash_bench.errors import InputError

_SUFFIXES = (*array_reader.SUFFIXES, *table_reader.SUFFIXES)
_ARRAYS = ("query_codes", "query_labels", "db_codes", "db_labels")
_RUN_ARRAYS = ("queries", "query_labels", "database", "db_labels")


def locate(files: list[str]) -> tuple[list[str], dict[str, Any]]:
    """The four inputs as FILE or FILE:NAME and, from a run's codes.npz, the settings behind its scores."""
    if len(files) == len(_ARRAYS):
        return files, {}
    if len(files) > 1 or not files[0].lower().endswith((".npz", ".mat")):
        raise InputError(
            f"give four files ({', '.join(_ARRAYS)}), or one .npz or .mat file with those arrays"
        )
    if not (path := Path(files[0]).expanduser()).is_file():
        raise InputError(f"there is no file {path}")
    if not {"queries", "database", "bits"} <= {*(names := array_reader.array_names(path))}:
        return [f"{files[0]}:{name}" for name in _ARRAYS], {}
    if "db_labels" not in names:
        raise InputError(f"{path} is from a release that kept no labels; `run --from RUN` makes it with them")
    kept: list[str] = [name for name in ("bits", "k", "neighbours") if name in names]
    settings = (array if array.ndim else array.item() for array in array_reader.read_arrays(path, kept))
    return [f"{files[0]}:{name}" for name in _RUN_ARRAYS], dict(zip(kept, settings, strict=True))


def read_task(places: Sequence[str], bits: int | None, header: str | None) -> list[np.ndarray]:
    """Query codes, query labels, database codes and database labels, from four FILE or FILE:NAME.

    Codes are unpacked, and otherwise as stored. `header` says which text files have one: codes, labels,
    both or none.
    """
    kinds = ("codes", "labels") * 2
    arrays, names = zip(*(_read(*pair, header) for pair in zip(places, kinds, strict=True)), strict=True)
    for query, db in ((0, 2), (1, 3)):
        for column, (one, other) in enumerate(zip(names[query], names[db], strict=False), 1):
            if one.casefold() != other.casefold() and len(names[query]) > 1:
                raise InputError(
                    f"column {column} is {one!r} in {places[query]} but {other!r} in {places[db]}; "
                    "give both the same columns in the same order"
                )
    return [*_paired(arrays[:2], places[:2], bits), *_paired(arrays[2:], places[2:], bits)]


def _paired(
    arrays: Sequence[np.ndarray], places: Sequence[str], bits: int | None
) -> tuple[np.ndarray, np.ndarray]:
    (codes, labels), (code_place, label_place) = arrays, places
    if codes.ndim != 2 or not codes.size or codes.dtype.kind not in "biuf":
        raise InputError(
            f"{code_place} is {codes.dtype} {codes.shape}; codes are numbers of shape (items, bits)"
        )
    if labels.shape in ((len(codes), 1), (1, len(codes))):
        labels = labels.ravel()
    if labels.shape[:1] != codes.shape[:1]:
        raise InputError(
            f"{code_place} has shape {codes.shape} and {label_place} has shape {labels.shape}; "
            f"both need one row per item{_likely_cause(codes, labels, places)}"
        )
    return _unpacked(codes, bits, code_place), labels


def _read(place: str, kind: str, header: str | None) -> tuple[np.ndarray, tuple[str, ...]]:
    file, _, name = place.rpartition(":")
    named = file.lower().endswith(array_reader.SUFFIXES) and not place.lower().endswith(_SUFFIXES)
    path = Path(file if named else place).expanduser()
    if path.suffix.lower() not in _SUFFIXES:
        raise InputError(f"cannot read {place}; the file types are {', '.join(_SUFFIXES)}")
    if not path.is_file():
        raise InputError(f"there is no file {path}")
    if path.suffix.lower() in table_reader.SUFFIXES:
        return table_reader.read_table(path, kind, header in (kind, "both") if header else None)
    return array_reader.read_array(path, name if named else None), ()


def _likely_cause(codes: np.ndarray, labels: np.ndarray, places: Sequence[str]) -> str:
    text = any(place.lower().endswith(table_reader.SUFFIXES) for place in places)
    if text and labels.ndim and abs(len(labels) - len(codes)) == 1:
        return "; if a first row is a header, say so with --header codes, labels or both"
    if codes.shape[1] in labels.shape:
        return ", so transpose the codes"
    return ", so transpose the labels" if len(codes) in labels.shape else ""


def _unpacked(codes: np.ndarray, bits: int | None, place: str) -> np.ndarray:
    width = codes.shape[1]
    if bits == width:
        return codes
    low, high = codes.min(), codes.max()
    are_bytes = 0 <= low <= high <= 255 and (codes.dtype.kind != "f" or not (codes % 1).any())
    if bits is None:
        if are_bytes and high > 1:
            raise InputError(
                f"{place} has values up to {high:g}; if they are packed bytes, pass --bits "
                f"(at most {8 * width}); otherwise give only the bits, as 0/1 or ±1"
            )
        return codes
    if width != -(-bits // 8):
        raise InputError(
            f"{place} has {width} columns; {bits} bits need {bits}, or {-(-bits // 8)} if packed"
        )
    if not are_bytes:
        raise InputError(
            f"{place} has values from {low} to {high}; packed codes are whole numbers from 0 to 255"
        )
    unpacked = np.unpackbits(codes.astype(np.uint8), axis=1).view(bool)
    if unpacked[:, bits:].any():
        raise InputError(
            f"{place} has set bits after the first {bits}; if its bytes are filled from the lowest bit, "
            f"pass --bits {8 * width}, which gives the same distances"
        )
    return unpacked[:, :bits]
