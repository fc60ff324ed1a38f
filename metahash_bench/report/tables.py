"""The leaderboard for a terminal, and as Markdown, LaTeX and CSV."""

import textwrap
from collections.abc import Iterable, Sequence

import pandas as pd

from metahash_bench.report import escape, wording
from metahash_bench.report.overview import ranks
from metahash_bench.report.records import BESIDE
from metahash_bench.report.summary import Cell, Column, Comparison, ranked_names, summarise
from metahash_bench.report.wording import LEAD_HEADER, NO_RUNS, Entry, Table
from metahash_bench.spec import AXES

CONSOLE_WIDTH = 120
CONSOLE_NAME_WIDTH = 40
CONSOLE_PROBLEMS = 5
LATEX_COLUMNS = 3  # beside more scores than this, a page has no room for the other measures

CSV_COLUMNS = (
    *("dataset", "features", "protocol", "comparison", "metric", "label", "database_codes"),
    *(*AXES, "realised_imbalance", "lam", "status", "reason", "seeds", "seeds_planned"),
    *("map", "map_ci95", "map_head", "map_head_ci95", "map_tail", "map_tail_ci95", "fit_seconds"),
    *(name for name in BESIDE if name not in ("map_head", "map_tail")),
    "reference",
    *("runner_up", "lead", "lead_ci95", "p", "verdict"),
)


def _console_grid(table: Table) -> list[str]:
    """Aligned rows. Columns that pass the terminal's width continue in a block below."""
    names = ["", *(escape.shorten(name, CONSOLE_NAME_WIDTH) for name in table.rows)]
    name_width = max(map(len, names))
    start = [name.ljust(name_width) for name in names]
    blocks = [start]
    for heading, *entries in zip(table.header, *table.rows.values(), strict=True):
        texts = [heading, *(("*" if e.win else " ") + e.text.replace("± ", "±") for e in entries)]
        width = max(map(len, texts)) + 1
        texts[0] = f" {heading}"
        if len(blocks[-1][0]) + width + 1 > CONSOLE_WIDTH:
            blocks.append(start)
        blocks[-1] = [f"{line} {text.ljust(width)}" for line, text in zip(blocks[-1], texts, strict=True)]
    if table.references:
        for block in blocks:
            block.insert(1 + len(table.rows) - len({*table.references}), f"{wording.REFERENCES}:")
    return [line.rstrip() for block in blocks for line in block]


def _wrapped(lines: Iterable[str]) -> list[str]:
    return [textwrap.fill(line, CONSOLE_WIDTH, subsequent_indent="  ", max_lines=3) for line in lines]


def _console_section(comparison: Comparison) -> str:
    first, *others = comparison.boards
    table = wording.table(comparison, first, win_mark="*")
    focus, problems = comparison.focus, wording.problems(comparison)
    footer = [*table.notes, *problems[:CONSOLE_PROBLEMS]]
    if focus.lead:
        footer.insert(0, f"At {comparison.describe(focus.setting)}, {wording.lead_sentence(focus.lead)}")
    left_out = {"more table": len(others), "more reason": len(problems[CONSOLE_PROBLEMS:])}
    if more := [wording.plural(count, noun) for noun, count in left_out.items() if count]:
        footer.append(f"The report has {' and '.join(more)}.")
    return "\n".join([*_wrapped([comparison.title, table.caption]), *_console_grid(table), *_wrapped(footer)])


def console_table(results: pd.DataFrame, metric: str = "map") -> str:
    """The main table of each comparison, and why any runs have no score."""
    return "\n\n".join(map(_console_section, summarise(results, metric))) or NO_RUNS


def markdown_grid(header: Sequence[str], rows: Iterable[Iterable[str]], align: str) -> str:
    lines = [map(escape.markdown, header), [":--", *[align] * (len(header) - 1)], *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _markdown_entry(entry: Entry) -> str:
    text = escape.markdown(entry.text)
    return f"**{text}**" if entry.win else text


def _markdown_table(table: Table, level: str = "###") -> list[str]:
    rows = []
    for heading, group in table.groups:
        rows += [[f"*{heading}*", *[""] * len(table.header)]] if heading else []
        rows += [[escape.markdown(name), *map(_markdown_entry, row)] for name, row in group.items()]
    blocks = [f"{level} {table.caption}", markdown_grid(["Method", *table.header], rows, "--:")]
    if table.notes:
        blocks.append(escape.markdown(" ".join(table.notes)))
    if table.leads:
        blocks.append(markdown_grid(LEAD_HEADER, (map(escape.markdown, lead) for lead in table.leads), ":--"))
    return blocks


def markdown_tables(comparisons: list[Comparison], title: str) -> str:
    blocks = [f"# {escape.markdown(title)}", *([] if comparisons else [NO_RUNS])]
    for comparison in comparisons:
        blocks.append(f"## {escape.markdown(comparison.title)}")
        for board in comparison.boards:
            blocks += _markdown_table(wording.table(comparison, board))
        if problems := wording.problems(comparison):
            blocks += ["### Runs without a score", "\n".join(f"- {escape.markdown(p)}" for p in problems)]
    if table := ranks(comparisons):
        blocks += _markdown_table(table, "##")
    return "\n\n".join(blocks) + "\n"


def _latex_grid(header: Sequence[str], rows: Iterable[Iterable[str]], align: str) -> list[str]:
    top, *body = (" & ".join(row) + r" \\" for row in (map(escape.latex, header), *rows))
    begin = rf"\begin{{tabular}}{{l{align * (len(header) - 1)}}}"
    return [begin, r"\toprule", top, r"\midrule", *body, r"\bottomrule", r"\end{tabular}"]


def _latex_entry(entry: Entry) -> str:
    value = rf"\textbf{{{entry.value}}}" if entry.win else escape.latex(entry.value)
    small = escape.latex(f"{entry.margin} {entry.seeds}".strip()).replace("$ ", "$")
    return rf"{value}\,{{\tiny {small}}}" if small else value


def _latex_table(table: Table, title: str) -> list[str]:
    caption = escape.latex(" ".join([f"{title}{table.caption}.", *table.notes]))
    rows = []
    for heading, group in table.groups:
        rows += [[rf"\midrule \emph{{{heading}}}"]] if heading else []
        rows += [[escape.latex(name), *map(_latex_entry, row)] for name, row in group.items()]
    lines = ["", r"\begin{table*}[tp]", r"\centering\footnotesize", rf"\caption{{{caption}}}"]
    lines += _latex_grid(["Method", *table.header], rows, "c")
    if table.leads:
        leads = (map(escape.latex, lead) for lead in table.leads)
        lines += [r"\par\medskip", *_latex_grid(LEAD_HEADER, leads, "l")]
    return [*lines, r"\end{table*}"]


def latex_tables(comparisons: list[Comparison]) -> str:
    lines = [r"% Needs \usepackage{booktabs}."]
    for comparison in comparisons:
        lines += [f"% {escape.latex(problem)}" for problem in wording.problems(comparison)]
        for board in comparison.boards:
            table = wording.table(comparison, board, more=len(board.columns) <= LATEX_COLUMNS)
            lines += _latex_table(table, f"{comparison.title}: ")
    if ranked := ranks(comparisons):
        lines += _latex_table(ranked, "")
    return "\n".join(lines) + "\n"


def _csv_row(comparison: Comparison, column: Column, cell: Cell) -> dict[str, object]:
    run, head, tail = cell.runs[0], cell.over_seeds("head"), cell.over_seeds("tail")
    row = {
        **comparison.scope._asdict(),
        "metric": comparison.metric,
        "label": run.label,
        "database_codes": "learned" if run.learned else "encoded",
        **dict(zip(AXES, run.setting, strict=True)),
        "realised_imbalance": column.setting.realised,
        "lam": run.lam,
        "status": "/".join(status for status, _ in wording.statuses(cell.runs)),
        "reason": cell.reason,
        "seeds": cell.map.count,
        "seeds_planned": len(cell.runs),
        "fit_seconds": cell.over_seeds("seconds").mean,
        **{name: cell.beside(name).mean for name in BESIDE},
        "reference": cell.reference,
    }
    for name, score in (("map", cell.map), ("map_head", head), ("map_tail", tail)):
        row |= {name: score.mean, f"{name}_ci95": score.margin}
    if (lead := column.lead) and lead.leader == cell.name:
        gap = lead.difference.gap
        row |= {"runner_up": lead.runner_up, "lead": gap.mean, "lead_ci95": gap.margin}
        row |= {"p": lead.difference.p, "verdict": wording.verdict(lead)}
    return row


def csv_table(comparisons: list[Comparison]) -> str:
    """One row for each cell, with scores in [0, 1] as in results.csv."""
    rows = [
        _csv_row(comparison, column, column.cells[name])
        for comparison in comparisons
        for column in comparison.columns
        for name in ranked_names([column])
    ]
    return escape.csv_text(pd.DataFrame(rows, columns=CSV_COLUMNS).astype({"bits": "Int64"}))
