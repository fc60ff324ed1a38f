"""The charts that need only the results frame."""

import math
from collections.abc import Iterator, Sequence

from metahash_bench.report.chart import Chart, Panel, Series
from metahash_bench.report.statistics import Estimate
from metahash_bench.report.styles import FAINT, MARKERS, Style, Styles, standing_out
from metahash_bench.report.summary import Cell, Column, Comparison, focus_of, grouped, ranked_names
from metahash_bench.spec import AXES

MAX_PANELS = 4

_MISSING = Estimate(math.nan, math.nan, 0)


def _series(name: str, style: Style, x: Sequence[float], scores: list[Estimate]) -> Series:
    return Series(name, style, x, [100 * s.mean for s in scores], [100 * s.margin for s in scores])


def _bars(comparison: Comparison) -> str:
    return "Bars are 95% intervals over seeds." if comparison.seeds > 1 else "One seed, so no intervals."


def _line(columns: list[Column], axis: str, shortest: int) -> list[Column]:
    """The columns that differ only in `axis`, as near the focus as `shortest` or more of them can be had."""
    lines = grouped(columns, lambda column: column.setting.without(axis))
    candidates = [column for line in lines.values() if len(line) >= shortest for column in line]
    return lines[focus_of(candidates).setting.without(axis)] if candidates else []


def _along(comparison: Comparison, axis: str, styles: Styles) -> Iterator[Chart]:
    scored = [c for c in comparison.columns if c.ranking and c.setting.on(axis) is not None]
    columns = _line(scored, axis, shortest=2)
    if not columns:
        return
    focus = focus_of(columns).setting
    columns = sorted(columns, key=lambda column: column.setting.true(axis) or 0)
    x = [column.setting.true(axis) or 0 for column in columns]
    realised = any(column.setting.on(axis) != value for column, value in zip(columns, x, strict=True))
    series = []
    for name in ranked_names(columns):
        scores = [column.cells[name].map if name in column.cells else _MISSING for column in columns]
        if any(score.count for score in scores):
            series.append(_series(name, styles[name], x, scores))
    yield Chart(
        f"map-{AXES[axis].word}",
        f"{comparison.metric} against {AXES[axis].word}",
        comparison.describe(focus, varying=axis),
        f"{_bars(comparison)} The legend is in order of score at {focus.describe([axis])}.",
        AXES[axis].title + " (realised)" * realised,
        f"{comparison.metric} (%)",
        [Panel(series)],
        log_x=AXES[axis].log,
        ticks=x,
    )


def _families(column: Column) -> dict[str, list[Cell]]:
    """The methods that finished at several λ, best first, each with its best λ first."""
    cells = (cell for cell in column.ranking if cell.runs[0].lam is not None)
    return {name: group for name, group in grouped(cells, lambda c: c.runs[0].family).items() if group[1:]}


def _lambda(comparison: Comparison, styles: Styles) -> Iterator[Chart]:
    columns = _line([column for column in comparison.columns if _families(column)], "bits", shortest=1)
    if not columns:
        return
    focus = focus_of(columns)
    nearest = sorted(
        columns, key=lambda c: abs(math.log((c.setting.on("bits") or 1) / (focus.setting.on("bits") or 1)))
    )
    looks = Styles()
    for column in nearest:
        for name, cells in _families(column).items():
            looks.setdefault(name, styles[cells[0].name])
    panels, looks = [], standing_out(looks, looks)
    for column in (column for column in columns if column in nearest[:MAX_PANELS]):
        families, series = _families(column), []
        for name in (name for name in looks if name in families):
            scores = {cell.runs[0].lam or 0.0: cell.map for cell in families[name]}
            series.append(_series(name, looks[name], sorted(scores), [scores[x] for x in sorted(scores)]))
        panels.append(Panel(series, column.setting.describe(["bits"])))
    yield Chart(
        "map-lambda",
        f"{comparison.metric} against λ",
        comparison.describe(focus.setting, varying="bits"),
        _bars(comparison),
        "λ",
        f"{comparison.metric} (%)",
        panels,
        ticks=sorted({x for panel in panels for series in panel.series for x in series.x}),
    )


def _head_and_tail(comparison: Comparison, styles: Styles) -> Iterator[Chart]:
    ranked = (comparison.focus.cells[name] for name in ranked_names([comparison.focus]))
    cells = [cell for cell in ranked if styles[cell.name] != FAINT and cell.over_seeds("tail").count]
    panels = [
        Panel([_series(c.name, styles[c.name], [0], [c.over_seeds(part)]) for c in cells], f"{part} classes")
        for part in ("head", "tail")
    ]
    if cells:
        yield Chart(
            "head-tail",
            f"Head and tail {comparison.metric}",
            comparison.describe(comparison.focus.setting),
            f"Head and tail are the largest and the smallest third of the classes. {_bars(comparison)}",
            f"{comparison.metric} (%)",
            "",
            panels,
            by_row=True,
        )


def _time(comparison: Comparison, styles: Styles) -> Iterator[Chart]:
    series = [
        _series(cell.name, styles[cell.name], [seconds], [cell.map])
        for cell in comparison.focus.ranking
        if (seconds := cell.over_seeds("seconds").mean) > 0
    ]
    if len(series) > 1:
        yield Chart(
            "time",
            "Quality against training time",
            comparison.describe(comparison.focus.setting),
            f"Up and to the left is better. Time is the mean that one fit took. {_bars(comparison)}",
            "Training time (s)",
            f"{comparison.metric} (%)",
            [Panel(series)],
            log_x=True,
        )


def _bytes(comparison: Comparison, styles: Styles) -> Iterator[Chart]:
    """Only where it says more than the figure against bits: several rows have a size of their own."""
    columns = _line([column for column in comparison.columns if column.ranking], "bits", shortest=2)
    sizes = {
        name: {
            size: cell.map
            for column in columns
            if (cell := column.cells.get(name)) and (size := cell.beside("bytes").mean) > 0
        }
        for name in (ranked_names(columns) if columns else ())
    }
    if len({size for own in sizes.values() for size in own}) <= len(columns) + 1:
        return
    series = []
    for number, (name, own) in enumerate(item for item in sizes.items() if item[1]):
        style = styles[name]._replace(marker=styles[name].marker or MARKERS[number % len(MARKERS)])
        series.append(_series(name, style, list(own), list(own.values())))
    yield Chart(
        "map-bytes",
        f"{comparison.metric} against bytes",
        comparison.describe(focus_of(columns).setting, varying="bits"),
        f"Up and to the left is better. {_bars(comparison)}",
        "Bytes for each item",
        f"{comparison.metric} (%)",
        [Panel(series)],
        log_x=True,
    )


def line_charts(comparison: Comparison, styles: Styles) -> Iterator[Chart]:
    """Those with a setting along x."""
    for axis in AXES:
        yield from _along(comparison, axis, styles)
    yield from _lambda(comparison, styles)


def score_charts(comparison: Comparison, styles: Styles) -> Iterator[Chart]:
    for charts in (line_charts, _bytes, _head_and_tail, _time):
        yield from charts(comparison, styles)
