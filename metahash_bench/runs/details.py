"""A run's curves for the MLflow UI, and its example queries for the report."""

from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from metahash_bench.runs.inputs import Inputs

EXAMPLES_PER_END = 3
RETRIEVED = 8


def ui_curves(details: dict[str, Any]) -> dict[str, list[tuple[int, float]]]:
    """Series that MLflow can chart. Their step is the training step, the class, or 100 times the loss."""
    history = details.get("history", {})
    curves = {f"train/{key}": (history["step"], values) for key, values in history.items() if key != "step"}
    if weights := details.get("class_weights"):
        curves["weights/by_class"] = (range(len(weights)), weights)
    if curve := details.get("weight_curve"):
        steps = [round(100 * loss) for loss in curve["loss"]]
        curves |= {f"weights/by_loss_x100/{i}": (steps, weights) for i, weights in enumerate(curve["weight"])}
    return {key: list(zip(*curve, strict=True)) for key, curve in curves.items()}


def example_queries(
    inputs: "Inputs", query_codes: np.ndarray, db_codes: np.ndarray, neighbours: np.ndarray | None
) -> list[dict[str, Any]]:
    """The first query of the largest and smallest classes, so that all methods show the same ones."""
    dataset, split = inputs.features.dataset, inputs.split
    asked = dataset.labels[split.queries]
    present = asked.any(axis=0) if asked.ndim == 2 else np.bincount(asked, minlength=len(split.class_counts))
    order = [number for number in np.argsort(-split.class_counts, kind="stable") if present[number]]
    count = min(EXAMPLES_PER_END, len(order) // 2)
    # Ties are shown in a random order: the database is often sorted by class.
    shuffle = np.random.default_rng(0).permutation(len(split.database))
    examples = []
    for place, number in enumerate(order[:count] + order[len(order) - count :]):
        query = int(np.argmax(asked[:, number] if asked.ndim == 2 else asked == number))
        row = int(split.queries[query])
        distances = np.einsum("ij->i", db_codes ^ query_codes[query], dtype=np.int16)
        retrieved = []
        for position in shuffle[np.argsort(distances[shuffle], kind="stable")[:RETRIEVED]]:
            match = int(split.database[position])
            relevant = bool({*dataset.classes(row)} & {*dataset.classes(match)})
            if neighbours is not None:
                relevant = position in neighbours[query]
            distance = int(distances[position])
            retrieved.append(
                {"row": match, "label": dataset.label(match), "distance": distance, "relevant": relevant}
            )
        examples.append(
            {"query": row, "label": dataset.label(row), "tail": place >= count, "retrieved": retrieved}
        )
    return examples
