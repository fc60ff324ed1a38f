"""Hash codes or their labels in a text file, a row for each item."""

import re
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

import numpy as np
import pyarrow as pa

from metahash_bench.data.sources.common.table_labels import MISSING, number_of
from metahash_bench.data.sources.common.table_reader import Table, distinct_texts, read_text
from metahash_bench.errors import InputError


@dataclass(frozen=True)
class _Cells:
    """Positions among the distinct `texts`, so that each is parsed once."""

    table: Table
    texts: list[str]
    positions: np.ndarray
    skipped_rows: int
    skipped_columns: int

    def refuse(self, wrong: list[bool], problem: str) -> None:
        """Name the first cell whose text is marked `wrong`, if there is one."""
        if (marks := np.array(wrong)[self.positions]).any():
            row, column = np.unravel_index(marks.argmax(), marks.shape)
            name, text = (
                self.table.names[column + self.skipped_columns],
                self.texts[self.positions[row, column]],
            )
            self.table.refuse(row + self.skipped_rows, name, text, problem)

    def integers(self, problem: str) -> np.ndarray:
        whole = [
            int(x) if x is not None and abs(x) < 2**63 and x == int(x) else None
            for x in map(_number, self.texts)
        ]
        self.refuse([value is None for value in whole], problem)
        values = np.array([value or 0 for value in whole])
        return (values.astype(np.int16) if abs(values).max() < 2**15 else values)[self.positions]


def read_table(path: Path, kind: str, header: bool | None) -> tuple[np.ndarray, tuple[str, ...]]:
    """The "codes" or "labels" in a file, and its column names. `header` is None if nobody has said."""
    table = read_text(path)
    first = table.first_row()
    row_names = len(first) > 1 and not first[0] and all(first[1:]) and header is not False  # of pandas and R
    row_names = row_names and len(table.cells[0].unique()) == len(table) > 3
    if header is None:
        below = table.cells[-1][-1].as_py()
        if kind == "codes" and len(first) == 1:  # a word above strings of bits or of hexadecimal digits
            header = not re.fullmatch(r"(0x)?[\da-f]+", first[0], re.I) and not _is_number(first[0])
        else:
            header = row_names or (not any(map(_is_number, first)) and _is_number(below))
        if not header and len(first) > 2 and first == [str(i) for i in range(len(first))]:
            raise InputError(
                f"the first row of {path} counts 0, 1, 2, … and may be a header; "
                "say which files have one with --header codes, labels, both or none"
            )
    columns = (table.below_header() if header else table).cells.columns[row_names:]
    texts, positions = distinct_texts(pa.chunked_array([chunk for c in columns for chunk in c.chunks]))
    cells = _Cells(table, texts, positions.reshape(len(columns), -1).T, header, row_names)
    return _codes(cells) if kind == "codes" else _labels(cells), tuple(first[row_names:] * header)


def _codes(cells: _Cells) -> np.ndarray:
    if cells.positions.shape[1] == 1 and max(map(len, cells.texts)) > 2 - (
        not "".join(cells.texts).strip("01")
    ):
        length = len(cells.texts[cells.positions[0, 0]])
        cells.refuse(
            [len(text) != length for text in cells.texts], f"is not a string of {length} bits or digits"
        )
        return np.array(cells.texts)[cells.positions[:, 0]]
    return cells.integers("is not 0/1, ±1 or a packed byte; give bits only, with real values thresholded")


def _labels(cells: _Cells) -> np.ndarray:
    """One column of whole numbers or of text, or a column of 0 and 1 for each class."""
    texts, lines = cells.texts, np.asarray(cells.table.lines)
    cells.refuse([text.lower() in MISSING for text in texts], "stands for a missing label")
    advice = "give one column of whole numbers or of text, or a column of 0 and 1 per class"
    if cells.positions.shape[1] > 1:
        cells.refuse([_number(text) not in (0, 1) for text in texts], f"is not 0 or 1; {advice}")
    if any(map(_is_number, texts)):
        return cells.integers(f"is not a whole number, as other labels are; {advice}")
    if len(gaps := np.flatnonzero(np.diff(lines) > 1)):
        raise InputError(f"{cells.table.path}, line {lines[gaps[0]] + 1} is empty; fill it in or remove it")
    cells.refuse([any(mark in text for mark in "|;\t") for text in texts], f"may be several labels; {advice}")
    spellings: dict[str, str] = {}
    clashes = [spellings.setdefault(text.casefold(), text) != text for text in texts]
    cells.refuse(clashes, "differs from an earlier label only in case; spell each class one way")
    return np.array(texts, object)[cells.positions[:, 0]]


def _number(text: str) -> Decimal | None:
    return number_of({"false": "0", "true": "1"}.get(text.lower(), text))


def _is_number(text: str) -> bool:
    return _number(text) is not None
