import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from metahash_bench.data.dataset import Dataset
from metahash_bench.data.images.collection import BytesImages, FileImages
from metahash_bench.data.images.finding import entries
from metahash_bench.data.matrix import stacked
from metahash_bench.data.parts import POOL, name_parts, part_of, part_rows, parts_of_rows
from metahash_bench.data.sources.common import table_reader
from metahash_bench.data.sources.common.image_rows import in_folder_order
from metahash_bench.data.sources.common.locating import Locator, has_extension
from metahash_bench.data.sources.common.table_columns import Columns, find_columns, is_number
from metahash_bench.data.sources.common.table_labels import flags, joined_labels, read_cells
from metahash_bench.data.sources.common.table_reader import PARQUET_SUFFIXES, Table
from metahash_bench.data.sources.common.table_vectors import vector_blocks
from metahash_bench.errors import InputError
from metahash_bench.registry import register_source

MAX_IMAGE_BYTES = 8 * 2**30

Chosen = Mapping[str, str | None]


@register_source("table")
def load_table(
    path: Path,
    images: Path | None = None,
    data: str | None = None,
    labels: str | None = None,
    separator: Literal["bar", "semicolon", "comma", "space", "none"] | None = None,
    train: str | None = None,
    test: str | None = None,
    database: str | None = None,
) -> Dataset:
    """CSV, TSV or Parquet with a path, an image or an embedding in each row: one file, or one per part."""
    chosen = {"train": train, "test": test, "database": database}
    files = _files(path, chosen) if path.is_dir() else {path: POOL}
    tables = [_read(file) for file in files]
    try:
        columns = [_columns(table, data, labels, first=table is tables[0]) for table in tables]
        pairs = list(zip(tables, columns, strict=True))
        owners = np.concatenate(
            [_parts(t, own, files[t.path], {} if path.is_dir() else chosen) for t, own in pairs]
        )
        members = {str(part): np.flatnonzero(owners == part) for part in np.unique(owners)}
        rows = part_rows(members)
        if any(own.trusted for own in columns):
            marks = [flags(t, own.trusted) if own.trusted else np.zeros(len(t), bool) for t, own in pairs]
            rows["trusted"] = np.flatnonzero(np.concatenate(marks) | (owners == "trusted"))
        names = tables[0].class_names(columns[0].labels[0]) if columns[0].labels else None
        y, names = joined_labels([read_cells(t, own.labels, separator) for t, own in pairs], names, path)
        ids = (
            np.concatenate([_texts(t, own.id) for t, own in pairs if own.id])
            if all(c.id for c in columns)
            else None
        )
        x = _data(pairs, Locator(path if path.is_dir() else path.parent, images), owners)
    except pa.ArrowException as error:
        raise InputError(f"{path} is damaged, or has columns of an unsupported type ({error})") from error
    dataset = Dataset.of(x, y, names, ids, **rows)
    return (
        in_folder_order(dataset, list(map(x.path, range(len(x)))), members)
        if isinstance(x, FileImages)
        else dataset
    )


def _files(folder: Path, chosen: Chosen) -> dict[Path, str]:
    """Shards such as train-00000-of-00002.parquet are one table."""
    shards = defaultdict(list)
    for file in map(Path, entries(folder)):
        if file.suffix.lower() in (".csv", ".tsv", *PARQUET_SUFFIXES):
            shards[re.sub(r"[-_]\d+-of-\d+.*|(?<=^part)[-_.]\d+.*", "", file.stem)].append(file)
    if not shards and (folder / "data").is_dir():
        return _files(folder / "data", chosen)
    parts = name_parts(shards, {part: name and Path(name).stem for part, name in chosen.items()}, folder)
    if not parts and len(shards) != 1:
        raise InputError(f"{folder} has no table such as train.csv; dataset.path may also name a single file")
    for stem in (stem for stem in parts or shards if len({file.suffix for file in shards[stem]}) > 1):
        raise InputError(f"{folder} has {stem} in several formats; keep one, or name a file as dataset.path")
    return {
        file: part for stem, part in (parts or dict.fromkeys(shards, POOL)).items() for file in shards[stem]
    }


def _read(file: Path) -> Table:
    if file.suffix.lower() in PARQUET_SUFFIXES:
        return table_reader.read_parquet(file)
    if file.suffix.lower() not in table_reader.TEXT_SUFFIXES:
        raise InputError(f"{file} is in an unsupported format; save it as CSV UTF-8, TSV or Parquet")
    table = table_reader.read_text(file)
    first = table.first_row()
    if has_extension(first[0]) and len(first) <= 2:  # a path and a label need no header
        table = replace(table, names=["path", "label"][: len(first)])
    elif any(has_extension(text) or (is_number(text) and not text.isdigit()) for text in first):
        raise InputError(f"{file} starts with data; add a first row that names its columns")
    else:
        table = table.below_header()
    last = next(filter(None, (column[-1].as_py() for column in table.cells.columns)))
    is_total = re.fullmatch(r"(grand )?totals?:?|sum|average", last, re.I)
    if is_total and all(column.to_pylist().count(last) < 2 for column in table.cells.columns):
        table.refuse(len(table) - 1, table.names[0], last, "looks like a row of totals; remove it")
    return table


def _columns(table: Table, data: str | None, labels: str | None, *, first: bool) -> Columns:
    """A later table, such as a contest's test.csv, may lack the labels."""
    return find_columns(table, data, labels if first or labels is None or labels in table.names else "none")


def _texts(table: Table, name: str) -> np.ndarray:
    return np.array(table.column(name).cast(pa.large_string()).fill_null("").to_pylist(), object)


def _parts(table: Table, columns: Columns, part: str, chosen: Chosen) -> np.ndarray:
    owners = np.full(len(table), part, object)
    if columns.part and (marked := part_of(columns.part)):  # such as is_valid
        owners[:] = "test" if marked == "train" else "train"
        owners[flags(table, columns.part)] = marked
    elif columns.part:
        for name, rows in parts_of_rows(*table.distinct(columns.part), chosen, table.path).items():
            owners[rows] = name or part
    elif any(chosen.values()):
        raise InputError(f"{table.path} has no column named part or split to choose from")
    return owners.astype(str)


def _data(pairs: list[tuple[Table, Columns]], locator: Locator, owners: np.ndarray) -> Any:
    (first, columns), width = pairs[0], list[int]()
    for table, own in pairs:
        if len(own.embedding) != len(columns.embedding):
            raise InputError(f"{table.path} and {first.path} have different columns for their data")
    if columns.embedding:
        return stacked(block for table, own in pairs for block in vector_blocks(table, own.embedding, width))
    value = first.examples()[str(columns.image)]
    if isinstance(value, bytes) or (isinstance(value, dict) and value["bytes"]):
        return _stored_images(pairs)
    paths: list[str] = []
    for table, own in pairs:
        column = table.column(str(own.image))
        listed = column.flatten()[column.type.get_field_index("path")] if isinstance(value, dict) else column
        names = listed.cast(pa.large_string()).fill_null("").to_pylist()
        if "" in names:
            table.refuse(names.index(""), str(own.image), "", "names no image")
        paths += locator.find(names, table.path, owners[len(paths) :][: len(table)].tolist())
    return FileImages(paths, locator.root)


def _stored_images(pairs: list[tuple[Table, Columns]]) -> BytesImages:
    if sum(table.path.stat().st_size for table, _ in pairs) > MAX_IMAGE_BYTES:
        raise InputError(f"tables may hold up to {MAX_IMAGE_BYTES >> 30} GiB of images; list more by path")
    contents, names = [], []
    for table, own in pairs:
        cells = (cell for (column,) in table.blocks([str(own.image)], 256) for cell in column.to_pylist())
        for row, cell in enumerate(cells, 1):
            contents.append((cell["bytes"] if isinstance(cell, dict) else cell) or b"")
            names.append(f"in row {row} of {table.path.name}")
    return BytesImages(contents, names, pairs[0][0].path)
