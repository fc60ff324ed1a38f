import os
import warnings
from pathlib import Path

import numpy as np

from metahash_bench.data.dataset import Dataset
from metahash_bench.data.images.collection import FileImages
from metahash_bench.data.images.finding import entries, is_image, nfc, walk_images
from metahash_bench.errors import InputError
from metahash_bench.registry import register_source

_TRAIN = {"train", "training"}
_VALIDATION = {"val", "valid", "validation"}
_TEST = {"test", "testing"}


@register_source("folder")
def load_folder(path: Path) -> Dataset:
    """A folder for each class, with or without train/ and test/ above them."""
    pool, queries = ([found for part in parts for found in _classes(part)] for parts in _parts(path))
    classes = pool + queries
    class_names = sorted({class_name for class_name, _ in classes})
    numbers = {class_name: number for number, class_name in enumerate(class_names)}
    paths = [file for _, files in classes for file in files]
    labels = np.repeat(
        [numbers[class_name] for class_name, _ in classes], [len(files) for _, files in classes]
    )
    test = np.arange(sum(len(files) for _, files in pool), len(paths), dtype=np.int64)
    if queries and not len(test):
        raise InputError(f"the test folder in {path} holds no images; fill it or remove it")
    images = FileImages(paths, path)
    return Dataset("", labels.astype(np.int64), class_names, images, test=test if queries else None)


def _parts(root: Path) -> tuple[list[Path], list[Path]]:
    """The folders whose classes make up the training pool, and those that make up the queries."""
    folders = [Path(entry) for entry in entries(root) if entry.is_dir()]
    train, validation, test = (
        [folder for folder in folders if folder.name.lower() in names]
        for names in (_TRAIN, _VALIDATION, _TEST)
    )
    if not train or not (validation or test or folders == train):  # "train" may be a class, next to "truck"
        return [root], []
    for folder in folders:
        if folder not in train + validation + test and any(walk_images(folder)):
            warnings.warn(f"{folder} is left out: only train, val and test folders are read", stacklevel=2)
    return (train + validation, test) if test else (train, validation)


def _classes(folder: Path) -> list[tuple[str, list[str]]]:
    found = entries(folder)
    classes = [entry for entry in found if entry.is_dir()]
    if not classes:
        raise InputError(f"{folder} has no class folders; put each class's images into a folder of its own")
    if loose := [entry.name for entry in found if is_image(entry)]:
        message = (
            f"{len(loose)} images in {folder}, such as {loose[0]}, are in no class folder and are left out"
        )
        warnings.warn(message, stacklevel=2)
    return [(nfc(os.fsencode(c.name).decode(errors="replace")), list(walk_images(c.path))) for c in classes]
