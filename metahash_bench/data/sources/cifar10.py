from pathlib import Path

import numpy as np

from metahash_bench.data.dataset import Dataset
from metahash_bench.data.labels import UNLABELLED
from metahash_bench.data.sources.common.archives import load_archive
from metahash_bench.data.sources.common.array_reader import ArrayFile
from metahash_bench.errors import InputError
from metahash_bench.registry import register_source

HUMAN_SETS = ("aggre_label", "random_label1", "worse_label")


@register_source("cifar10")
def load_cifar10(
    path: Path | None = None, download: bool = True, human_labels: Path | None = None
) -> Dataset:
    """60,000 images of 32 px in 10 classes. `human_labels` is CIFAR-10N's file CIFAR-10_human.pt."""
    dataset = load_archive("cifar10", path, download, "cifar-10-batches-py", 10, "CIFAR10", (True, False))
    if human_labels:
        file = ArrayFile(human_labels)
        rows = _official_rows(dataset, file["clean_label"])
        dataset.human_labels = np.full((len(HUMAN_SETS), len(dataset.labels)), UNLABELLED)
        dataset.human_labels[:, rows] = [file[name] for name in HUMAN_SETS]
    return dataset


def _official_rows(dataset: Dataset, labels: np.ndarray) -> np.ndarray:
    """Our row for each official training row, whose `labels` are given.

    Class folders keep the official order only if each file is named by its place within its class.
    """
    assert dataset.images is not None
    own = dataset.labels[: len(labels)]
    if np.array_equal(own, labels):
        return np.arange(len(labels))
    places = np.arange(len(own)) - np.searchsorted(own, own)
    stems = (Path(dataset.images.name(row)).stem for row in range(len(own)))
    is_numbered = all(
        stem.isdigit() and int(stem) == place for stem, place in zip(stems, places, strict=True)
    )
    if not (is_numbered and np.array_equal(own, np.sort(labels))):
        raise InputError(
            "CIFAR-10N's labels follow the official order of the images, which this copy has lost; "
            "use the archive, or folders with files named as in train/cat/0000.jpg"
        )
    return np.argsort(np.argsort(labels, kind="stable"))
