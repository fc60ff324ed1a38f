"""Public data sets: downloaded by torchvision, or read from a local copy."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
from filelock import FileLock

from metahash_bench.data.dataset import Dataset
from metahash_bench.data.images.collection import ArrayImages
from metahash_bench.data.sources.folder import load_folder
from metahash_bench.errors import Damaged, InputError, Unavailable
from metahash_bench.storage import home, load_arrays, save_arrays

_VERSION = 1


def unpacked(source: str, path: Path, folder: str) -> Path | None:
    """The folder that the archive unpacks to, if `path` is it or holds it."""
    places = (path / folder, path / source / folder, path)
    return next((place for place in places if place.name == folder and place.is_dir()), None)


def class_folders(source: str, path: Path, *classes: int) -> Dataset:
    dataset = load_folder(path)
    dataset.name = source
    if len(dataset.class_names) not in classes:
        raise InputError(
            f"{path} has {len(dataset.class_names)} classes, but {source} has {classes[-1]}; "
            "use dataset=folder for other data"
        )
    return dataset


@contextmanager
def fetching(source: str, allowed: bool, local: Path | None = None) -> Iterator[Path]:
    """Yield the folder for downloads to one process at a time."""
    if not (allowed or local):
        raise Unavailable(f"{source} has not been downloaded; dataset.path can name a local copy")
    with FileLock(home() / "datasets" / f"{source}.lock"):
        try:
            yield home() / "datasets"
        except (OSError, RuntimeError) as error:
            if local and isinstance(error, RuntimeError):
                raise InputError(
                    f"the copy of {source} in {local} is incomplete or has been changed"
                ) from error
            raise InputError(f"cannot get {source} ({error}); dataset.path can name a local copy") from error


def load_archive(
    source: str,
    path: Path | None,
    download: bool,
    folder: str,
    classes: int,
    loader: str,
    parts: tuple[object, object],
) -> Dataset:
    """An archive is converted once, which spares later runs torchvision's import and checksums.

    `loader` and `parts` are torchvision's class and its words for training and test rows. Only the
    published files pass those checksums, so one conversion stands for every copy, and CIFAR's pickles are
    never opened if someone has changed them.
    """
    local = unpacked(source, path, folder) if path else None
    if path and not local:
        return class_folders(source, path, classes)
    converted = home() / "datasets" / f"{source}.safetensors"
    with suppress(Damaged, FileNotFoundError):
        return _read(source, converted)
    with fetching(source, download, local) as downloads:
        from torchvision import datasets

        root = local.parent if local else downloads
        train, test = (getattr(datasets, loader)(root, part, download=not local) for part in parts)
        images = np.concatenate([train.data, test.data])
        labels = np.concatenate([p.targets if hasattr(p, "targets") else p.labels for p in (train, test)])
        names = getattr(train, "classes", [str(number) for number in range(classes)])  # optional in STL-10
        arrays = {"images": images if images.shape[3] == 3 else images.transpose(0, 2, 3, 1)}
        arrays |= {"labels": labels.astype(np.int64), "test": np.arange(len(train), len(labels))}
        save_arrays(converted, "data set", _VERSION, {"classes": names}, arrays)
    return _read(source, converted)


def _read(source: str, converted: Path) -> Dataset:
    header, arrays = load_arrays(converted, "data set", _VERSION)
    return Dataset(
        source, arrays["labels"], header["classes"], ArrayImages(arrays["images"]), test=arrays["test"]
    )
