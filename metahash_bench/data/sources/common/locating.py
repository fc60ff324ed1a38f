"""Finding the images that a list or a table names, on a machine other than the one that it was made on."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from metahash_bench.data.images.finding import EXTENSIONS, nfc, walk_images
from metahash_bench.data.parts import part_of
from metahash_bench.errors import InputError


def has_extension(name: str) -> bool:
    return "." in name and name.rpartition(".")[2].lower() in EXTENSIONS


class Locator:
    """Paths start at `images` if it is given, and else at `folder` or the one above it."""

    def __init__(self, folder: Path, images: Path | None) -> None:
        self.root, self._starts = images or folder, [images] if images else [folder, folder.parent]

    def find(self, listed: Sequence[str], file: Path, parts: Sequence[str]) -> list[str]:
        """A path for each of a file's entries, which are in these parts. A few may not exist."""
        names = [name.strip('"').replace("\\", "/") for name in listed]
        sample = names[:: len(names) // 50 + 1]
        for start in map(str, self._starts):
            if 2 * sum(os.path.isfile(_spelled(start, name)) for name in sample) >= len(sample):  # noqa: PTH113
                return [_spelled(start, name) for name in names]
        found = [self._search(name, part, file) for name, part in zip(names, parts, strict=True)]
        if 2 * found.count(None) > len(found):
            raise InputError(
                f"{file} names {names[found.index(None)]!r}, and there is no such image in {self.root}; "
                "dataset.images sets the folder that holds the images"
            )
        owners: dict[str | None, str] = {}
        for name, path in zip(names, found, strict=True):
            if path and os.path.normpath(owners.setdefault(path, name)) != os.path.normpath(name):
                raise InputError(
                    f"{file} names both {owners[path]!r} and {name!r}, and only {path} fits them"
                )
        return [path or _spelled(str(self.root), name) for name, path in zip(names, found, strict=True)]

    def _search(self, name: str, part: str, file: Path) -> str | None:
        """The file whose path ends in the listed one, or that the listed one ends in."""
        *folders, last = (
            (step for step in nfc(name).split("/") if step not in ("", ".")) if name.strip("./") else [""]
        )
        fits = [
            (own, path)
            for own, path in self._by_name.get(last.lower(), [])
            if all(a == b for a, b in zip(reversed(own), reversed(folders), strict=False))
        ]
        if len(fits) > 1:
            ranks = [
                (min(len(own), len(folders)), part in map(part_of, own), path.endswith(last))
                for own, path in fits
            ]
            fits = [fit for fit, rank in zip(fits, ranks, strict=True) if rank == max(ranks)]
        if len(fits) > 1:
            raise InputError(
                f"{name!r} in {file} could be {fits[0][1]} or {fits[1][1]}; dataset.images sets the folder"
            )
        return fits[0][1] if fits else None

    @cached_property
    def _by_name(self) -> dict[str, list[tuple[list[str], str]]]:
        """Each image's folders below the root and its path, under its name with and without the extension."""
        index, cut = defaultdict(list), len(os.path.join(self.root, ""))  # noqa: PTH118
        for path in walk_images(self.root):
            *folders, last = nfc(path[cut:]).split("/")
            for key in {last, last.rpartition(".")[0] or last}:
                index[key.lower()].append((folders, path))
        return index


def _spelled(start: str, listed: str) -> str:
    """As the disk spells it: lists travel between Windows, macOS and Linux."""
    forms = [] if listed.isascii() else [unicodedata.normalize(form, listed) for form in ("NFC", "NFD")]
    # A Path object for each line would be slow.
    paths = [os.path.normpath(os.path.join(start, form)) for form in (listed, *forms)]  # noqa: PTH118
    return next(filter(os.path.isfile, paths), paths[0]) if forms else paths[0]
