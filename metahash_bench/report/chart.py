"""What a figure shows, as plain values, and the look that a method keeps in every figure."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

# Okabe and Ito's palette, which stays distinct under colour blindness, less its yellow, which fades in print.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#333333")
MARKERS = ("o", "s", "^", "D", "v", "P", "X", "*", "<", ">")
DASHES = ((), (4.0, 1.6), (1.0, 1.4), (5.0, 1.4, 1.0, 1.4))
GREYS = ("#000000", "#7d8590", "#8c6d3f")
REFERENCE_DASHES = ((6.0, 2.0), (1.0, 1.4), (6.0, 1.5, 1.0, 1.5), (2.5, 1.5))


class Style(NamedTuple):
    colour: str
    marker: str
    dashes: tuple[float, ...]


def assign_styles(names: Iterable[str], references: Iterable[str] = ()) -> dict[str, Style]:
    """Neighbours in `names` differ in colour and marker, and any two of the first 140 in something.

    References are lines without markers.
    """
    styles = {
        name: Style(GREYS[i % len(GREYS)], "", REFERENCE_DASHES[i % len(REFERENCE_DASHES)])
        for i, name in enumerate(dict.fromkeys(references))
    }
    for i, name in enumerate(name for name in dict.fromkeys(names) if name not in {*styles}):
        dashes = DASHES[i // len(COLOURS) % len(DASHES)]
        styles[name] = Style(COLOURS[i % len(COLOURS)], MARKERS[i % len(MARKERS)], dashes)
    return styles


def group_name(group: int, groups: int) -> str:
    """The classes that a weight curve serves, if there are several."""
    return {0: "largest", groups - 1: "smallest"}.get(group, "middle") + " classes" if groups > 1 else ""


@dataclass(frozen=True)
class Series:
    name: str
    style: Style
    x: Sequence[float]
    y: Sequence[float]
    margin: Sequence[float] = ()  # of scores in percent, so bars end at 0 and 100
    dots: bool = False  # a faint cloud behind the lines


@dataclass(frozen=True)
class Panel:
    series: list[Series]
    title: str = ""


@dataclass(frozen=True)
class Chart:
    """Panels that share their axes. The legend follows the order of the series."""

    name: str  # the end of the file name
    heading: str
    setting: str
    caption: str
    x_label: str
    y_label: str
    panels: list[Panel]
    log_x: bool = False
    ticks: Sequence[float] = ()
    by_row: bool = False  # one labelled row for each series, with its y along the row

    @property
    def legend(self) -> dict[str, Style]:
        return {series.name: series.style for panel in self.panels for series in panel.series}
