"""Saved views, descriptions and addresses in MLflow's UI. A browser test checks their form."""

import base64
import json
import zlib
from typing import Any

from metahash_bench.report.escape import markdown

VIEW, DESCRIPTION = "mlflow.sharedViewState.", "mlflow.note.content"
WORKFLOW = "workflowType=machine_learning"  # or else the pages for language models open
NAME_COLUMN = "attributes.`Run Name`"


def address(experiment_id: str, view: str = "results") -> str:
    """The part of a URL after the server's."""
    mode = "&compareRunsMode=CHART" * (view == "charts")
    return f"#/experiments/{experiment_id}/runs?{WORKFLOW}&viewStateShareKey={view}{mode}"


def file_address(experiment_id: str, run_id: str, path: str) -> str:
    return f"#/experiments/{experiment_id}/runs/{run_id}/artifacts/{path}?{WORKFLOW}"


def description(links: dict[str, str], text: str) -> dict[str, str]:
    return {DESCRIPTION: " · ".join([*(f"**[{name}]({to})**" for name, to in links.items()), markdown(text)])}


def table_view(condition: str, order: str, columns: dict[str, int], name_width: int) -> dict[str, str]:
    """`columns` give the widths, by names such as metrics.map. `order` is the metric to sort by."""
    widths = {"{}.`{}`".format(*name.split(".", 1)): width for name, width in columns.items()}
    state = {"selectedColumns": list(widths), "columnOrder": [NAME_COLUMN, *widths]}
    return _view("results", condition, order, state | {"columnWidths": {NAME_COLUMN: name_width} | widths})


def chart_view(order: str, lines: dict[str, bool], condition: str) -> dict[str, str]:
    """A chart for each of the metrics `lines`, with a logarithmic step where true."""
    charts = [
        {"uuid": f"chart-{number}", "type": "LINE", "metricKey": key, "metricSectionId": "lines"}
        | {"xAxisKey": "step", "displayPoints": True}
        | {"xAxisScaleType": "log" if log else "linear", "scaleType": "linear", "lineSmoothness": 0}
        for number, (key, log) in enumerate(lines.items())
    ]
    section = {"uuid": "lines", "name": "Comparison", "display": True, "isReordered": True}
    state = {"compareRunCharts": charts, "compareRunSections": [section | {"columns": 1, "cardHeight": 380}]}
    return _view(
        "charts", condition, order, state | {"runsHiddenMode": "SHOW_ALL", "isAccordionReordered": True}
    )


def _view(name: str, condition: str, order: str, state: dict[str, Any]) -> dict[str, str]:
    """Compressed, since a tag holds 5,000 characters."""
    state = state | {"searchFilter": condition, "orderByKey": f"metrics.`{order}`", "orderByAsc": False}
    packed = "deflate;" + base64.b64encode(zlib.compress(json.dumps(state).encode())).decode()
    return {VIEW + name: json.dumps({"name": name.capitalize(), "createdAt": 0, "state": packed})}
