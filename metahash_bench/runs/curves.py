"""A run's training curves, as series that MLflow can chart."""

from typing import Any

from metahash_bench.report.chart import group_name

Curves = dict[str, list[tuple[int, float]]]


def ui_curves(details: dict[str, Any]) -> Curves:
    """Their step is the training step, the class, or 100 times the loss.

    MLflow titles a chart with the part of its name after the last slash.
    """
    history = details.get("history", {})
    curves = {f"train/{key}": (history["step"], values) for key, values in history.items() if key != "step"}
    if weights := details.get("class_weights"):
        curves["weights/weight by class"] = (range(len(weights)), weights)
    if curve := details.get("weight_curve"):
        steps, groups = [round(100 * loss) for loss in curve["loss"]], len(curve["weight"])
        for group, weights in enumerate(curve["weight"]):
            name = " - ".join(filter(None, ("weight by 100 x loss", group_name(group, groups))))
            curves[f"weights/{name}"] = (steps, weights)
    return {key: list(zip(*curve, strict=True)) for key, curve in curves.items()}
