"""CIFAR, STL-10 and Caltech-256: downloaded by torchvision, or read from a local copy."""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from filelock import FileLock

from metahash_bench.data.dataset import Dataset
from metahash_bench.data.folders import load_folder
from metahash_bench.data.images import ArrayImages
from metahash_bench.errors import InputError
from metahash_bench.storage import home, load_arrays, save_arrays

CALTECH_IMAGES = 30_607
_VERSION = 1


@dataclass(frozen=True)
class _Archive:
    folder: str  # what it unpacks to
    classes: tuple[int, ...]


ARCHIVES = {
    "cifar10": _Archive("cifar-10-batches-py", (10,)),
    "cifar100": _Archive("cifar-100-python", (100,)),
    "stl10": _Archive("stl10_binary", (10,)),
    "caltech256": _Archive("256_ObjectCategories", (256, 257)),
}


def load_published(source: str, path: Path | None) -> Dataset:
    archive = ARCHIVES[source]
    if path is None:
        return _caltech(_download_caltech()) if source == "caltech256" else _arrays(source, None)
    for folder in (path / archive.folder, path / source / archive.folder, path):
        if folder.name == archive.folder and folder.is_dir():
            return _caltech(folder) if source == "caltech256" else _arrays(source, folder.parent)
    dataset = load_folder(path, source)
    if len(dataset.class_names) not in archive.classes:
        raise InputError(
            f"{path} has {len(dataset.class_names)} classes, but {source} has {archive.classes[-1]}; "
            "use dataset=folder for other data"
        )
    return dataset


@contextmanager
def _fetching(source: str, local: Path | None = None) -> Iterator[Path]:
    """Yield the folder for downloads to one process at a time."""
    downloads = home() / "datasets"
    downloads.mkdir(parents=True, exist_ok=True)
    with FileLock(downloads / f"{source}.lock"):
        try:
            yield downloads
        except (OSError, RuntimeError) as error:
            if local and isinstance(error, RuntimeError):
                raise InputError(
                    f"the copy of {source} in {local} is incomplete or has been changed"
                ) from error
            raise InputError(f"cannot get {source} ({error}); dataset.path can name a local copy") from error


def _arrays(source: str, local: Path | None) -> Dataset:
    """Converted once, which spares later runs torchvision's import and checksums.

    Only the published files pass those checksums, so one conversion stands for every copy, and
    CIFAR's pickles are never opened if someone has changed them.
    """
    converted = home() / "datasets" / f"{source}.safetensors"
    if not converted.exists():
        with _fetching(source, local) as downloads:
            if not converted.exists():
                _convert(source, local or downloads, converted, download=local is None)
    header, arrays = load_arrays(converted, "data set", _VERSION)
    return Dataset(
        source, arrays["labels"], header["classes"], ArrayImages(arrays["images"]), test=arrays["test"]
    )


def _convert(source: str, root: Path, converted: Path, *, download: bool) -> None:
    from torchvision import datasets

    if source == "stl10":
        train, test = (datasets.STL10(root, split, download=download) for split in ("train", "test"))
        images = np.concatenate([train.data, test.data]).transpose(0, 2, 3, 1)
        labels = np.concatenate([train.labels, test.labels])
    else:
        cifar = datasets.CIFAR10 if source == "cifar10" else datasets.CIFAR100
        train, test = (cifar(root, is_train, download=download) for is_train in (True, False))
        images = np.concatenate([train.data, test.data])
        labels = np.concatenate([train.targets, test.targets])
    classes = getattr(train, "classes", [str(number) for number in range(10)])  # optional in STL-10
    arrays = {"images": images, "labels": labels.astype(np.int64), "test": np.arange(len(train), len(labels))}
    save_arrays(converted, "data set", _VERSION, {"classes": classes}, arrays)


def _download_caltech() -> Path:
    folder = home() / "datasets" / "caltech256" / ARCHIVES["caltech256"].folder
    finished = folder.with_suffix(".finished")
    if not (finished.exists() and folder.exists()):
        with _fetching("caltech256") as downloads:
            if not (finished.exists() and folder.exists()):
                from torchvision.datasets import Caltech256

                # torchvision would take a half-unpacked folder for a whole one.
                finished.unlink(missing_ok=True)
                shutil.rmtree(folder, ignore_errors=True)
                Caltech256(str(downloads), download=True)
                finished.touch()
    return folder


def _caltech(folder: Path) -> Dataset:
    """Only the numbered files count, as in torchvision."""
    dataset = load_folder(folder, "caltech256")
    images = dataset.images
    assert images is not None
    rows = [row for row in range(len(images)) if re.fullmatch(r"[^/]+/\d{3}_\d{4}\.jpg", images.name(row))]
    if len(rows) != CALTECH_IMAGES:
        raise InputError(
            f"{folder} has {len(rows):,} of Caltech-256's {CALTECH_IMAGES:,} images; "
            "unpack it again, or use dataset=folder for a part of it"
        )
    return Dataset("caltech256", dataset.labels[rows], dataset.class_names, images.take(rows))
