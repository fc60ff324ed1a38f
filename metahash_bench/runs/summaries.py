"""The leaderboard as MLflow runs: one for each row, with its mean scores and its lines along the axes."""

import math
import re
from dataclasses import dataclass, field

import pandas as pd

from metahash_bench.digest import digest
from metahash_bench.report.chart import Chart
from metahash_bench.report.score_charts import line_charts
from metahash_bench.report.styles import FAINT, Style, assign_styles
from metahash_bench.report.summary import Comparison, summarise
from metahash_bench.runs.tracking import Record

MAX_COMPARISONS = 12  # the report has them all
KEY_LENGTH = 120


@dataclass
class Summary:
    """`scores` and `lines` name the metrics. A line's step is logarithmic where its value is true."""

    records: dict[str, Record] = field(default_factory=dict)
    scores: list[str] = field(default_factory=list)
    lines: dict[str, bool] = field(default_factory=dict)
    settings: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, results: pd.DataFrame) -> Summary:
        summary = cls()
        comparisons = [c for c in summarise(results) if c.focus.ranking][:MAX_COMPARISONS]
        for comparison, styles in zip(comparisons, assign_styles(comparisons), strict=True):
            section = f"{comparison.stem}/" * (len(comparisons) > 1)
            summary._add_scores(comparison, section)
            for chart in line_charts(comparison, styles):
                summary._add_lines(chart, section)
            for name in summary.records.keys() & {name for name, style in styles.items() if style != FAINT}:
                summary.records[name].tags |= _drawn(styles[name])
        for record in summary.records.values():
            record.identity = digest(record.name, record.params, record.tags, record.metrics, record.curves)
        return summary

    def _record(self, name: str, kind: str = "row") -> Record:
        return self.records.setdefault(name, Record(name, "", {}, {"kind": kind}))

    def _add_scores(self, comparison: Comparison, section: str) -> None:
        setting, metric = comparison.describe(comparison.focus.setting), _key(comparison.metric)
        self.settings.append(f"{comparison.title}, {setting}")
        for cell in comparison.focus.ranking:
            parts = {part: cell.over_seeds(part).mean for part in ("head", "tail")}
            scores = {metric: cell.map.mean, "interval": cell.map.margin, **parts}
            known = {section + name: round(100 * v, 2) for name, v in scores.items() if math.isfinite(v)}
            (record := self._record(cell.name)).metrics |= known
            record.params[f"{section}at"] = setting
            self.scores += [key for key in known if key not in self.scores]

    def _add_lines(self, chart: Chart, section: str) -> None:
        """MLflow's steps are whole numbers, so shares are in percent."""
        factor = 1 if chart.log_x else 100
        for panel in chart.panels:
            heading = chart.heading + " in percent" * (factor > 1)
            key = section + _key(" - ".join(filter(None, (heading, panel.title, chart.setting))))
            self.lines[key] = chart.log_x
            for series in panel.series:
                # Where λ is the axis, a line joins several rows.
                record = (
                    self._record(f"{series.name}, each λ", "line")
                    if panel.title
                    else self._record(series.name)
                )
                points = zip(series.x, series.y, strict=True)
                record.curves[key] = [(round(factor * x), round(y, 2)) for x, y in points if math.isfinite(y)]
                record.tags |= _drawn(series.style) if panel.title else {}


def _drawn(style: Style) -> dict[str, str]:
    return {"drawn": "yes", "mlflow.runColor": style.colour}


def _key(text: str) -> str:
    """In the characters that MLflow allows for a metric."""
    allowed = re.sub(r"[^\w .-]", " ", text.replace("@", " at ").replace(",", " -"))
    return " ".join(allowed.split())[:KEY_LENGTH].rstrip()
