"""Per-class scores, curves and example queries of a run, for the report and the MLflow UI."""

from typing import Any

import numpy as np

from metahash_bench.bench.inputs import Inputs
from metahash_bench.bench.pipeline import Outcome

EXAMPLES_PER_END = 3
RETRIEVED = 8


def run_details(inputs: Inputs, outcome: Outcome, diagnostics: dict[str, Any]) -> dict[str, Any]:
    return {
        "class_names": inputs.source.dataset.class_names,
        "class_counts": inputs.split.class_counts.tolist(),
        "class_ap": [None if np.isnan(ap) else ap for ap in outcome.classes.ap.tolist()],
        "examples": _examples(inputs, outcome),
        **diagnostics,
    }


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


def _examples(inputs: Inputs, outcome: Outcome) -> list[dict[str, Any]]:
    """The first query of the largest and smallest classes, so that all methods show the same ones."""
    dataset, split = inputs.source.dataset, inputs.split
    labels = dataset.labels

    def classes(row: int) -> list[int]:
        return np.flatnonzero(labels[row]).tolist() if labels.ndim == 2 else [int(labels[row])]

    def shown(row: int) -> str:
        return ", ".join(dataset.class_names[number] for number in classes(row))

    asked = labels[split.queries]
    present = asked.any(axis=0) if asked.ndim == 2 else np.bincount(asked, minlength=len(split.class_counts))
    order = [number for number in np.argsort(-split.class_counts, kind="stable") if present[number]]
    count = min(EXAMPLES_PER_END, len(order) // 2)
    # Ties are shown in a random order: the database is often sorted by class.
    shuffle = np.random.default_rng(0).permutation(len(split.database))
    examples = []
    for place, number in enumerate(order[:count] + order[len(order) - count :]):
        query = int(np.argmax(asked[:, number] if asked.ndim == 2 else asked == number))
        row = int(split.queries[query])
        distances = np.einsum("ij->i", outcome.db_codes ^ outcome.query_codes[query], dtype=np.int16)
        retrieved = []
        for position in shuffle[np.argsort(distances[shuffle], kind="stable")[:RETRIEVED]]:
            match = int(split.database[position])
            relevant = bool({*classes(row)} & {*classes(match)})
            if inputs.neighbours is not None:
                relevant = position in inputs.neighbours[query]
            distance = int(distances[position])
            retrieved.append(
                {"row": match, "label": shown(match), "distance": distance, "relevant": relevant}
            )
        examples.append({"query": row, "label": shown(row), "tail": place >= count, "retrieved": retrieved})
    return examples
