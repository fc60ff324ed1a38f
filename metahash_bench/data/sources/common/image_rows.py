"""The order of the rows of listed image files."""

from collections.abc import Mapping, Sequence

import numpy as np

from metahash_bench.data.dataset import Dataset
from metahash_bench.data.images.finding import nfc
from metahash_bench.data.parts import rank


def in_folder_order(listed: Dataset, paths: Sequence[str], members: Mapping[str, np.ndarray]) -> Dataset:
    """Rows by part, class and path, so that the same images in class folders give the same splits."""
    if listed.labels.ndim == 2:
        return listed
    parts = np.zeros(len(paths), np.int64)
    for part in sorted(members, key=rank, reverse=True):
        parts[members[part]] = rank(part)
    names = np.array([nfc(path).replace("/", "\x01") for path in paths], np.dtypes.StringDType())
    by_name = np.argsort(names, kind="stable")
    classes = listed.labels % (len(listed.class_names) + 1)  # rows without a label come last
    return listed.take(by_name[np.lexsort((classes[by_name], parts[by_name]))])
