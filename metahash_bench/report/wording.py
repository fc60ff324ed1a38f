"""What the tables say, as plain text that each format then escapes."""

import itertools
import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from metahash_bench.report.records import BESIDE, LEARNED_MARK, Run
from metahash_bench.report.statistics import Estimate
from metahash_bench.report.summary import (
    UNTESTED,
    Board,
    Cell,
    Column,
    Comparison,
    Lead,
    focus_of,
    grouped,
    ranked_names,
)

NOT_PLANNED = "·"
LEARNED_NOTE = "database codes learned from the database's labels, not encoded."
TUNED_NOTE = "Methods were tuned on validation queries, unless they are marked or have nothing to tune."
REFERENCES = "References"
NO_RUNS = "No runs yet."
LEAD_HEADER = ("Setting", "Highest mean", "Runner-up", "Lead", "p", "Verdict")


@dataclass(frozen=True)
class Entry:
    """A cell as it is shown. One without a score has its status as `value`."""

    value: str
    margin: str = ""
    seeds: str = ""
    win: bool = False
    cell: Cell | None = None

    @property
    def text(self) -> str:
        return " ".join(filter(None, (self.value, self.margin, self.seeds)))


@dataclass(frozen=True)
class Table:
    caption: str
    header: list[str]
    rows: dict[str, list[Entry]]
    leads: list[tuple[str, ...]]
    notes: list[str]
    references: list[str]  # the last of the rows

    @property
    def groups(self) -> list[tuple[str, dict[str, list[Entry]]]]:
        """The rows under their headings. The methods' is empty."""
        groups = grouped(self.rows.items(), lambda row: REFERENCES * (row[0] in self.references))
        return [(heading, dict(rows)) for heading, rows in groups.items()]


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def points(value: float) -> str:
    return f"{100 * value:.2f}"


def margin(score: Estimate) -> str:
    return "" if math.isnan(score.margin) else f"± {points(score.margin)}"


def statuses(runs: Iterable[Run]) -> list[tuple[str, int]]:
    counts = Counter(run.status for run in runs)
    return sorted(counts.items(), key=lambda item: (item[0] != "finished", item[0]))


def entry(comparison: Comparison, column: Column, name: str) -> Entry:
    cell = column.cells.get(name)
    if cell is None:
        return Entry(NOT_PLANNED)
    if not cell.finished:
        return Entry("/".join(status for status, _ in statuses(cell.runs)), cell=cell)
    count = cell.map.count
    expected = len(cell.runs) if cell.unfinished else comparison.seeds
    seeds = f"({count}/{expected})" if count < expected else ""
    return Entry(points(cell.map.mean), margin(cell.map), seeds, column.winner == name, cell)


def lead_size(lead: Lead) -> str:
    gap = lead.difference.gap
    return f"{100 * gap.mean:+.2f} {margin(gap)}".strip() if gap.count else "n/a"


def p_value(lead: Lead) -> str:
    p = lead.difference.p
    return "n/a" if math.isnan(p) else "< 0.001" if p < 0.001 else f"{p:.3f}"


def verdict(lead: Lead) -> str:
    if lead.doubt not in ("", lead.runner_up):
        return f"{lead.verdict} against {lead.doubt}"
    if lead.verdict == UNTESTED:
        causes = {0: "no shared split", 1: "one seed"}
        return f"{UNTESTED}: {causes.get(lead.difference.gap.count, 'seeds change nothing')}"
    return lead.verdict


def lead_sentence(lead: Lead) -> str:
    p = p_value(lead)
    test = "" if p == "n/a" else f", p {p}" if p.startswith("<") else f", p = {p}"
    return f"{lead.leader} over {lead.runner_up}: {lead_size(lead)}{test} ({verdict(lead)})"


def _notes(entries: list[Entry], win_mark: str) -> list[str]:
    runs = [entry.cell.runs[0] for entry in entries if entry.cell]
    notes = {
        f"{win_mark}: leads every other method in a paired t test (p < 0.05).": any(e.win for e in entries),
        "(a/b): only a of b seeds have a score.": any(e.seeds for e in entries),
        f"{LEARNED_MARK}: {LEARNED_NOTE}": any(run.learned for run in runs),
        TUNED_NOTE: any(run.tuned for run in runs),
        f"{NOT_PLANNED}: not part of the experiment.": len(runs) < len(entries),
    }
    return [note for note, applies in notes.items() if applies] + _about_the_data(runs)


def _origins(comparison: Comparison, board: Board) -> list[str]:
    runs = [run for column in board.columns for cell in column.cells.values() for run in cell.runs]
    releases = " and ".join(sorted({run.facts["published"] for run in runs if "published" in run.facts}))
    own = ", ".join(sorted(comparison.unpublished))
    is_unpaired = any(
        a.scores.keys().isdisjoint(b.scores) and a.map.count > 1 < b.map.count
        for column in board.columns
        for a, b in itertools.combinations(column.ranking, 2)
    )
    notes = {
        f"Run here: {own}.": own,
        f"{'The other' if own else 'All'} rows were published with release {releases}.": releases,
        "Rows that share no split, as on another copy of the data, are tested unpaired.": is_unpaired,
    }
    return [note for note, applies in notes.items() if applies]


def _about_the_data(runs: list[Run]) -> list[str]:
    def most(fact: str) -> int:
        return int(max((run.facts.get(fact, 0) for run in runs), default=0))

    is_zero = any(run.facts.get("unmatched") == "zero" for run in runs)
    fate = "they score 0" if is_zero else "they are left out, and protocol.unmatched=zero scores them 0"
    counts = {
        "Queries also in the database: {:,}; none finds itself.": most("queries_in_database"),
        "Queries also in the training set: {:,}.": most("queries_in_training"),
        f"Queries without a label: {{:,}}; {fate}.": most("unlabelled_queries"),
        f"Queries whose class the database lacks: {{:,}}; {fate}.": most("left_out")
        - most("unlabelled_queries"),
        "Database rows without a label: {:,}; they match no query.": most("unlabelled_in_database"),
        "Rows that methods may use without labels: up to {:,}.": most("unlabelled_rows"),
        "Unreadable images left out: {:,}.": most("unreadable_images"),
    }
    return [note.format(count) for note, count in counts.items() if count > 0]


def table(comparison: Comparison, board: Board, win_mark: str = "Bold", more: bool = True) -> Table:
    """`more` adds the measures of BESIDE."""
    rows = {
        name: [entry(comparison, column, name) for column in board.columns]
        for name in ranked_names(board.columns)
    }
    header = [column.setting.describe([board.axis]) for column in board.columns]
    seeds = max(cell.map.count for column in board.columns for cell in column.cells.values())
    caption = (
        f"{comparison.metric} (%)",
        {"euclidean": "Euclidean truth", "cosine": "cosine truth"}.get(comparison.truth, ""),
        comparison.describe(focus_of(board.columns).setting, varying=board.axis),
        {0: "", 1: "one seed"}.get(seeds, f"mean ± 95% interval over {seeds} seeds"),
    )
    leads: list[tuple[str, ...]] = [
        (heading, lead.leader, lead.runner_up, lead_size(lead), p_value(lead), verdict(lead))
        for heading, column in zip(header, board.columns, strict=True)
        if (lead := column.lead)
    ]
    notes = _notes([shown for row in rows.values() for shown in row], win_mark) + _origins(comparison, board)
    focus = focus_of(board.columns)
    beside = _beside(focus, list(rows)) if more else {}
    if beside and len(board.columns) > 1:
        notes.append(f"{', '.join(beside).capitalize()}: at {focus.setting.describe([board.axis])}.")
    rows = {name: row + [own[i] for own in beside.values()] for i, (name, row) in enumerate(rows.items())}
    references = [cell.name for column in board.columns for cell in column.cells.values() if cell.reference]
    return Table(", ".join(filter(None, caption)), [*header, *beside], rows, leads, notes, references)


def _beside(column: Column, names: list[str]) -> dict[str, list[Entry]]:
    """An entry for each of the methods, under the heading of each measure that any of them has."""
    found = {}
    for measure, (heading, factor, form) in BESIDE.items():
        means = [
            column.cells[name].beside(measure).mean if name in column.cells else math.nan for name in names
        ]
        if not all(map(math.isnan, means)):
            found[heading] = [
                Entry("" if math.isnan(mean) else format(factor * mean, form)) for mean in means
            ]
    return found


def _some(names: Iterable[str], noun: str, separator: str) -> str:
    distinct = list(dict.fromkeys(names))
    rest = [f"and {plural(len(distinct) - 3, f'other {noun}')}"] if len(distinct) > 3 else []
    return separator.join(distinct[:3] + rest)


def problems(comparison: Comparison) -> list[str]:
    """One line for each reason why runs have no score, failures first."""
    unfinished = [run for cell in comparison.cells for run in cell.unfinished]
    unfinished.sort(key=lambda run: (run.status, run.name, run.setting.order()))
    lines = []
    for (status, reason), runs in grouped(unfinished, lambda run: (run.status, run.reason)).items():
        methods = _some((run.name for run in runs), "method", ", ")
        settings = _some((comparison.describe(run.setting) for run in runs), "setting", "; ")
        lines.append(f"{len(runs):,} {status}{reason and ': '}{reason} [{methods} at {settings}]")
    return lines
