"""From a data set's settings to the data set."""

from pathlib import Path

from metahash_bench.data.cifar_coarse import coarsen
from metahash_bench.data.dataset import Dataset
from metahash_bench.data.folders import load_folder
from metahash_bench.data.mnist import load_mnist
from metahash_bench.errors import InputError, check_choice


def load_dataset(source: str, path: str | Path | None = None, name: str | None = None) -> Dataset:
    check_choice("dataset", source, ["mnist", "cifar10", "cifar100", "cifar100_coarse", "folder"])
    if source == "mnist":
        return load_mnist()
    if path is None:
        raise InputError(f"dataset={source} needs dataset.path")
    root = Path(str(path)).expanduser().resolve()
    dataset = load_folder(root, name or (root.name if source == "folder" else source))
    dataset = coarsen(dataset) if source == "cifar100_coarse" else dataset
    dataset.check()
    return dataset
