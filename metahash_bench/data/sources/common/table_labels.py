"""Labels as people type them into a table: numbers or text, none, one or several to a cell."""

import re
from collections import Counter
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa

from metahash_bench.data.labels import UNLABELLED, texts
from metahash_bench.data.sources.common.table_reader import NUMBER, Table
from metahash_bench.errors import InputError

FLAGS = dict.fromkeys(("1", "1.0", "1,0", "true", "yes", "y", "x"), True)
FLAGS |= dict.fromkeys(("0", "0.0", "0,0", "false", "no", "n", ""), False)
MISSING = {"", "na", "n/a", "#n/a", "<na>", "nan", "null", "-", "?", "unlabelled", "unlabeled"}
SEPARATORS = {"bar": "|", "semicolon": ";", "comma": ",", "space": " ", "none": ""}

# The labels of each distinct cell, and each row's position among those cells
Cells = tuple[list[tuple[str, ...]], np.ndarray]


def number_of(text: str) -> Decimal | None:
    text = text.replace("−", "-")
    return Decimal(text) if re.fullmatch(NUMBER, text, re.ASCII) else None


def flags(table: Table, name: str) -> np.ndarray:
    values, index = table.distinct(name)
    numbers: dict[object, bool] = {0: False, 1: True}
    marks = [numbers.get(number_of(text), FLAGS.get(text.lower())) for text in values]
    if None in marks:
        table.refuse(
            np.argmax(index == marks.index(None)), name, values[marks.index(None)], "is neither 1 nor 0"
        )
    return np.array(marks)[index]


def read_cells(table: Table, columns: Sequence[str], separator: str | None) -> Cells:
    if not columns:
        return [()], np.zeros(len(table), np.int64)
    if len(columns) > 1:
        return _from_columns(table, columns)
    name, column = columns[0], table.column(columns[0])
    if pa.types.is_nested(column.type):
        cells, index = _distinct([tuple(texts(np.array(own or [], object))) for own in column.to_pylist()])
    else:
        values, index = table.distinct(name)
        cells = _split(table, name, values, index, separator)
    lengths, used = {len(cell) for cell in cells if any(cell)}, {text for cell in cells for text in cell}
    if len(lengths) == 1 and lengths != {1} and used <= {"0", "1", "0.0", "1.0", ""}:  # a 0/1 vector
        cells = [tuple(str(i) for i, text in enumerate(cell) if FLAGS[text]) for cell in cells]
    return cells, index


def joined_labels(parts: Sequence[Cells], names: list[str] | None, where: object) -> tuple[Any, Any]:
    """The labels and class names of all tables, as `Dataset.of` takes them."""
    cells = [cell for own, _ in parts for cell in own]
    starts = np.cumsum([0, *(len(own) for own, _ in parts)])
    index = np.concatenate([own + start for (_, own), start in zip(parts, starts, strict=False)])
    values = _values({text for cell in cells for text in cell}, where)
    sets = [sorted({values[text] for text in cell if text in values}) for cell in cells]
    if max(map(len, sets)) < 2:
        return np.array([own[0] if own else None for own in sets], object)[index], names
    classes = {value: number for number, value in enumerate(sorted({*values.values()} - {UNLABELLED}))}
    matrix = np.zeros((len(sets), len(classes)), bool)
    for row, own in enumerate(sets):
        matrix[row, [classes[value] for value in own if value in classes]] = True
    return matrix[index], [names[value] if names else value for value in classes]


def _values(found: set[str], where: object) -> dict[str, Any]:
    """Whole numbers if all labels are, or else text. What stands for a missing label is left out."""
    present = {text for text in found if text.lower() not in MISSING}
    if "NA" in found and present and all(re.fullmatch("[A-Z]{2}", text) for text in present):
        present.add("NA")  # a code among codes
    numbers = {text: number_of(re.sub(r",(0+)$", r".\1", text)) for text in present - {"None"}}
    if rounded := [text for text in present if re.fullmatch(r"\d[.,]\d{1,5}E\+(1[1-9]|[2-9]\d)", text)]:
        raise InputError(f"the label {rounded[0]} in {where} was rounded by a spreadsheet; store it as text")
    if None not in numbers.values():
        if fractions := [text for text, number in numbers.items() if number != int(number or 0)]:
            raise InputError(f"the label {min(fractions)} in {where} is not a whole number")
        return {text: int(number or 0) for text, number in numbers.items()}
    spellings: dict[str, str] = {}
    for text in sorted(present):
        if (other := spellings.setdefault(text.casefold(), text)) != text:
            raise InputError(f"the labels {other!r} and {text!r} in {where} differ only in case; use one")
    return {text: text for text in present - {str(UNLABELLED)}}


def _distinct(rows: list[tuple[str, ...]]) -> Cells:
    positions = {cell: position for position, cell in enumerate(dict.fromkeys(rows))}
    return list(positions), np.array([positions[cell] for cell in rows])


def _from_columns(table: Table, names: Sequence[str]) -> Cells:
    """A column of 0 and 1 for each class, or columns such as tag1 and tag2 with a label in each."""
    columns = [table.distinct(name) for name in names]
    rows, index = np.unique(np.column_stack([own for _, own in columns]), axis=0, return_inverse=True)
    if all(text.lower() in FLAGS for values, _ in columns for text in values):
        columns = [
            ([name * FLAGS[t.lower()] for t in values], own)
            for name, (values, own) in zip(names, columns, strict=True)
        ]
    return [
        tuple(values[i] for (values, _), i in zip(columns, row, strict=True)) for row in rows.tolist()
    ], index


def _split(
    table: Table, name: str, values: list[str], index: np.ndarray, chosen: str | None
) -> list[tuple[str, ...]]:
    if any(values) and all(re.fullmatch(r"\[.*\]|", text) for text in values):  # a list, as Python prints it
        items = (re.findall(r"""'([^']*)'|"([^"]*)"|([^\s,'"][^,]*)""", text[1:-1]) for text in values)
        bare = [["".join(item).strip() for item in own] for own in items]
        return [
            tuple(own[0].split() if own and re.fullmatch(r"[\d. ]+", own[0]) and not own[1:] else own)
            for own in bare
        ]
    separator = _separator(table, name, values, index) if chosen is None else SEPARATORS[chosen]
    return [tuple(map(str.strip, text.split(separator))) if separator else (text,) for text in values]


def _separator(table: Table, name: str, values: list[str], index: np.ndarray) -> str:
    """Punctuation parts the labels of a column with a plural name. Where it may be part of one, we ask."""
    is_plural = name.lower().endswith(("labels", "tags", "classes", "categories", "targets"))
    for word, mark in list(SEPARATORS.items())[:-1]:
        cells = {text: [piece.strip() for piece in text.split(mark)] for text in values}
        several = [
            text for text, pieces in cells.items() if len(pieces) > 1 and not re.fullmatch(r"\d+,0+", text)
        ]
        if not several:
            continue
        numeric = all(piece.isdigit() or not piece for pieces in cells.values() for piece in pieces)
        if (is_plural and mark != " ") or (numeric and mark != ","):
            return mark
        uses = Counter(piece for pieces in cells.values() for piece in {*pieces})
        alone = [text for text in several if all(piece in cells for piece in cells[text])]
        recurring = [text for text in several if any(uses[piece] > 1 for piece in cells[text])]
        if alone and mark in "|;":
            return mark
        if (
            doubtful := recurring
            if is_plural or mark in "|;"
            else alone * (mark == "," or 4 * len(alone) > len(values))
        ):
            advice = f"may be one label or several; set dataset.separator={word} or dataset.separator=none"
            table.refuse(np.argmax(index == values.index(doubtful[0])), name, doubtful[0], advice)
    return ""
