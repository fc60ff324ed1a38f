"""From a data set's settings to the data set."""

import os
from pathlib import Path

from metahash_bench.data.cifar_coarse import coarsen
from metahash_bench.data.dataset import Dataset
from metahash_bench.data.folders import load_folder
from metahash_bench.data.lists import load_lists
from metahash_bench.data.mnist import load_mnist
from metahash_bench.data.npz import load_npz
from metahash_bench.data.published import ARCHIVES, load_published
from metahash_bench.errors import InputError, check_choice

SOURCES = ("mnist", *ARCHIVES, "cifar100_coarse", "folder", "npz", "lists")


def load_dataset(
    source: str, path: str | Path | None = None, name: str | None = None, images: str | Path | None = None
) -> Dataset:
    """The arguments are the keys of conf/dataset/SOURCE.yaml."""
    check_choice("dataset", source, SOURCES)
    dataset = _load(source, _existing("dataset.path", path), _existing("dataset.images", images))
    if name is not None:
        dataset.name = str(name)
    dataset.check()
    return dataset


def _load(source: str, path: Path | None, images: Path | None) -> Dataset:
    if source == "mnist":
        return load_mnist()
    if source == "cifar100_coarse":
        return coarsen(load_published("cifar100", path))
    if source in ARCHIVES:
        return load_published(source, path)
    if path is None:
        raise InputError(f"dataset={source} needs dataset.path")
    if source == "npz":
        return load_npz(path, path.stem)
    if source == "lists":
        return load_lists(path, path.name, images or path)
    return load_folder(path, path.name)


def _existing(setting: str, value: str | Path | None) -> Path | None:
    if value is None:
        return None
    path = Path(str(value)).expanduser()  # a folder called 2024 arrives as a number
    if not path.exists():
        raise InputError(f"{setting} names {path.absolute()}, which does not exist")
    return Path(os.path.abspath(path))  # noqa: PTH100 (resolve() would name the data after a link's target)
