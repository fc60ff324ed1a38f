"""The charts that are drawn from the details of one run for each method."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from metahash_bench.report.chart import Chart, Panel, Series, group_name
from metahash_bench.report.records import Run
from metahash_bench.report.styles import Styles, standing_out
from metahash_bench.report.summary import Column

MAX_POINTS = 10
EVEN_CLASSES = 1.5  # below this ratio of largest to smallest class, size is no useful axis


@dataclass(frozen=True)
class Detail:
    run: Run
    values: dict[str, Any]

    def has(self, *keys: str) -> bool:
        return all(self.values.get(key) for key in keys)

    def array(self, key: str) -> np.ndarray:
        return np.array(self.values[key], dtype=float)  # None becomes NaN


def load_details(column: Column, details: Callable[[str], dict[str, Any]]) -> list[Detail]:
    """The first finished seed of each method, best method first. Published rows have no details."""
    runs = (cell.finished[0] for cell in column.ranking)
    return [Detail(run, details(run.run_id)) for run in runs if "published" not in run.facts]


def _by_class(drawn: list[Detail], key: str, scale: float, styles: Styles) -> tuple[list[Series], bool]:
    """One value per class as lines of at most MAX_POINTS group means, and whether x is the class size."""
    first = drawn[0]
    counts = first.array("class_counts")
    counts = counts[counts > 0]
    by_size = bool(counts.size and counts.max() >= EVEN_CLASSES * counts.min())
    rank = 1.0 + np.argsort(np.argsort(-first.array(key), kind="stable"))
    series = []
    for detail in drawn:
        name, y = detail.run.name, scale * detail.array(key)
        x = detail.array("class_counts") if by_size else rank
        known = np.flatnonzero(np.isfinite(y) & (x > 0))
        if not known.size:
            continue
        # Classes of equal size stay in one group, so that a step profile is two points and no zigzag.
        sizes = np.unique(x[known])
        groups = [known[np.isin(x[known], s)] for s in np.array_split(sizes, min(MAX_POINTS, len(sizes)))]
        means = [[float(values[group].mean()) for group in groups] for values in (x, y)]
        series.append(Series(name, styles[name], means[0], means[1]))
        if detail is first and len(groups) < known.size:
            series.append(Series(name, styles[name], x[known].tolist(), y[known].tolist(), dots=True))
    return series, by_size


def _class_charts(details: list[Detail], setting: str, styles: Styles) -> Iterator[Chart]:
    for key, name, what, y_label, scale in (
        ("class_ap", "class-ap", "AP", "Class AP (%)", 100),
        ("class_weights", "class-weights", "Weight", "Mean weight", 1),
    ):
        drawn = [detail for detail in details if detail.has(key, "class_counts")]
        if not drawn:
            continue
        own = styles if key == "class_ap" else standing_out(styles, (detail.run.name for detail in drawn))
        series, by_size = _by_class(drawn, key, scale, own)
        first = drawn[0].run.name
        caption = [
            "First seed of each method.",
            ""
            if by_size
            else f"The classes are of like size, so they are ranked by their value for {first}.",
            f"Lines join the means of groups of classes; faint dots are single classes for {first}."
            if any(s.dots for s in series)
            else "",
        ]
        if series:
            yield Chart(
                name,
                f"{what} against class size" if by_size else f"{what} by class",
                setting,
                " ".join(filter(None, caption)),
                "Training examples in the class" if by_size else "Rank of the class",
                y_label,
                [Panel(series)],
                log_x=by_size,
            )


def _precision_recall(details: list[Detail], setting: str, styles: Styles) -> Iterator[Chart]:
    series = []
    for detail in details:
        if detail.has("radius_precision", "radius_recall"):
            name = detail.run.name
            precision, recall = 100 * detail.array("radius_precision"), 100 * detail.array("radius_recall")
            found = np.isfinite(precision) & (recall > 0)
            series.append(Series(name, styles[name], recall[found].tolist(), precision[found].tolist()))
    if series:
        yield Chart(
            "precision-recall",
            "Precision against recall",
            setting,
            "As the Hamming radius grows. First seed of each method.",
            "Recall (%)",
            "Precision (%)",
            [Panel(series)],
        )


def _weight_curves(details: list[Detail], setting: str, styles: Styles) -> Iterator[Chart]:
    curves = {d.run.name: d.values["weight_curve"] for d in details if d.has("weight_curve")}
    groups = max((len(curve["weight"]) for curve in curves.values()), default=0)
    panels, styles = [], standing_out(styles, curves)
    for group in range(groups):
        series = []
        for name, curve in curves.items():
            # A rule that ignores the class has one curve, which holds for every group.
            weights = curve["weight"] * groups if len(curve["weight"]) == 1 else curve["weight"]
            if group < len(weights):
                series.append(Series(name, styles[name], curve["loss"], weights[group]))
        panels.append(Panel(series, group_name(group, groups)))
    if panels:
        yield Chart(
            "weight-curves",
            "Learned weight curves",
            setting,
            "The weight that a training sample gets for its loss. First seed of each method.",
            "Loss of the sample",
            "Weight",
            panels,
        )


def detail_charts(details: list[Detail], setting: str, styles: Styles) -> Iterator[Chart]:
    for charts in (_precision_recall, _class_charts, _weight_curves):
        yield from charts(details, setting, styles)
