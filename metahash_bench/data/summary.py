"""What was found in a data set, in words."""

import numpy as np

from metahash_bench.data.dataset import Dataset
from metahash_bench.data.labels import class_sizes, has_label
from metahash_bench.data.protocol import given_queries, set_aside
from metahash_bench.data.splits import ratio_of
from metahash_bench.spec import Protocol

NAMED_CLASSES = 4


def summary(dataset: Dataset, protocol: Protocol, seed: int) -> str:
    """The classes, the ratio before any thinning, and the size of each part."""
    queries, pool, database = set_aside(dataset, protocol, seed)
    names, counts = dataset.class_names, class_sizes(dataset.labels[pool], len(dataset.class_names))
    distance = "cosine" if protocol.truth == "cosine" else "Euclidean"
    classes = f"no labels, so a query's true matches are its {distance} neighbours"
    if names:
        shown = ", ".join([*map(repr, names[:NAMED_CLASSES]), *"…" * (len(names) > NAMED_CLASSES)])
        classes = f"{len(names):,} classes ({shown})" + ", several to a row" * (dataset.labels.ndim == 2)
        classes += _counted(np.count_nonzero(counts == 0), "of them not in training", ", {}")
        classes += f", ratio {ratio_of(counts):.4g}"

    def part(rows: np.ndarray, words: str) -> str:
        blank = np.count_nonzero(~has_label(dataset.labels[rows])) if names else 0
        return f"{len(rows):,} {words}{_counted(blank, 'without a label')}"

    trusted = 0 if dataset.trusted is None else np.count_nonzero(np.isin(dataset.trusted, pool))
    parts = [
        part(pool, "rows for training") + _counted(trusted, "trusted"),
        part(database, "in the database"),
        part(queries, "held out as queries" if given_queries(dataset, protocol) is None else "queries"),
    ]
    kind = "images" if dataset.features is None else f"{dataset.features.shape[1]:,} features"
    return f"{dataset.name}: {kind}, {classes}; {', '.join(parts)}"


def _counted(count: int | np.integer, words: str, form: str = " ({})") -> str:
    return form.format(f"{count:,} {words}") if count else ""
