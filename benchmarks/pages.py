"""Write the tables of the README, the study pages and docs/speed.md from their results.csv.

A page marks a table with `<!-- table NAME -->` and `<!-- end -->`, and experiments/tables.yaml says what it
holds. Figures that no page shows are removed. Run: python -m benchmarks.pages
"""

import re
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd
import yaml

from benchmarks.record import speed_table
from metahash_bench.report.statistics import Estimate, estimate, paired_test
from metahash_bench.report.tables import markdown_grid
from metahash_bench.runs.results import read_results

ROOT = Path(__file__).parents[1]
STUDIES = ROOT / "experiments"
OURS = "metahash_plus"
WHO = ("label", "name", "method")  # a difference takes these from its `minus` alone

Choice = dict[str, Any]


def pages() -> list[Path]:
    return [ROOT / "README.md", ROOT / "docs" / "speed.md", *sorted(STUDIES.glob("*/README.md"))]


def rewritten(page: Path) -> str:
    tables = yaml.safe_load((STUDIES / "tables.yaml").read_bytes())

    def filled(found: re.Match[str]) -> str:
        body = speed_table() if found[1] == "speed" else table(tables[found[1]], page.parent.name)
        return f"<!-- table {found[1]} -->\n\n{body}\n\n<!-- end -->"

    return re.sub(r"<!-- table (\S+) -->.*?<!-- end -->", filled, page.read_text("utf-8"), flags=re.DOTALL)


def unshown_figures() -> list[Path]:
    links = {
        (page.parent / link).resolve()
        for page in pages()
        for link in re.findall(r"\((\S+\.png)\)", page.read_text("utf-8"))
    }
    return [path for path in STUDIES.glob("*/figures/*") if path.resolve() not in links]


def table(spec: dict[str, Any], study: str) -> str:
    rows = (
        spec["rows"]
        if isinstance(spec["rows"], dict)
        else {f"`{name}`": {"label": name} for name in spec["rows"]}
    )
    shared = {"study": study, "measure": "map"} | spec.get("where", {})
    body = [
        [name, *(cell(shared | column | row) for column in spec["columns"].values())]
        for name, row in rows.items()
    ]
    if any(not any(line) for line in [*(row[1:] for row in body), *list(zip(*body, strict=True))[1:]]):
        raise ValueError(f"a row or column of a table of {study} matches no run: {body}")
    return markdown_grid([spec.get("corner", "mAP (%)"), *map(str, spec["columns"])], body, "--:")


def cell(choice: Choice) -> str:
    """A mean over seeds with its 95% interval, or with `minus` a paired difference.

    The label "best other" stands for the row besides ours that has the highest mean.
    """
    choice, name = dict(choice), ""
    other = choice.pop("minus", None)
    if choice.get("label") == "best other":
        choice["label"] = _best_other(choice)
        name = f" `{choice['label']}`"
    if not (scores := _scores(choice)):
        return ""
    if other is None:
        return _text(estimate(scores.values()), ".1f") + name
    other = {key: value for key, value in choice.items() if key not in WHO} | other
    other = other | {"label": _best_other(other)} if other.get("label") == "best other" else other
    gap = paired_test(scores, _scores(other)).gap
    return _text(gap, "+.1f") if gap.count else ""


def _text(value: Estimate, form: str) -> str:
    interval = f" ± {100 * value.margin:.1f}" if value.margin > 1e-9 else ""
    return re.sub(r"^[+-]0\.0$", "0.0", format(100 * value.mean, form)).replace("-", "−") + interval


@cache
def _results(study: str) -> pd.DataFrame:
    runs = read_results(STUDIES / study / "results.csv").query("status == 'finished'")
    labels = runs["label"].str.removesuffix(" (untuned)")  # a page says which are tuned
    return runs.assign(
        label=labels,
        name=labels.str.replace(r" unit_length=\w+", "", regex=True),
        unit_length=runs["settings"].str.contains("unit_length=True"),
    )


def _runs(choice: Choice) -> pd.DataFrame:
    runs = _results(choice["study"])
    for column in choice.keys() - {"study", "measure"}:
        runs = runs[runs[column] == choice[column]]
    return runs.dropna(subset=choice["measure"])


def _scores(choice: Choice) -> dict[Any, float]:
    runs = _runs(choice)
    if runs["seed"].duplicated().any():
        raise ValueError(f"{choice} matches several runs of one seed")
    return dict(zip(runs["seed"], runs[choice["measure"]], strict=True))


def _best_other(choice: Choice) -> str:
    runs = _runs({key: value for key, value in choice.items() if key != "label"})
    return str(runs[runs["method"] != OURS].groupby("label")[choice["measure"]].mean().idxmax())


if __name__ == "__main__":
    for page in pages():
        page.write_text(rewritten(page), "utf-8")
    for figure in unshown_figures():
        figure.unlink()
