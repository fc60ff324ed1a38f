from dataclasses import replace
from pathlib import Path

import numpy as np

from metahash_bench.data.dataset import Dataset
from metahash_bench.data.sources.common.archives import class_folders, unpacked
from metahash_bench.errors import Unavailable
from metahash_bench.registry import register_source

CLUTTER = "BACKGROUND_Google"


@register_source("caltech101")
def load_caltech101(path: Path | None = None, download: bool = False) -> Dataset:
    """8,677 photographs in 101 classes of 31 to 800, from a local copy. It has no test split."""
    if path is None:
        raise Unavailable("caltech101 is not downloaded; dataset.path or METAHASH_DATA names your copy")
    dataset = class_folders(
        "caltech101", unpacked("caltech101", path, "101_ObjectCategories") or path, 102, 101
    )
    is_clutter = np.array(dataset.class_names)[dataset.labels] == CLUTTER
    return replace(dataset.without(np.flatnonzero(is_clutter | (dataset.labels < 0))), name="caltech101")
