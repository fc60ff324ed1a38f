"""The figures folder: drawing what has changed, and removing what an earlier report left."""

import json
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

from metahash_bench.digest import code_digest, digest
from metahash_bench.report.chart import Chart
from metahash_bench.storage import write_atomically

FORMATS = ("png", "pdf")
MANIFEST = ".written.json"


def write_figures(charts: dict[str, tuple[Chart, str]], folder: Path, titled: bool) -> None:
    """Write each (chart, origin line) under its name. The manifest says which files are the report's own."""
    manifest = folder / MANIFEST
    before: dict[str, str] = {}
    with suppress(FileNotFoundError, ValueError):
        before = json.loads(manifest.read_bytes())
    look = digest(code_digest("metahash_bench.report.drawing"), version("matplotlib"))
    written: dict[str, str] = {}
    for name, (chart, origin) in charts.items():
        paths = {suffix: folder / f"{name}.{suffix}" for suffix in FORMATS}
        key = digest(look, repr(chart), origin, titled)
        if not all(p.exists() and before.get(p.name) == digest(key, p.read_bytes()) for p in paths.values()):
            from metahash_bench.report.drawing import draw  # a repeated sweep need not load matplotlib

            for suffix, content in draw(chart, origin, titled).items():
                write_atomically(paths[suffix], content)
        written |= {path.name: digest(key, path.read_bytes()) for path in paths.values()}
    for path in list(folder.glob("*")):
        if path.name in before and path.name not in written:
            path.unlink(missing_ok=True)
    write_atomically(manifest, json.dumps(written, indent=1, sort_keys=True) + "\n")
