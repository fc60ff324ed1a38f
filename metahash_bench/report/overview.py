"""What a reader sees first: each comparison's answer, and the methods' ranks across data sets."""

import statistics
from dataclasses import dataclass

from metahash_bench.report.summary import Cell, Comparison, ranked_names
from metahash_bench.report.wording import Entry, Table, entry, lead_size, margin, points, verdict


@dataclass(frozen=True)
class Fact:
    label: str
    value: str
    detail: str = ""
    verdict: str = ""


def answer(comparison: Comparison) -> list[Fact]:
    """Who leads at the focus, by how much, and how its large and small classes fare."""
    focus = comparison.focus
    if not focus.ranking:
        return []
    best, *others = focus.ranking
    shown = entry(comparison, focus, best.name)
    facts = [
        Fact(f"Highest mean · {comparison.describe(focus.setting)}", best.name),
        Fact(f"{comparison.metric} (%)", shown.value, f"{shown.margin} {shown.seeds}".strip()),
    ]
    if lead := focus.lead:
        size, _, interval = lead_size(lead).partition(" ")
        facts.append(Fact(f"Against {lead.runner_up}", size, interval, verdict(lead)))
    for cell in (cell for cell in others if cell.reference):
        gap = best.minus(cell).gap
        facts.append(Fact(f"Against {cell.name} (reference)", f"{100 * gap.mean:+.2f}", margin(gap)))
    if (gap := best.beside("head_tail_gap")).count:
        head, tail = (points(best.over_seeds(part).mean) for part in ("head", "tail"))
        facts.append(Fact("Head / tail classes", f"{head} / {tail}", f"gap {points(gap.mean)}"))
    return facts


def _rank(cell: Cell, cells: list[Cell]) -> float:
    """Equal means share their ranks."""
    return (
        sum((other.map.mean > cell.map.mean) + (other.map.mean == cell.map.mean) / 2 for other in cells) + 0.5
    )


def ranks(comparisons: list[Comparison]) -> Table | None:
    """Of the rows that have a score at the focus of every comparison, if those span several data sets."""
    scored = [comparison for comparison in comparisons if comparison.focus.ranking]
    if len({comparison.scope.dataset for comparison in scored}) < 2:
        return None
    shared = set.intersection(*({cell.name for cell in c.focus.ranking} for c in scored))
    if len(shared) < 2:
        return None
    places = {
        name: [_rank(c.focus.cells[name], [c.focus.cells[other] for other in shared]) for c in scored]
        for name in ranked_names([scored[0].focus])
        if name in shared
    }
    rows = {
        name: [Entry(f"{statistics.fmean(own):.1f}"), *(Entry(f"{place:g}") for place in own)]
        for name, own in sorted(places.items(), key=lambda item: sum(item[1]))
    }
    settings = "; ".join(dict.fromkeys(c.describe(c.focus.setting) for c in scored))
    note = (
        f"By mean {scored[0].metric}, among the rows that ran everywhere, at {settings}. A rank is no test."
    )
    return Table("Rank across data sets", ["mean", *(c.title for c in scored)], rows, [], [note], [])
