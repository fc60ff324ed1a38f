"""Hash codes made elsewhere, with their labels, from any of the supported files."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from metahash_bench.data.sources.common.array_keys import slots
from metahash_bench.data.sources.common.array_reader import SUFFIXES, ArrayFile
from metahash_bench.data.sources.common.code_forms import from_text, unpacked
from metahash_bench.errors import InputError

_TEXT = (".csv", ".tsv", ".txt")
_SLOTS = [(role, part) for part in ("test", "database") for role in ("codes", "labels")]
_ARRAYS = "query_codes, query_labels, db_codes, db_labels"
_RUN_ARRAYS = ("queries", "query_labels", "database", "db_labels")
_SETTINGS = ("bits", "k", "neighbours", "unmatched", "ranking", "query_keys", "db_keys")


def locate(files: list[str]) -> tuple[list[str], dict[str, Any]]:
    """The four inputs as FILE or FILE:NAME and, from a run's codes.npz, the settings behind its scores."""
    if len(files) == len(_SLOTS):
        return files, {}
    if len(files) > 1 or files[0].lower().endswith(_TEXT):
        raise InputError(f"give four files ({_ARRAYS}), or one file with those arrays")
    file = ArrayFile(_existing(files[0]))
    if not {"queries", "database", "bits"} <= {*file.names}:
        keys = slots(file.names, {}, file.path)
        keys = {(role.replace("data", "codes"), part): key for (role, part), key in keys.items()} | keys
        if not all(slot in keys for slot in _SLOTS):
            raise InputError(
                f"{file.path} holds {', '.join(file.names)}; it needs {_ARRAYS}, or give four times FILE:NAME"
            )
        return [f"{files[0]}:{keys[slot]}" for slot in _SLOTS], {}
    if "db_labels" not in file.names:
        raise InputError(
            f"{file.path} is from a release that kept no labels; `run --from RUN` makes it with them"
        )
    settings = {name: file[name] for name in _SETTINGS if name in file.names}
    return [f"{files[0]}:{name}" for name in _RUN_ARRAYS], {
        n: a if a.ndim else a.item() for n, a in settings.items()
    }


def read_labels(path: Path) -> np.ndarray:
    return _read(str(path), "labels", None)[0]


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
    if codes.dtype.kind in "OSU" and codes.size and codes.size in codes.shape:
        codes = from_text(codes, bits, code_place)
    codes = (
        codes[:, None]
        if codes.ndim == 1 and codes.dtype.kind in "iu" and codes.itemsize > 1 and bits
        else codes
    )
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
    return unpacked(codes, bits, code_place), labels


def _read(place: str, kind: str, header: str | None) -> tuple[np.ndarray, tuple[str, ...]]:
    start, _, name = place.rpartition(":")
    named = start.lower().endswith(SUFFIXES) and not place.lower().endswith((*SUFFIXES, *_TEXT))
    path = _existing(start if named else place)
    if path.suffix.lower() in _TEXT:
        from metahash_bench.data.sources.common.code_tables import read_table

        return read_table(path, kind, header in (kind, "both") if header else None)
    file = ArrayFile(path)
    if not named and len(file.names) != 1:
        raise InputError(f"{path} holds {', '.join(file.names) or 'nothing'}; name each array as FILE:NAME")
    return file[name if named else file.names[0]], ()


def _existing(file: str) -> Path:
    if not (path := Path(file).expanduser()).is_file():
        raise InputError(f"there is no file {path}")
    return path


def _likely_cause(codes: np.ndarray, labels: np.ndarray, places: Sequence[str]) -> str:
    text = any(place.lower().endswith(_TEXT) for place in places)
    if text and labels.ndim and abs(len(labels) - len(codes)) == 1:
        return "; if a first row is a header, say so with --header codes, labels or both"
    if codes.shape[1] in labels.shape:
        return ", so transpose the codes"
    return ", so transpose the labels" if len(codes) in labels.shape else ""
