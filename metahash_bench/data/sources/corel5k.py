from pathlib import Path

import numpy as np

from metahash_bench.data.dataset import Dataset
from metahash_bench.data.images.collection import FileImages
from metahash_bench.errors import InputError, Unavailable
from metahash_bench.registry import register_source

PARTS = {"train_jpeg": "training_label", "test_jpeg": "test_label"}


@register_source("corel5k")
def load_corel5k(path: Path | None = None, download: bool = False) -> Dataset:
    """4,999 photographs with the 260 tags that both parts have, from a local copy."""
    if path is None:
        raise Unavailable("corel5k is not downloaded; dataset.path or METAHASH_DATA names your copy")
    try:
        words = (path / "labels" / "words").read_text().split()
        lines = [
            (folder, *line.split())
            for folder, file in PARTS.items()
            for line in (path / "labels" / file).read_text().splitlines()
            if line.strip()
        ]
        tags = np.zeros((len(lines), len(words)), bool)
        for row, (_, _, *numbers) in enumerate(lines):
            tags[row, np.array(numbers, np.int64) - 1] = True
    except (OSError, ValueError, IndexError) as error:
        raise InputError(
            f"{path} is no copy of Corel-5K, with labels/, {' and '.join(PARTS)}: {error}"
        ) from error
    test = np.array([folder == "test_jpeg" for folder, *_ in lines])
    shared = tags[test].any(axis=0) & tags[~test].any(axis=0)
    images = FileImages([path / folder / f"{image}.jpeg" for folder, image, *_ in lines], path)
    dataset = Dataset.of(images, tags[:, shared], np.array(words)[shared], test=test)
    dataset.name = "corel5k"
    return dataset
