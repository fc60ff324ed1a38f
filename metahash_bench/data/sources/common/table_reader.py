"""CSV, TSV and Parquet files, read by pyarrow, with messages that name the cell."""

import csv
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NoReturn, Self

import numpy as np
import pyarrow as pa
from pyarrow import compute as pc
from pyarrow import csv as arrow_csv
from pyarrow import parquet

from metahash_bench.data.labels import texts
from metahash_bench.errors import InputError

MAX_TEXT_BYTES = 2**30
TEXT_SUFFIXES, PARQUET_SUFFIXES = (".csv", ".tsv", ".txt", ".tab"), (".parquet", ".pq")
NUMBER = r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,3})?"

_ROWS_PER_BLOCK = 8192


@dataclass(frozen=True)
class Table:
    """`cells` is an Arrow table of text, or an open Parquet file. `lines` are the rows' places in text."""

    path: Path
    names: list[str]
    cells: Any
    lines: np.ndarray | None = None
    separator: str = ","

    def __len__(self) -> int:
        return self.cells.metadata.num_rows if self.lines is None else len(self.lines)

    def column(self, name: str) -> Any:
        return self.cells.read([name])[0] if self.lines is None else self.cells[self.names.index(name)]

    def blocks(self, names: Sequence[str], size: int = _ROWS_PER_BLOCK) -> Iterator[list[Any]]:
        """The columns, some rows at a time."""
        if self.lines is None:
            return ([batch[name] for name in names] for batch in self.cells.iter_batches(size, columns=names))
        return (batch.columns for batch in self.cells.select(map(self.names.index, names)).to_batches(size))

    def first_row(self) -> list[str]:
        """Of text."""
        return [column[0].as_py() for column in self.cells.columns]

    def examples(self) -> dict[str, Any]:
        """Each column's first value that is not blank, if one of the first rows has one."""
        heads = next(self.blocks(self.names, 20)) if self.lines is None else self.cells.slice(0, 20).columns
        found = (next((v for v in head.to_pylist() if v not in (None, "")), "") for head in heads)
        return dict(zip(self.names, found, strict=True))

    def distinct(self, name: str) -> tuple[list[str], np.ndarray]:
        """A column's different texts, and each row's position among them."""
        column = self.column(name)
        try:
            return distinct_texts(column.cast(pa.large_string()))
        except pa.ArrowException:
            raise InputError(f"the column {name!r} of {self.path} holds {column.type}, not text") from None

    def class_names(self, name: str) -> list[str] | None:
        """Those that Hugging Face's files keep for a column of numbers."""
        notes = (self.cells.schema_arrow.metadata or {}) if self.lines is None else {}
        column = json.loads(notes.get(b"huggingface", "{}")).get("info", {}).get("features", {}).get(name, {})
        return (column[0] if isinstance(column, list) else column.get("feature", column)).get("names")

    def below_header(self) -> Self:
        assert self.lines is not None
        if len(self) < 2:
            raise InputError(f"{self.path} has no rows below its header")
        names = texts(self.first_row())
        return replace(self, names=names, cells=self.cells.slice(1), lines=self.lines[1:])

    def refuse(self, row: int | np.integer, name: str, value: object, problem: str) -> NoReturn:
        place = f"row {row + 1}" if self.lines is None else f"line {self.lines[row]}"
        raise InputError(f"{self.path}, {place}, column {name}: {str(value)[:40]!r} {problem}")


def distinct_texts(column: Any) -> tuple[list[str], np.ndarray]:
    encoded = column.fill_null("").dictionary_encode().combine_chunks()
    values = np.array(encoded.dictionary.to_pylist(), object)
    return [" ".join(text.split()) for text in texts(values)], np.asarray(encoded.indices)


def read_parquet(path: Path) -> Table:
    try:
        file = parquet.ParquetFile(path, buffer_size=2**20, pre_buffer=False)
    except pa.ArrowException as error:
        raise InputError(f"{path} is not a Parquet file, or is incomplete ({error})") from error
    if not file.metadata.num_rows:
        raise InputError(f"{path} has no rows")
    return Table(path, file.schema_arrow.names, file)


def read_text(path: Path) -> Table:
    """Every cell as text, without empty rows and outer columns. The columns are named by number."""
    if path.stat().st_size > MAX_TEXT_BYTES:
        raise InputError(
            f"{path} is over {MAX_TEXT_BYTES >> 30} GiB, the limit for text; use Parquet or .npy"
        )
    try:
        content = path.read_text("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text; save it as CSV UTF-8") from error
    if not (found := re.search(r"(?m)^(?!sep=.$).*[^\s,;].*", content)):
        raise InputError(f"{path} is empty")
    first, skipped = found[0], content.count("\n", 0, found.start())
    separator, content = max(",\t;|", key=re.sub('"[^"]*"', "", first).count), content[found.start() :]
    if re.fullmatch(rf" *{NUMBER}( +{NUMBER})+ *", first):  # as np.savetxt writes
        first, content = (re.sub(r"(?<=\S) +(?=\S)", separator, text) for text in (first, content))
    names = [str(number + 1) for number in range(len(next(csv.reader([first], delimiter=separator))))]
    cells = _parsed(path, content, names, separator, skipped)
    filled = [np.asarray(pc.not_equal(column, "")) for column in cells.columns]
    rows, columns = np.logical_or.reduce(filled), np.flatnonzero([own.any() for own in filled])
    if not rows.any():
        raise InputError(f"{path} is empty")
    cells = cells.select(range(columns[0], columns[-1] + 1)).filter(rows)
    return Table(path, cells.column_names, cells, np.flatnonzero(rows) + skipped + 1, separator)


def _parsed(path: Path, content: str, names: list[str], separator: str, skipped: int) -> Any:
    ragged: list[Any] = []
    content = re.sub(r"(?m)^[ \t]+$", "", content)
    try:
        cells = arrow_csv.read_csv(
            pa.py_buffer(f"{content}\n".encode()),
            arrow_csv.ReadOptions(use_threads=False, block_size=2**24, column_names=names),
            arrow_csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=lambda row: ragged.append(row) or "error",  # type: ignore[func-returns-value]
            ),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowException as error:
        if not ragged:
            raise InputError(f"cannot read {path} as a table: {error}") from error
        raise InputError(
            f"{path}, line {ragged[0].number + skipped} has {ragged[0].actual_columns} cells and line "
            f"{skipped + 1} has {len(names)}; give equal rows, no title or notes, and quote text that holds "
            f"{separator!r}"
        ) from error
    if content.count('"') % 2 and "\n" in cells[-1][-1].as_py():
        raise InputError(f"{path}, line {len(cells) + skipped} opens a quote that is never closed")
    return pa.table([pc.utf8_trim(pc.utf8_trim_whitespace(c), '"') for c in cells.columns], names)
