"""benchmarks/results.csv, which holds each group's latest timings, and the table that shows it."""

from dataclasses import asdict
from pathlib import Path

import pandas as pd

from benchmarks.timing import Row
from metahash_bench.report.tables import markdown_grid

GROUPS = ("scoring", "meta_step", "fit", "extraction", "itq", "growth", "search", "choose", "sweep", "store")
RESULTS = Path(__file__).with_name("results.csv")


def record(group: str, rows: list[Row]) -> None:
    earlier = pd.read_csv(RESULTS)
    new = pd.DataFrame({"group": group} | asdict(row) for row in rows)
    table = pd.concat([earlier[earlier["group"] != group], new])
    table = table.sort_values("group", key=lambda names: names.map(GROUPS.index), kind="stable")
    table.to_csv(RESULTS, index=False, float_format="%.4g")


def speed_table() -> str:
    stored = pd.read_csv(RESULTS).drop(columns="group").astype(object)
    body = []
    for row in (Row(*values) for values in stored.where(stored.notna(), None).itertuples(index=False)):
        goal = "" if row.must is None else f"{row.must:.2g}×" + ", **missed**" * row.missed
        times = map(_duration, (row.ours_seconds, row.peer_seconds))
        body.append([row.work, row.peer, *times, f"{row.ratio:.3g}×", goal])
    return markdown_grid(["Work", "Fastest peer, or limit", "Ours", "Theirs", "Ratio", "Goal"], body, "--:")


def _duration(seconds: float) -> str:
    if seconds < 0.1:
        return f"{1000 * seconds:.3g} ms"
    return f"{seconds:.3g} s" if seconds < 100 else f"{seconds:,.0f} s"
