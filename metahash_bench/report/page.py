"""The HTML page, which carries its styles and images inside it."""

from dataclasses import dataclass
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from metahash_bench.report import wording
from metahash_bench.report.chart import Chart
from metahash_bench.report.escape import printable
from metahash_bench.report.examples import Gallery, data_url
from metahash_bench.report.overview import answer, ranks
from metahash_bench.report.styles import Styles
from metahash_bench.report.summary import REAL, Column, Comparison

SHADE_SPAN = 0.1  # so that near ties look alike


@dataclass(frozen=True)
class Section:
    comparison: Comparison
    styles: Styles
    charts: dict[str, Chart]  # by file name, without the suffix
    gallery: Gallery | None


def _shade(column: Column, name: str) -> float:
    """1 for the column's best score, falling to 0 at its worst, though never over less than SHADE_SPAN."""
    best, worst = (end(cell.map.mean for cell in column.ranking) for end in (max, min))
    return 1 - (best - column.cells[name].map.mean) / max(best - worst, SHADE_SPAN)


def render_page(sections: list[Section], title: str, figures: Path) -> str:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("page.html.j2").render(
        title=title,
        sections=sections,
        runs=[run for section in sections for cell in section.comparison.cells for run in cell.runs],
        answer=answer,
        ranks=ranks([section.comparison for section in sections]),
        wording=wording,
        real=REAL,
        shade=_shade,
        inline=lambda name: data_url((figures / f"{name}.png").read_bytes(), "png"),
    )
