"""The image files that a user names, and the features that a run has already cached for them."""

import os
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from metahash_bench.data.dataset import Dataset
from metahash_bench.data.features.cache import cache_path, cached_features
from metahash_bench.data.images.collection import FileImages, Images
from metahash_bench.data.images.finding import walk_images
from metahash_bench.data.labels import UNLABELLED
from metahash_bench.data.parts import PART_OF
from metahash_bench.data.sources import read_source
from metahash_bench.data.sources.common.guessing import source_of
from metahash_bench.data.sources.folder import load_folder
from metahash_bench.errors import InputError
from metahash_bench.spec import Extractor


def absolute(path: str | Path) -> Path:
    return Path(path).expanduser().resolve()


def list_files(sources: Iterable[str | Path]) -> list[str]:
    """Each named file and each image in the named folders, once.

    Links to folders are followed, so a file has one path. A link to a file keeps its own name.
    """
    found: list[str] = []
    for source in (Path(source).expanduser() for source in sources):
        if not source.exists():
            raise InputError(f"{source} does not exist")
        images = list(walk_images(source)) if source.is_dir() else [str(source)]
        if not images:
            raise InputError(f"{source} holds no images")
        found += images
    return list(dict.fromkeys(real_paths(found)))


def real_paths(paths: Iterable[str]) -> list[str]:
    real = cache(lambda folder: os.path.join(os.path.realpath(folder), ""))  # noqa: PTH118
    return [real(folder) + name for folder, name in map(os.path.split, paths)]


def unlabelled(images: Images) -> Dataset:
    return Dataset("images", np.full(len(images), UNLABELLED), [], images)


def read_folder(folder: Path, labelled: bool) -> Dataset:
    """Its readable images, however many others there are."""
    if not folder.is_dir():
        raise InputError(
            f"training needs a folder of images, a table or arrays, and {folder} is none of these"
        )
    found = load_folder(folder) if labelled else unlabelled(FileImages(list_files([folder]), folder))
    return _readable(found, folder)


def read_training(path: Path, labelled: bool, settings: Mapping[str, Any]) -> Dataset:
    if (source := source_of(path)) == "folder" and not settings:
        return read_folder(path, labelled)
    return _readable(read_source(source, path, **settings), path)


def _readable(found: Dataset, path: Path) -> Dataset:
    if not len((dataset := found.readable()).labels):
        raise InputError(f"{path} has no image to train on: {dataset.unreadable[0]}")
    return dataset


def cached(
    trained_on: Dataset | None, folders: Sequence[Path], extractor: Extractor
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Fingerprints and features of the training data, and from finished extractions of the folders."""
    if trained_on is not None:
        yield trained_on.row_keys, cached_features(trained_on, extractor)
    around = [folder.parent for folder in folders if folder.name.lower() in PART_OF]
    for root, labelled in product(dict.fromkeys([*folders, *around]), (True, False)):
        try:
            with warnings.catch_warnings(action="ignore"):
                dataset = read_folder(root, labelled)
            extracted = cache_path(dataset, extractor).exists()
        except InputError:  # not every folder of images is a data set
            continue
        if extracted:
            yield dataset.row_keys, cached_features(dataset, extractor)
