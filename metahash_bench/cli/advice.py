"""What `choose` prints and draws."""

import itertools
import textwrap
from pathlib import Path

from metahash_bench.report.chart import Chart, Panel, Series
from metahash_bench.report.drawing import draw
from metahash_bench.report.styles import looks_of
from metahash_bench.runs.choosing import ENOUGH, FAST_ENOUGH, Option
from metahash_bench.search.defaults import CANDIDATES
from metahash_bench.storage import write_atomically

_WHAT = {
    "sign": "the plain sign bits, which need no training",
    "pq": "faiss's product quantizer (pq)",
    "rabitq": "faiss's RaBitQ",
}


def _kinds(options: list[Option]) -> tuple[str, ...]:
    return ("known", "new") if len(options[0].plain) > 1 else ("all",)


def table(options: list[Option], truth: str) -> str:
    kinds = _kinds(options)
    matches = "items of the query's class" if truth == "label" else "nearest neighbours by cosine"
    lines = [f"The {matches} among the first ten, as a share of what cosine on the features finds"]
    lines += [f"{'':21}{'by code alone':>{8 * len(kinds) + 6}}{'re-ranked':>{8 * len(kinds) + 6}}"]
    heads = " " * 6 + "".join(f"{kind:>8}" for kind in kinds)
    lines += [f"{'':14}{'bytes':>7}{heads}{heads}{'queries/s':>12}"]
    for option in options:
        both = "".join(
            " " * 6 + "".join(f"{share:8.0%}" for share in own) for own in (option.plain, option.reranked)
        )
        lines.append(f"{option.method:14}{option.size:7,}{both}{float(f'{option.speed:.2g}'):12,.0f}")
    notes = [f"Re-ranking orders {CANDIDATES} candidates by their features, which it reads from disk."]
    notes += ["New classes had no part in the training."] * (len(kinds) > 1)
    return "\n".join([*lines, " ".join(notes)])


def advice(best: Option, rerank: bool) -> str:
    shares = best.reranked if rerank else best.plain
    what = _WHAT.get(best.method, best.method)
    if best.method == "float":
        is_quick = best.speed >= FAST_ENOUGH
        reason = (
            "exact search is quick enough, and nothing is clearly better"
            if is_quick
            else "nothing smaller is as good"
        )
        return f"Use plain floats: {reason}."
    found = " and ".join(
        f"{share:.0%} on {kind} {'queries' if kind == 'all' else 'classes'}"
        for share, kind in zip(shares, _kinds([best]), strict=True)
    )
    caveat = f" Nothing within your limits keeps {ENOUGH:.0%}." * (min(shares) < ENOUGH)
    way = f"{what} at {best.size:,} bytes, {'with' if rerank else 'without'} re-ranking"
    return textwrap.fill(f"Use {way}. Of float's score it has {found}.{caveat}", 100)


def draw_options(options: list[Option], name: str, path: Path) -> None:
    styles, panels = (
        looks_of([[option.method for option in options if option.method != "float"]], ["float"]),
        [],
    )
    for rerank, (column, kind) in itertools.product((False, True), enumerate(_kinds(options))):
        series = []
        for method, style in styles.items():
            own = [option for option in options if option.method == method]
            shares = [100 * (option.reranked if rerank else option.plain)[column] for option in own]
            series.append(Series(method, style, [option.size for option in own], shares))
        title = "re-ranked" if rerank else "by code alone"
        panels.append(Panel(series, title if kind == "all" else f"{kind} classes, {title}"))
    labels = "Bytes for each item", "Precision@10 (% of float)"
    write_atomically(
        path, draw(Chart("", "Quality against bytes", "", "", *labels, panels, log_x=True), name)["png"]
    )
