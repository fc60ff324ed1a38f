import os
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from metahash_bench.data.dataset import Dataset
from metahash_bench.data.images.collection import FileImages
from metahash_bench.data.images.finding import entries, is_image, nfc, walk_images
from metahash_bench.data.labels import UNLABELLED
from metahash_bench.data.parts import PART_OF, POOL, name_parts, part_of, part_rows, rank, spans
from metahash_bench.errors import InputError
from metahash_bench.registry import register_source

Group = tuple[str, str | None, list[str]]  # a part, a class or none, and its files


@register_source("folder")
def load_folder(
    path: Path,
    train: str | None = None,
    test: str | None = None,
    database: str | None = None,
    parts: bool = True,
) -> Dataset:
    """A folder for each class, with or without folders such as train, query and gallery above them."""
    if not path.is_dir():
        raise InputError(f"{path} is a file; read it with dataset=table, dataset=lists or dataset=arrays")
    chosen = {"train": train, "test": test, "database": database}
    found = _groups(_unwrapped(path), chosen) if parts else _classes(path, POOL)
    groups = sorted(found, key=lambda group: rank(group[0]))
    if not (paths := [file for _, _, files in groups for file in files]):
        raise InputError(f"{path} holds no images")
    names = sorted({name for _, name, _ in groups if name is not None})
    if empty := sorted({*names} - {name for _, name, files in groups if files}):
        raise InputError(f"{path} has an empty class, with no image in its folder: {empty[0]!r}")
    numbers = {name: number for number, name in enumerate(names)}
    sizes = [len(files) for _, _, files in groups]
    labels = np.repeat([UNLABELLED if name is None else numbers[name] for _, name, _ in groups], sizes)
    rows = part_rows(spans((part, len(files)) for part, _, files in groups))
    dataset = Dataset("", labels.astype(np.int64), names, FileImages(paths, path))
    for part, own in rows.items():
        setattr(dataset, part, None if own is None else np.sort(own))
    return _without_doubles_of_trusted(dataset)


def _folders(folder: Path) -> dict[str, Path]:
    return {entry.name: Path(entry) for entry in entries(folder) if entry.is_dir()}


def _unwrapped(root: Path) -> Path:
    """An unpacked archive often has all its images in one folder, such as images/, beside its notes."""
    filled = [folder for folder in _folders(root).values() if any(walk_images(folder))]
    is_wrapper = len(filled) == 1 and len(_folders(filled[0])) > 1 and not any(map(is_image, entries(root)))
    is_wrapper = is_wrapper or (len(filled) == 1 == len(entries(root)) == len(_folders(filled[0])))
    return _unwrapped(filled[0]) if is_wrapper and filled[0].name.lower() not in PART_OF else root


def _groups(root: Path, chosen: Mapping[str, str | None]) -> Iterator[Group]:
    folders = _folders(root)
    inside = {name: {*_folders(folder)} for name, folder in folders.items()}
    below = {name for names in inside.values() for name in names}
    if len(below) > 1 and all(inside.values()) and all(name.lower() in PART_OF for name in below):
        for name, part in name_parts(sorted(below), chosen, root).items():  # as in cat/train and cat/test
            yield from (
                (part, _class_name(c), list(walk_images(f / name)))
                for c, f in folders.items()
                if name in inside[c]
            )
        return
    extra = {
        n: p
        for n in folders
        if (p := PART_OF.get(n.lower())) == "unlabelled" or (p == "trusted" and inside[n])
    }
    main = {
        name: own for name, own in inside.items() if name not in extra and any(walk_images(folders[name]))
    }
    if not any(chosen.values()) and not _are_parts(main):
        yield from _classes(root, POOL, skipped=extra)
        parts = extra
    else:
        parts = _parts(root, [*main, *extra], chosen)
        yield "unlabelled", None, [entry.path for entry in entries(root) if is_image(entry)]
        for name in (
            name for name in folders.keys() - {*main, *extra} if PART_OF.get(name.lower()) == "test"
        ):
            raise InputError(f"the {name} folder in {root} holds no images; fill it or remove it")
    for name, part in parts.items():
        yield from (
            [(part, None, list(walk_images(folders[name])))]
            if part == "unlabelled"
            else _classes(folders[name], part)
        )


def _are_parts(inside: Mapping[str, set[str]]) -> bool:
    """From each top folder's subfolders. "train" may be a class, next to "truck"."""
    named = {PART_OF.get(name.lower()) for name, own in inside.items() if own} - {None}
    roles = [part_of(name) for name in inside]
    if len(named) > 1 or (all(roles) and (len({*roles}) > 1 or any(inside.values()))):
        return True
    sets = [own for own in inside.values() if own]
    if len(sets) < 2 or len(sets) < len(inside):
        return False
    return len(shared := set.intersection(*sets)) > 1 and 2 * len(shared) >= min(map(len, sets))


def _parts(root: Path, names: list[str], chosen: Mapping[str, str | None]) -> dict[str, str]:
    """Folders whose names say nothing are one pool if all are like that."""
    parts = name_parts(names, chosen, root)
    unknown = [name for name in names if name not in parts]
    roles = {*parts.values()} - {"trusted", "unlabelled"}
    if not roles:
        return dict.fromkeys(unknown, POOL) | parts
    if len(roles) == 1 and (nameless := [name for name in unknown if not part_of(name)]):
        raise InputError(
            f"the folders in {root} are parts, but it is ambiguous what {nameless[0]} is for; "
            "name it as dataset.train, dataset.test or dataset.database"
        )
    if unknown:
        warnings.warn(f"these folders in {root} are left out: {', '.join(unknown)}", stacklevel=2)
    return parts


def _classes(folder: Path, part: str, skipped: Mapping[str, str] = {}) -> Iterator[Group]:
    """Images outside any class, or in a folder named unlabelled, have no label."""
    found = entries(folder)
    for entry in (entry for entry in found if entry.is_dir() and entry.name not in skipped):
        is_class = PART_OF.get(entry.name.lower().strip("_")) != "unlabelled"
        yield part, _class_name(entry.name) if is_class else None, list(walk_images(entry.path))
    yield part, None, [entry.path for entry in found if is_image(entry)]


def _class_name(folder: str) -> str:
    return nfc(os.fsencode(folder).decode(errors="replace"))


def _without_doubles_of_trusted(dataset: Dataset) -> Dataset:
    """A checked image is often copied into trusted/, and its first label may be the wrong one."""
    if dataset.trusted is None:
        return dataset
    doubles = np.isin(dataset.row_keys, dataset.row_keys[dataset.trusted])
    for rows in (dataset.trusted, dataset.test, dataset.database):
        doubles[[] if rows is None else rows] = False
    return dataset.without(np.flatnonzero(doubles))
