"""`metahash-bench list`"""

from argparse import ArgumentParser, Namespace

from metahash_bench.cli.options import add_config_dir, add_plugins
from metahash_bench.cli.presets import REGISTRIES, Presets
from metahash_bench.registry import METHODS, METRICS

GROUPS = {"methods": "method", "datasets": "dataset", "features": "features", "protocols": "protocol"}
GROUPS |= {"metrics": "metric", "launchers": "launcher", "studies": "experiment"}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("what", nargs="?", choices=GROUPS, help="default: everything")
    parser.add_argument("--markdown", action="store_true", help="print the catalogue of methods instead")
    add_plugins(parser)
    add_config_dir(parser)


def run(args: Namespace) -> None:
    if args.markdown:
        print(catalogue())
        return
    for title in [args.what] if args.what else GROUPS:
        entries = {}
        for name, path in Presets(args.config_dir).files(GROUPS[title]).items():
            lines = path.read_text(encoding="utf-8-sig").splitlines()
            entries[name] = next(
                (line[2:] for line in lines if line[:2] == "# " and "@package" not in line), ""
            )
        if registry := (REGISTRIES | {"metric": METRICS}).get(GROUPS[title]):
            entries |= {name: registry.describe(name).partition("\n")[0] for name in registry.names()}
        print(title, *(f"  {name:16} {entries[name]}".rstrip() for name in sorted(entries)), sep="\n")


def catalogue() -> str:
    """A Markdown table of each method's summary, paper and departures, from its docstring."""
    lines = ["| Method | What it does | Paper | Where ours departs |", "|---|---|---|---|"]
    for name in METHODS.names():
        summary, *paragraphs = (" ".join(text.split()) for text in METHODS.describe(name).split("\n\n"))
        found = dict(text.split(": ", 1) for text in paragraphs if ": " in text)
        cells = [f"`{name}`", summary, found.get("Paper", ""), found.get("Departures", "")]
        lines.append("| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |")
    return "\n".join(lines)
