import re
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np

from metahash_bench.data.dataset import Dataset
from metahash_bench.data.sources.common.archives import class_folders, fetching, unpacked
from metahash_bench.data.sources.folder import load_folder
from metahash_bench.errors import InputError
from metahash_bench.registry import register_source
from metahash_bench.storage import home

FOLDER = "256_ObjectCategories"
IMAGES = 30_607


@register_source("caltech256")
def load_caltech256(path: Path | None = None, download: bool = True) -> Dataset:
    """30,607 photographs in 256 classes and clutter, with no test split."""
    if path and not unpacked("caltech256", path, FOLDER):
        return class_folders("caltech256", path, 256, 257)
    folder = (path and unpacked("caltech256", path, FOLDER)) or _downloaded(download)
    dataset = load_folder(folder)
    images = dataset.images
    assert images is not None
    # Only the numbered files count, as in torchvision.
    rows = [row for row in range(len(images)) if re.fullmatch(r"[^/]+/\d{3}_\d{4}\.jpg", images.name(row))]
    if len(rows) != IMAGES:
        raise InputError(
            f"{folder} has {len(rows):,} of Caltech-256's {IMAGES:,} images; "
            "unpack it again, or use dataset=folder for a part of it"
        )
    return replace(dataset.take(np.array(rows)), name="caltech256")


def _downloaded(download: bool) -> Path:
    folder = home() / "datasets" / "caltech256" / FOLDER
    finished = folder.with_suffix(".finished")
    if not (finished.exists() and folder.exists()):
        with fetching("caltech256", download) as downloads:
            if not (finished.exists() and folder.exists()):
                from torchvision.datasets import Caltech256

                # torchvision would take a half-unpacked folder for a whole one.
                finished.unlink(missing_ok=True)
                shutil.rmtree(folder, ignore_errors=True)
                Caltech256(str(downloads), download=True)
                finished.touch()
    return folder
