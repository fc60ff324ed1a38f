import re
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path

import numpy as np

from metahash_bench.data.dataset import Dataset
from metahash_bench.data.images.collection import FileImages
from metahash_bench.data.images.finding import entries
from metahash_bench.data.labels import UNLABELLED
from metahash_bench.data.parts import POOL, name_parts, part_rows, words_of
from metahash_bench.data.sources.common.image_rows import in_folder_order
from metahash_bench.data.sources.common.locating import Locator, has_extension
from metahash_bench.errors import InputError
from metahash_bench.registry import register_source

_SUFFIXES = (".txt", ".lst", ".list")
_LINE = re.compile(r"([^\t]*?\S)\s+(-?\d[-+\d.eE\s]*)")

Labels = tuple[float, ...]


@register_source("lists")
def load_lists(
    path: Path,
    images: Path | None = None,
    train: str | None = None,
    test: str | None = None,
    database: str | None = None,
) -> Dataset:
    """One text file, or one for each part, with an image's path and its labels on each line."""
    locator = Locator(path if path.is_dir() else path.parent, images)
    files = (
        _files(path, {"train": train, "test": test, "database": database}) if path.is_dir() else {path: POOL}
    )
    rows: dict[tuple[str, bool], int] = {}
    labels: list[Labels] = []
    members: dict[str, list[int]] = {}
    queries = next((part for part in ("test", "val") if part in files.values()), None)
    width, parse = 0, cache(_parse_labels)  # most lines repeat an earlier line's labels
    for file, part in files.items():
        numbers, names, texts = zip(*_entries(file), strict=True)
        for number, image, text in zip(
            numbers, locator.find(names, file, [part] * len(names)), texts, strict=True
        ):
            try:
                own = parse(text)
                if own and len(own) != (width := width or len(own)):
                    raise ValueError(f"it has {len(own)} labels, but earlier lines have {width}")
                # Queries get rows of their own, even where they also stand in another list.
                if (row := rows.setdefault((image, part == queries), len(labels))) == len(labels):
                    labels.append(own)
                elif own and (part == "trusted" or not labels[row]):
                    labels[row] = own
                elif own and own != labels[row] and row not in members.get("trusted", ()):
                    raise ValueError(f"{image} is listed earlier with other labels")
            except ValueError as error:
                raise InputError(f"{file}, line {number}: {error}") from error
            members.setdefault(part, []).append(row)
    paths, parts = [image for image, _ in rows], {part: np.array(own) for part, own in members.items()}
    listed = Dataset.of(FileImages(paths, locator.root), _matrix(labels, width), **part_rows(parts))
    return in_folder_order(listed, paths, parts)


def _matrix(labels: list[Labels], width: int) -> np.ndarray:
    distinct = {own: number for number, own in enumerate(dict.fromkeys(labels))}
    blank = (0,) * width if width > 1 else (UNLABELLED,)
    values = np.array([own or blank for own in distinct], bool if width > 1 else np.int64)
    return values[[distinct[own] for own in labels]]


def _files(folder: Path, chosen: Mapping[str, str | None]) -> dict[Path, str]:
    lists = {
        file.stem: file for entry in entries(folder) if (file := Path(entry)).suffix.lower() in _SUFFIXES
    }
    paired = {stem for file in lists.values() for stem in (other.stem for other in _label_files(file))}
    stems = [stem for stem in lists if stem not in paired]
    parts = name_parts(stems, {part: name and Path(name).stem for part, name in chosen.items()}, folder)
    if not parts and len(stems) != 1:
        raise InputError(
            f"{folder} has no list such as train.txt, database.txt or test.txt; "
            "dataset.path may also name a single list"
        )
    return {lists[stem]: part for stem, part in parts.items()} or {lists[stems[0]]: POOL}


def _label_files(file: Path) -> list[Path]:
    """Those that go with a list of bare paths, as test_label_onehot.txt goes with test_img.txt."""
    start, kind, _ = re.split(r"(im(?:age|g)s?|paths?|files?)$|$", file.stem, maxsplit=1, flags=re.I)
    beside = (Path(entry) for entry in entries(file.parent)) if kind else ()
    return [other for other in beside if other.name.lower().startswith(f"{start}label".lower())]


def _entries(file: Path) -> Iterator[tuple[int, str, str]]:
    """Each line's number, path and labels."""
    lines = _lines(file)
    if others := _label_files(file):
        hot = [other for other in others if "onehot" in words_of(other.stem)]
        if len(others := hot or others) > 1:
            raise InputError(
                f"it is ambiguous which labels go with {file}: {others[0].name} or {others[1].name}"
            )
        if len(labels := _lines(others[0])) != len(lines):
            raise InputError(f"{file} has {len(lines):,} lines, but {others[0].name} has {len(labels):,}")
        yield from ((number, line, own) for (number, line), (_, own) in zip(lines, labels, strict=True))
        return
    for number, line in lines:
        if has_extension(line.strip('"')) and "\t" not in line:
            yield number, line, ""
        elif match := _LINE.fullmatch(line):
            yield number, match[1], match[2]
        else:
            raise InputError(
                f"{file}, line {number}: expected a path and its 0/1 labels or class number, with spaces or "
                f"tabs between, not {line[:60]!r}; dataset=table reads headers, commas and text labels"
            )


def _lines(file: Path) -> list[tuple[int, str]]:
    try:
        lines = file.read_text("utf-8-sig").split("\n")
    except UnicodeDecodeError as error:
        raise InputError(f"{file} is not UTF-8 text; save it as UTF-8") from error
    if not (filled := [(number, line.strip()) for number, line in enumerate(lines, 1) if line.strip()]):
        raise InputError(f"{file} lists no images")
    return filled


def _parse_labels(text: str) -> Labels:
    values = tuple(map(float, text.split()))
    if len(values) == 1 and values[0].is_integer():  # a class number
        return () if values[0] == UNLABELLED else values
    if bad := [value for value in values if value not in (0, 1)]:
        raise ValueError(f"labels must be 0 or 1, not {bad[0]:g}")
    return values
