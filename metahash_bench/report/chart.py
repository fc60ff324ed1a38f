"""What a figure shows, as plain values."""

from collections.abc import Sequence
from dataclasses import dataclass

from metahash_bench.report.styles import FAINT, Style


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
        """The faint series share the last entry."""
        styles = {series.name: series.style for panel in self.panels for series in panel.series}
        named = {name: style for name, style in styles.items() if style != FAINT}
        others = len(styles) - len(named)
        return named | ({f"{others} other{'s' * (others > 1)}": FAINT} if others else {})
