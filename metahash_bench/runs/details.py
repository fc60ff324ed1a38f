"""A run's example queries, for the report."""

from typing import TYPE_CHECKING, Any

import numpy as np

from metahash_bench.data.labels import class_sizes

if TYPE_CHECKING:
    from metahash_bench.metrics.blocks import Ranker
    from metahash_bench.runs.inputs import Inputs

EXAMPLES_PER_END = 3
RETRIEVED = 8


def example_queries(inputs: "Inputs", ranker: "Ranker") -> list[dict[str, Any]]:
    """The first query of the largest and smallest classes, so that all methods show the same ones."""
    dataset, split, task = inputs.features.dataset, inputs.split, ranker.task
    asked = dataset.labels[split.queries]
    present = class_sizes(asked, len(split.class_counts))
    order = [number for number in np.argsort(-split.class_counts, kind="stable") if present[number]]
    count = min(EXAMPLES_PER_END, len(order) // 2)
    # Ties are shown in a random order: the database is often sorted by class.
    shuffle = np.random.default_rng(0).permutation(len(split.database))
    examples = []
    for place, number in enumerate(order[:count] + order[len(order) - count :]):
        query = int(np.argmax(asked[:, number] if asked.ndim == 2 else asked == number))
        row = int(split.queries[query])
        distances = ranker.places(query)
        others = shuffle[~np.isin(shuffle, task.copies.rows(query))] if task.copies else shuffle
        retrieved, nearest = [], others[_first(distances[others])]
        for position, relevant in zip(nearest, task.relevant(query, nearest).tolist(), strict=True):
            match = int(split.database[position])
            distance = int(distances[position]) if ranker.radii else None
            retrieved.append(
                {"row": match, "label": dataset.label(match), "distance": distance, "relevant": relevant}
            )
        examples.append(
            {"query": row, "label": dataset.label(row), "tail": place >= count, "retrieved": retrieved}
        )
    return examples


def _first(distances: np.ndarray) -> np.ndarray:
    last = min(RETRIEVED, len(distances)) - 1
    near = np.flatnonzero(distances <= np.partition(distances, last)[last]) if last >= 0 else distances
    return near[np.argsort(distances[near], kind="stable")[:RETRIEVED]]
