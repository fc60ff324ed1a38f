"""Hash codes made elsewhere, with their labels, from any of the supported files."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from metahash_bench.data import array_files, code_tables
from metahash_bench.errors import InputError

_SUFFIXES = (*array_files.SUFFIXES, *code_tables.SUFFIXES)


def read_task(sources: Sequence[str], bits: int | None, header: str | None) -> list[np.ndarray]:
    """Query codes, query labels, database codes and database labels, from four FILE or FILE:NAME.

    Codes are unpacked, and otherwise as stored. `header` says which text files have one: codes, labels,
    both or none.
    """
    kinds = ("codes", "labels") * 2
    arrays, names = zip(*(_read(*pair, header) for pair in zip(sources, kinds, strict=True)), strict=True)
    for query, db in ((0, 2), (1, 3)):
        for column, (one, other) in enumerate(zip(names[query], names[db], strict=False), 1):
            if one.casefold() != other.casefold() and len(names[query]) > 1:
                raise InputError(
                    f"column {column} is {one!r} in {sources[query]} but {other!r} in {sources[db]}; "
                    "give both the same columns in the same order"
                )
    return [*_paired(arrays[:2], sources[:2], bits), *_paired(arrays[2:], sources[2:], bits)]


def _paired(
    arrays: Sequence[np.ndarray], sources: Sequence[str], bits: int | None
) -> tuple[np.ndarray, np.ndarray]:
    (codes, labels), (code_source, label_source) = arrays, sources
    if codes.ndim != 2 or not codes.size or codes.dtype.kind not in "biuf":
        raise InputError(
            f"{code_source} is {codes.dtype} {codes.shape}; codes are numbers of shape (items, bits)"
        )
    if labels.shape in ((len(codes), 1), (1, len(codes))):
        labels = labels.ravel()
    if labels.shape[:1] != codes.shape[:1]:
        raise InputError(
            f"{code_source} has shape {codes.shape} and {label_source} has shape {labels.shape}; "
            f"both need one row per item{_likely_cause(codes, labels, sources)}"
        )
    return _unpacked(codes, bits, code_source), labels


def _read(source: str, kind: str, header: str | None) -> tuple[np.ndarray, tuple[str, ...]]:
    file, _, name = source.rpartition(":")
    named = file.lower().endswith(array_files.SUFFIXES) and not source.lower().endswith(_SUFFIXES)
    path = Path(file if named else source).expanduser()
    if path.suffix.lower() not in _SUFFIXES:
        raise InputError(f"cannot read {source}; the file types are {', '.join(_SUFFIXES)}")
    if not path.is_file():
        raise InputError(f"there is no file {path}")
    if path.suffix.lower() in code_tables.SUFFIXES:
        return code_tables.read_table(path, kind, header in (kind, "both") if header else None)
    return array_files.read_array(path, name if named else None), ()


def _likely_cause(codes: np.ndarray, labels: np.ndarray, sources: Sequence[str]) -> str:
    text = any(source.lower().endswith(code_tables.SUFFIXES) for source in sources)
    if text and labels.ndim and abs(len(labels) - len(codes)) == 1:
        return "; if a first row is a header, say so with --header codes, labels or both"
    if codes.shape[1] in labels.shape:
        return ", so transpose the codes"
    return ", so transpose the labels" if len(codes) in labels.shape else ""


def _unpacked(codes: np.ndarray, bits: int | None, source: str) -> np.ndarray:
    width = codes.shape[1]
    if bits == width:
        return codes
    low, high = codes.min(), codes.max()
    are_bytes = 0 <= low <= high <= 255 and (codes.dtype.kind != "f" or not (codes % 1).any())
    if bits is None:
        if are_bytes and high > 1:
            raise InputError(
                f"{source} has values up to {high:g}; if they are packed bytes, pass --bits "
                f"(at most {8 * width}); otherwise give only the bits, as 0/1 or ±1"
            )
        return codes
    if width != -(-bits // 8):
        raise InputError(
            f"{source} has {width} columns; {bits} bits need {bits}, or {-(-bits // 8)} if packed"
        )
    if not are_bytes:
        raise InputError(
            f"{source} has values from {low} to {high}; packed codes are whole numbers from 0 to 255"
        )
    unpacked = np.unpackbits(codes.astype(np.uint8), axis=1).view(bool)
    if unpacked[:, bits:].any():
        raise InputError(
            f"{source} has set bits after the first {bits}; if its bytes are filled from the lowest bit, "
            f"pass --bits {8 * width}, which gives the same distances"
        )
    return unpacked[:, :bits]
