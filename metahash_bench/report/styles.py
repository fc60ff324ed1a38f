"""Which few rows stand out in a comparison's figures, and the look that each keeps in all of them."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from metahash_bench.report.summary import Comparison, ranked_names

# Okabe and Ito's palette, which stays distinct under colour blindness, less its yellow, which fades in print.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
MARKERS = ("o", "s", "^", "D", "v", "P", "X")
GREYS = ("#000000", "#6b7380", "#8c6d3f")
DASHES = ((6.0, 2.0), (1.0, 1.4), (6.0, 1.5, 1.0, 1.5), (2.5, 1.5))
LEADERS = 3


class Style(NamedTuple):
    colour: str
    marker: str
    dashes: tuple[float, ...] = ()


FAINT = Style("#cfd4db", ".")

Styles = dict[str, Style]


def highlighted(comparison: Comparison) -> list[str]:
    """The leaders, the user's rows among published ones, and the best row of each paper's method."""
    cells = {cell.name: cell for cell in comparison.cells if cell.finished and not cell.reference}
    names = [name for name in ranked_names(comparison.columns) if name in cells]
    if len(names) <= len(COLOURS):
        return names
    featured = {cells[name].runs[0].featured: name for name in reversed(names)}
    featured.pop("", None)
    own = [name for name in names if name in comparison.unpublished]
    chosen = list(dict.fromkeys([names[0], *own, *featured.values(), *names[:LEADERS]]))[: len(COLOURS)]
    return sorted(chosen, key=names.index)


def looks_of(groups: list[list[str]], references: Iterable[str]) -> Styles:
    """The names of one group differ in colour, as far as the colours reach. References are plain lines."""
    lines = {
        name: Style(GREYS[i % len(GREYS)], "", DASHES[i % len(DASHES)]) for i, name in enumerate(references)
    }
    looks = Styles()
    for number, name in enumerate(dict.fromkeys(name for group in groups for name in group)):
        beside = {other for group in groups if name in group for other in group}
        clashes = Counter(looks[other].colour for other in beside & looks.keys())
        uses = Counter(style.colour for style in looks.values())
        colour = min(COLOURS, key=lambda colour: (clashes[colour], uses[colour]))
        looks[name] = Style(colour, MARKERS[number % len(MARKERS)])
    return looks | lines


def assign_styles(comparisons: list[Comparison]) -> list[Styles]:
    groups = list(map(highlighted, comparisons))
    looks = looks_of(groups, sorted({cell.name for c in comparisons for cell in c.cells if cell.reference}))
    return [
        {cell.name: looks[cell.name] if cell.reference or cell.name in group else FAINT for cell in c.cells}
        for c, group in zip(comparisons, groups, strict=True)
    ]


def standing_out(styles: Styles, names: Iterable[str]) -> Styles:
    """For a figure of these rows alone, in which the faint ones take the colours that are free."""
    own = {name: styles[name] for name in names}
    free = (Style(colour, "*") for colour in COLOURS if all(colour != s.colour for s in own.values()))
    return {name: next(free, FAINT) if style == FAINT else style for name, style in own.items()}
