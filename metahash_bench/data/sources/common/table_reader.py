"""Hash codes or labels in a CSV file, a row per item."""

import csv
import io
import re
import unicodedata
from array import array
from collections import defaultdict
from dataclasses import dataclass
from decimal import Decimal
from itertools import compress, count
from pathlib import Path

import numpy as np

from metahash_bench.errors import InputError

MAX_BYTES = 2**30
SUFFIXES = (".csv", ".tsv", ".txt")

_NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)(e[-+]?[0-9]{1,3})?", re.IGNORECASE)
_WORDS = {"false": Decimal(0), "true": Decimal(1)}
_MISSING = {"", "na", "n/a", "#n/a", "<na>", "nan", "null", "-", "?"}


@dataclass(frozen=True)
class _Table:
    """Cells as positions in the list of distinct `texts`, so that each is parsed once. Position 0 is ""."""

    path: Path
    texts: list[str]
    cells: np.ndarray
    lines: np.ndarray
    names: tuple[str, ...] = ()

    def row(self, i: int) -> list[str]:
        return [self.texts[cell] for cell in self.cells[i]]

    def used(self) -> list[bool]:
        used = np.zeros(len(self.texts), bool)
        used[self.cells] = True
        return used.tolist()

    def refuse(self, wrong: list[bool], problem: str) -> None:
        """Name the first cell whose text is marked `wrong`, if there is one."""
        marks = np.array(wrong)[self.cells]
        if marks.any():
            row, column = np.unravel_index(marks.argmax(), marks.shape)
            text = self.texts[self.cells[row, column]]
            raise InputError(
                f"{self.path}, line {self.lines[row]}, column {column + 1}: {text[:40]!r} {problem}"
            )


def read_table(path: Path, kind: str, header: bool | None) -> tuple[np.ndarray, tuple[str, ...]]:
    """The "codes" or "labels" in a file, and its column names. `header` is None if nobody has said."""
    table = _body(_read(path), header)
    return _codes(table) if kind == "codes" else _labels(table), table.names


def _codes(table: _Table) -> np.ndarray:
    """Whole numbers, or in a single column, strings such as 0110."""
    texts = list(compress(table.texts, table.used()))
    if table.cells.shape[1] == 1 and max(map(len, texts)) > 1 and not "".join(texts).strip("01"):
        bits = len(table.row(0)[0])
        table.refuse([len(text) != bits for text in table.texts], f"is not a string of {bits} bits")
        digits = "".join(table.texts[cell] for cell in table.cells[:, 0]).encode()
        return np.frombuffer(digits, np.uint8).reshape(-1, bits) == ord("1")
    return _integers(table, "is not 0/1, ±1 or a packed byte; give bits only, with real values thresholded")


def _labels(table: _Table) -> np.ndarray:
    """One column of whole numbers or of text, or a column of 0 and 1 per class."""
    table.refuse([text.lower() in _MISSING for text in table.texts], "stands for a missing label")
    advice = "give one column of whole numbers or of text, or a column of 0 and 1 per class"
    if table.cells.shape[1] > 1:
        table.refuse([_number(text) not in (0, 1) for text in table.texts], f"is not 0 or 1; {advice}")
    if any(_number(text) is not None for text in compress(table.texts, table.used())):
        return _integers(table, f"is not a whole number, as other labels are; {advice}")
    if len(gaps := np.flatnonzero(np.diff(table.lines) > 1)):
        line = table.lines[gaps[0]] + 1
        raise InputError(f"{table.path}, line {line} is empty; fill in its label or remove it")
    spellings: dict[str, str] = {}
    pairs = zip(table.texts, table.used(), strict=True)
    clashes = [used and spellings.setdefault(text.casefold(), text) != text for text, used in pairs]
    table.refuse(clashes, "differs from an earlier label only in case; spell each class one way")
    return np.array(table.texts, object)[table.cells[:, 0]]


def _read(path: Path) -> _Table:
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is over {MAX_BYTES >> 30} GiB, the limit for text; save it as .npy")
    try:
        content = path.read_text("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text; save it as CSV UTF-8") from error
    delimiter = _delimiter(content)
    lines = (line.strip() if delimiter == " " else line for line in io.StringIO(content))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    positions: dict[str, int] = defaultdict(count(1).__next__, {"": 0})
    cells, line_numbers, width = array("i"), array("i"), 0
    try:
        for row in reader:
            if not any(map(str.strip, row)):
                continue
            if len(row) != (width := width or len(row)):
                raise InputError(
                    f"{path}, line {reader.line_num} has {len(row)} cells and line {line_numbers[0]} has "
                    f"{width}; give equal rows, no title or notes, and quote text that holds {delimiter!r}"
                )
            cells.extend(map(positions.__getitem__, row))
            line_numbers.append(reader.line_num)
    except csv.Error as error:
        raise InputError(f"{path}, line {reader.line_num}: {error}") from error
    if not cells:
        raise InputError(f"{path} is empty")
    matrix = np.frombuffer(cells, np.intc).reshape(-1, width)
    filled = np.flatnonzero(matrix.any(axis=0))
    texts = [" ".join(unicodedata.normalize("NFC", text).split()) for text in positions]
    return _Table(path, texts, matrix[:, filled[0] : filled[-1] + 1], np.array(line_numbers))


def _delimiter(content: str) -> str:
    bare = re.sub('"[^"]*"', "x", content)
    for delimiter in "\t;,|":
        if delimiter in bare:
            return delimiter
    # Spaces part numbers, as in np.savetxt, but not the words of a label.
    last = bare.rstrip().rpartition("\n")[2].split()
    return " " if len(last) > 1 and all(_number(text) is not None for text in last) else ","


def _body(table: _Table, header: bool | None) -> _Table:
    """The table without its header row, and without the row names that pandas and R write."""
    first = table.row(0)
    row_names = len(first) > 1 and not first[0] and all(first[1:]) and header is not False
    row_names = row_names and len(np.unique(table.cells[:, 0])) == len(table.cells) > 3
    if header is None:
        words = all(_number(text) is None for text in first)
        header = row_names or (words and any(_number(text) is not None for text in table.texts))
        if not header and len(first) > 2 and first == [str(i) for i in range(len(first))]:
            raise InputError(
                f"the first row of {table.path} counts 0, 1, 2, … and may be a header; "
                "say which files have one with --header codes, labels, both or none"
            )
    if len(table.cells) == header:
        raise InputError(f"{table.path} has no rows below its header")
    names = tuple(first[row_names:]) if header else ()
    return _Table(table.path, table.texts, table.cells[header:, row_names:], table.lines[header:], names)


def _integers(table: _Table, problem: str) -> np.ndarray:
    numbers = [_number(text) for text in table.texts]
    whole = [int(x) if x is not None and abs(x) < 2**63 and x == int(x) else None for x in numbers]
    table.refuse([value is None for value in whole], problem)
    values = np.array([value or 0 for value in whole])
    return (values.astype(np.int16) if abs(values).max() < 2**15 else values)[table.cells]


def _number(text: str) -> Decimal | None:
    text = text.replace("−", "-")
    return Decimal(text) if _NUMBER.fullmatch(text) else _WORDS.get(text.lower())
