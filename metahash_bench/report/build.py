"""Writing the results and their report."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from metahash_bench.report.detail_charts import detail_charts, load_details
from metahash_bench.report.escape import csv_text, one_line
from metahash_bench.report.examples import gallery
from metahash_bench.report.figures import write_figures
from metahash_bench.report.page import Section, render_page
from metahash_bench.report.score_charts import score_charts
from metahash_bench.report.styles import assign_styles
from metahash_bench.report.summary import summarise
from metahash_bench.report.tables import csv_table, latex_tables, markdown_tables
from metahash_bench.storage import write_atomically

if TYPE_CHECKING:
    from metahash_bench.data.images.collection import Images


def write_results(results: pd.DataFrame, path: Path) -> None:
    """Write one row for each run, with every digit of its scores."""
    write_atomically(path, csv_text(results.drop(columns=["place", "family"], errors="ignore")))


def write_report(
    results: pd.DataFrame,
    folder: Path,
    title: str,
    details: Callable[[str], dict[str, Any]],
    images: Callable[[str], Images | None],
    metric: str = "map",
    titled: bool = True,
) -> Path:
    """Write the tables, the figures and report.html into `folder`, and return the page's path.

    `details` and `images` take a run id. For each comparison, `details` is called once for each method and
    `images` at most once.
    """
    title, comparisons = one_line(title), summarise(results, metric)
    write_atomically(folder / "leaderboard.md", markdown_tables(comparisons, title))
    write_atomically(folder / "leaderboard.tex", latex_tables(comparisons))
    write_atomically(folder / "leaderboard.csv", csv_table(comparisons))

    sections = []
    for comparison, styles in zip(comparisons, assign_styles(comparisons), strict=True):
        loaded = load_details(comparison.focus, details)
        setting = comparison.describe(comparison.focus.setting)
        charts = [*score_charts(comparison, styles), *detail_charts(loaded, setting, styles)]
        named = {f"{comparison.stem}-{chart.name}": chart for chart in charts}
        sections.append(Section(comparison, styles, named, gallery(loaded, images)))

    figures, page = folder / "figures", folder / "report.html"
    write_figures(
        {name: (c, s.comparison.title) for s in sections for name, c in s.charts.items()}, figures, titled
    )
    write_atomically(page, render_page(sections, title, figures))
    return page
