"""`metahash-bench list`"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from metahash_bench.cli.paths import CONF, presets
from metahash_bench.registry import describe, import_plugin, list_methods

GROUPS = {"datasets": "dataset", "features": "features", "protocols": "protocol", "launchers": "launcher"}
GROUPS |= {"studies": "experiment"}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("what", nargs="?", choices=["methods", *GROUPS], help="default: everything")
    parser.add_argument(
        "--plugin", action="append", default=[], help="a .py file or module with more methods"
    )
    parser.add_argument("--markdown", action="store_true", help="print the catalogue of methods instead")


def run(args: Namespace) -> None:
    for plugin in args.plugin:
        import_plugin(plugin)
    if args.markdown:
        print(catalogue())
        return
    sections = {"methods": {name: describe(name).partition("\n")[0] for name in list_methods()}}
    for title, group in GROUPS.items():
        sections[title] = {name: _comment(CONF / group / f"{name}.yaml") for name in presets(group)}
    for title, entries in sections.items():
        if args.what in (None, title):
            print(title, *(f"  {name:16} {summary}".rstrip() for name, summary in entries.items()), sep="\n")


def catalogue() -> str:
    """A Markdown table of each method's summary, paper and departures, from its docstring."""
    lines = ["| Method | What it does | Paper | Where ours departs |", "|---|---|---|---|"]
    for name in list_methods():
        summary, *paragraphs = (" ".join(text.split()) for text in describe(name).split("\n\n"))
        found = dict(text.split(": ", 1) for text in paragraphs if ": " in text)
        cells = [f"`{name}`", summary, found.get("Paper", ""), found.get("Departures", "")]
        lines.append("| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |")
    return "\n".join(lines)


def _comment(path: Path) -> str:
    lines = path.read_text(encoding="utf-8").splitlines()
    return next((line[2:] for line in lines if line.startswith("# ") and "@package" not in line), "")
