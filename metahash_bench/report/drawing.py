"""Drawing a chart with matplotlib. Sizes are worked out in inches, so no layout pass is needed."""

import io
import logging
import math
import textwrap
import warnings
from functools import cache
from typing import Any

import matplotlib as mpl
import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.textpath import text_to_path
from matplotlib.ticker import MaxNLocator
from PIL import Image

from metahash_bench.report.chart import Chart, Series
from metahash_bench.report.escape import shorten
from metahash_bench.report.records import LEARNED_MARK
from metahash_bench.report.styles import FAINT, Style

DPI = 240
FONT_SIZE = 8.5
NAME_LENGTH = 40
MAX_TICKS = 10
MAX_MARKERS = 12

# About a column of a paper, at which the text can be read on a phone too.
WIDTH, PLOT_WIDTH, PLOT_HEIGHT = 4.2, 2.1, 2.3
LEFT, BOTTOM, GAP, ROW, KEY = 0.56, 0.46, 0.16, 0.175, 0.38
LETTERS_PER_INCH = 16

_RC: dict[Any, Any] = {
    "font.size": FONT_SIZE,
    "text.parse_math": False,
    "text.hinting": "none",  # so that text is as wide in the PNG as it was measured
    "pdf.fonttype": 42,  # publishers refuse the default Type 3 fonts
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#8a8f98",
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#e6e8ec",
    "grid.linewidth": 0.6,
    "xtick.bottom": False,
    "ytick.left": False,
    "lines.linewidth": 1.3,
    "lines.markeredgewidth": 0.4,
    "lines.markeredgecolor": "white",
}

# Embedding a font logs every table that it trims, which would bury a sweep's summary.
logging.getLogger("fontTools").setLevel(logging.WARNING)


@cache
def _width(text: str) -> float:
    return text_to_path.get_text_width_height_descent(text, FontProperties(size=FONT_SIZE), False)[0] / 72


def _look(style: Style) -> dict[str, Any]:
    return {
        "color": style.colour,
        "marker": style.marker,
        "markersize": {"*": 8.5, "P": 6.5, "X": 6.5, "D": 4.6, ".": 8}.get(style.marker, 5.5),
        "linestyle": (0, style.dashes) if style.dashes else "-",
    }


def _plot(axes: Axes, series: Series, order: int, row: int | None) -> None:
    """Draw one series, over those that come later in the legend. In a row, its values run along x."""
    x, y = np.array(series.x, dtype=float), np.array(series.y, dtype=float)
    if series.dots:
        axes.plot(x, y, ".", color=series.style.colour, alpha=0.3, markeredgewidth=0, zorder=1)
        return
    if series.style == FAINT:
        axes.plot(x, y, "-" if len(x) > 1 else "o", color=FAINT.colour, linewidth=0.8, markersize=4, zorder=1)
        return
    if not series.style.marker and len(x) == 1 and row is None:  # a level to hold the others against
        axes.axhline(y[0], **_look(series.style), zorder=1.5)
        return
    style = series.style if row is None else Style(series.style.colour, series.style.marker or "o")
    # Each point as (x, y) at the bottom of its interval, at its mean and at the top.
    margin = np.nan_to_num(series.margin) if series.margin else np.zeros_like(y)
    low, mean, high = (
        np.column_stack((x, values) if row is None else (values, np.full_like(x, row)))
        for values in (np.maximum(y - margin, 0), y, np.minimum(y + margin, 100))
    )
    depth = 2 + 1 / (order + 1)
    step = math.ceil(len(x) / MAX_MARKERS) or 1
    axes.plot(*mean.T, **_look(style), markevery=(order % step, step), zorder=depth)
    if margin.any():
        bars = list(np.stack((low, high), axis=1)[margin > 0])
        axes.add_collection(
            LineCollection(bars, colors=series.style.colour, linewidths=0.9, zorder=depth - 1)
        )


def _log_ticks(low: float, high: float) -> list[float]:
    decades = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    for steps in ((1,), (1, 2, 5), range(1, 10)):
        ticks = [step * 10.0**d for d in decades for step in steps if low <= step * 10.0**d <= high]
        if len(ticks) >= 3:
            return ticks
    return [float(f"{tick:.3g}") for tick in np.geomspace(low, high, 5)[1:-1]]


def _x_ticks(axes: Axes, chart: Chart, narrow: bool) -> None:
    ticks = chart.ticks if len(chart.ticks) <= MAX_TICKS else ()
    if chart.log_x:
        axes.minorticks_off()
        ticks = ticks or _log_ticks(*axes.get_xlim())
    if ticks:
        axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    else:
        axes.xaxis.set_major_locator(MaxNLocator(3 if narrow else 6, steps=[1, 2, 5, 10]))


def _figure(chart: Chart, origin: str, titled: bool) -> Figure:
    legend = chart.legend
    names = [shorten(name, NAME_LENGTH) for name in legend]
    names_width = max(map(_width, names))
    across = min(len(chart.panels), 3 if len(chart.panels) % 3 == 0 else 2)
    down = math.ceil(len(chart.panels) / across)
    heading = 0.22 if chart.panels[0].title else 0.0
    left = names_width + 0.15 if chart.by_row else LEFT
    tall = 1.3 * ROW * (len(names) + 1) if chart.by_row else max(PLOT_HEIGHT, 1.4 * down)
    width = max(WIDTH, left + PLOT_WIDTH + GAP, names_width + KEY + 2 * GAP)
    wide, half = width - left - GAP, math.ceil(len(names) / 2)
    key_width = KEY + max(map(_width, names[:half])) + GAP
    has_room = key_width + KEY + max(map(_width, names[half:]), default=0) + 2 * GAP <= width
    keys_down = 0 if chart.by_row else half if has_room else len(names)
    bottom = BOTTOM + (ROW * keys_down + 0.08) * bool(keys_down)
    learned = f"{LEARNED_MARK} learned database codes" if any(LEARNED_MARK in name for name in names) else ""
    subtitle = " · ".join(filter(None, (origin, chart.setting, learned) if titled else [learned]))
    lines = textwrap.wrap(subtitle, int(width * LETTERS_PER_INCH), max_lines=3)
    height = bottom + tall + heading + 0.12 + 0.22 * titled + 0.14 * len(lines)
    figure = Figure(figsize=(width, height), dpi=DPI)
    inches = figure.dpi_scale_trans

    def write(x: float, y: float, text: str, **options: Any) -> None:
        figure.text(x / width, y / height, text, va="center", **options)

    panel_width = (wide - GAP * (across - 1)) / across
    panel_height = (tall - (GAP + heading) * (down - 1)) / down
    order = {name: i for i, name in enumerate(legend)}
    first = None
    for i, panel in enumerate(chart.panels):
        x = left + i % across * (panel_width + GAP)
        y = bottom + (down - 1 - i // across) * (panel_height + GAP + heading)
        box = (x / width, y / height, panel_width / width, panel_height / height)
        axes = figure.add_axes(box, sharex=first, sharey=first)
        first = first or axes
        if chart.log_x:
            axes.set_xscale("log")
        axes.tick_params(labelleft=i % across == 0, labelbottom=i + across >= len(chart.panels), pad=0)
        for series in panel.series:
            _plot(axes, series, order.get(series.name, 0), order[series.name] if chart.by_row else None)
        write(x + panel_width / 2, y + panel_height + 0.1, panel.title, ha="center")
    assert first is not None
    _x_ticks(first, chart, narrow=across > 1)
    if chart.by_row:
        first.set_yticks(range(len(names)), names)
        first.set_ylim(len(names) - 0.3, -0.7)
    else:
        first.yaxis.set_major_locator(MaxNLocator(6 if down == 1 else 4, steps=[1, 2, 5, 10]))
        for i, (name, style) in enumerate(zip(names, legend.values(), strict=True)):
            x, y = GAP + i // keys_down * key_width, bottom - BOTTOM - ROW * (i % keys_down + 0.5)
            key = np.linspace(x, x + KEY - 0.07, 3)
            figure.add_artist(Line2D(key, [y] * 3, transform=inches, markevery=[1], **_look(style)))
            write(x + KEY, y, name)
    write(0.1, height - 0.15, chart.heading * titled, size=FONT_SIZE + 1.5)
    for i, line in enumerate(lines):
        write(0.1, height - 0.11 - 0.22 * titled - 0.14 * i, line, size=FONT_SIZE - 1, color="#555b66")
    write(left + wide / 2, bottom - BOTTOM + 0.15, chart.x_label, ha="center")
    write(0.13, bottom + tall / 2, chart.y_label, ha="center", rotation=90)
    return figure


def draw(chart: Chart, origin: str, titled: bool = True) -> dict[str, bytes]:
    """The chart as PNG and PDF. The bytes depend on neither the time nor the user's matplotlibrc."""
    png, pdf = io.BytesIO(), io.BytesIO()
    with mpl.style.context(["default", _RC]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure = _figure(chart, origin, titled)
        canvas = FigureCanvasAgg(figure)
        canvas.draw()
        pixels = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
        pixels.save(png, "PNG", dpi=(DPI, DPI), compress_level=3)
        figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    return {"png": png.getvalue(), "pdf": pdf.getvalue()}
