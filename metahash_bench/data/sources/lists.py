import os
import re
import unicodedata
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np

from metahash_bench.data.dataset import Dataset
from metahash_bench.data.images.collection import FileImages
from metahash_bench.data.images.finding import entries
from metahash_bench.errors import InputError
from metahash_bench.registry import register_source

_LISTS = ("train.txt", "database.txt", "test.txt")
_LINE = re.compile(r"([^\t]*?\S)\s+(-?\d[-+\d.eE\s]*)")


@register_source("lists")
def load_lists(path: Path, images: Path | None = None) -> Dataset:
    """A folder with train.txt, database.txt and test.txt: a path and 0/1 labels on each line."""
    found = {entry.name.lower(): Path(entry) for entry in entries(path)}
    if missing := [file for file in _LISTS if file not in found]:
        raise InputError(f"{path} has no {missing[0]}; it needs {', '.join(_LISTS)}")
    table = _Table(images or path)
    pool: dict[str, int] = {}
    train = table.add(found["train.txt"], pool)
    database = table.add(found["database.txt"], pool)
    # Queries get rows of their own, even where they also stand in another list.
    test = table.add(found["test.txt"], {})
    files = FileImages(table.paths, table.root)
    return Dataset.of(files, np.array(table.labels), test=test, train=train, database=database)


class _Table:
    """The rows that the lists have named so far."""

    def __init__(self, image_root: Path) -> None:
        self.root = str(image_root)
        self.paths: list[str] = []
        self.labels: list[np.ndarray] = []
        self._parse = cache(_parse_labels)  # most lines repeat an earlier line's labels

    def add(self, file: Path, known: dict[str, int]) -> list[int]:
        """The rows of a list's images. An image in `known` keeps its row."""
        rows = []
        for number, line in _lines(file):
            try:
                rows.append(self._row(line, known))
            except ValueError as error:
                raise InputError(f"{file}, line {number}: {error}") from error
        if not rows:
            raise InputError(f"{file} lists no images")
        return rows

    def _row(self, line: str, known: dict[str, int]) -> int:
        match = _LINE.fullmatch(line)
        if not match:
            raise ValueError(
                f"expected a path and its 0/1 labels, with spaces or tabs between, not {line[:60]!r}"
            )
        labels = self._parse(match[2])
        if self.labels and len(labels) != len(self.labels[0]):
            raise ValueError(
                f"it has {len(labels)} labels, but the first line of train.txt has {len(self.labels[0])}"
            )
        path = _locate(self.root, match[1])
        row = known.setdefault(path, len(self.paths))
        if row == len(self.paths):
            self.paths.append(path)
            self.labels.append(labels)
        elif not np.array_equal(self.labels[row], labels):
            raise ValueError(f"{match[1]} is listed earlier with other labels")
        return row


def _lines(file: Path) -> Iterator[tuple[int, str]]:
    try:
        with file.open(encoding="utf-8-sig") as lines:
            yield from ((number, line.strip()) for number, line in enumerate(lines, 1) if line.strip())
    except UnicodeDecodeError as error:
        raise InputError(f"{file} is not UTF-8 text; save it as UTF-8") from error


def _parse_labels(text: str) -> np.ndarray:
    values = np.array(text.split(), np.float64)
    if len(values) == 1 and values[0].is_integer():  # a class number
        return values
    if bad := [value for value in values if value not in (0, 1)]:
        raise ValueError(f"labels must be 0 or 1, not {bad[0]:g}")
    return values.astype(bool)


def _locate(root: str, listed: str) -> str:
    """A listed path as the disk spells it: lists travel between Windows, macOS and Linux."""
    listed = listed.strip('"').replace("\\", "/")
    for spelling in (listed, unicodedata.normalize("NFC", listed), unicodedata.normalize("NFD", listed)):
        path = os.path.normpath(os.path.join(root, spelling))  # noqa: PTH118 (a Path object for each line is slow)
        if os.path.isfile(path):  # noqa: PTH113
            return path
    raise ValueError(
        f"there is no image {Path(root, listed)}; dataset.images sets the folder where paths start"
    )
