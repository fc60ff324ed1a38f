"""Embeddings in a table: a column for each value, or one column of lists."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import compute as pc

from metahash_bench.data.sources.common.table_reader import NUMBER, Table
from metahash_bench.errors import InputError


def vector_blocks(table: Table, names: Sequence[str], width: list[int]) -> Iterator[np.ndarray]:
    """Finite float32 rows. `width` is empty until some table has given its first row."""
    start, decimal_comma = 0, len(names) > 1 and _has_decimal_comma(table, names)
    for columns in table.blocks(names):
        if len(names) > 1:
            values = [
                _numbers(table, name, c, start, 1, decimal_comma)
                for name, c in zip(names, columns, strict=True)
            ]
            block = np.stack(values).T
            width += [len(names)]
        else:
            lists = _lists(columns[0])
            lengths = np.asarray(pc.list_value_length(lists).fill_null(0))
            width += [int(lengths[0]) or 1]
            if len(odd := np.flatnonzero(lengths != width[0])):
                problem = f"has {lengths[odd[0]]} values, and the first embedding has {width[0]}"
                table.refuse(start + odd[0], names[0], columns[0][int(odd[0])], problem)
            block = _numbers(table, names[0], lists.flatten(), start, width[0], False).reshape(
                len(lengths), -1
            )
        if block.shape[1] != width[0]:
            raise InputError(f"{table.path} has embeddings of {block.shape[1]} values, not {width[0]}")
        start += len(block)
        yield block


def _has_decimal_comma(table: Table, names: Sequence[str]) -> bool:
    """If a point is the decimal mark anywhere, a comma may part thousands, and its cell is refused."""
    return table.lines is not None and not any(
        pc.any(pc.match_substring(table.column(n), ".")).as_py() for n in names
    )


def _lists(column: Any) -> Any:
    if pa.types.is_nested(column.type):
        return column
    text = pc.replace_substring_regex(
        column.cast(pa.string()), r"array|tensor|dtype=[\w.]+|[\[\](){},;|]", " "
    )
    return pc.utf8_split_whitespace(pc.utf8_trim_whitespace(text))


def _numbers(
    table: Table, name: str, cells: Any, start: int, per_row: int, decimal_comma: bool
) -> np.ndarray:
    values = cells
    if pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type):
        values = pc.replace_substring(cells, "−", "-")
        values = pc.replace_substring(values, ",", ".") if decimal_comma else values
        values = pc.if_else(pc.match_substring_regex(values, f"^{NUMBER}$"), values, None)
    try:
        numbers = np.asarray(values.cast(pa.float32(), safe=False))
    except pa.ArrowException:
        raise InputError(f"the column {name!r} of {table.path} holds {cells.type}, not numbers") from None
    if len(bad := np.flatnonzero(~np.isfinite(numbers))):
        value = cells[int(bad[0])]
        problem = (
            "stands where a vector was cut short for printing" if str(value) == "..." else "is not a number"
        )
        table.refuse(start + bad[0] // per_row, name, value, problem)
    return numbers
