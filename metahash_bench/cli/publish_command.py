"""`metahash-bench publish`: a finished study's results.csv, leaderboard, figures and choices.

A run that is not in the store keeps its published row if its identity is still today's, so an edit to one
method needs only that method's runs again.
"""

import tempfile
from argparse import ArgumentParser, Namespace
from pathlib import Path

from metahash_bench.cli.options import add_config_dir, add_study
from metahash_bench.errors import InputError


def add_arguments(parser: ArgumentParser) -> None:
    add_study(parser)
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="as the sweep had them")
    add_config_dir(parser)
    parser.add_argument("--out", type=Path, metavar="FOLDER", help="default: experiments/STUDY")
    parser.add_argument("--choices", type=Path, metavar="FOLDER", help="for tuned choices; default: --out")


def run(args: Namespace) -> None:
    from metahash_bench.cli.study import chosen_study
    from metahash_bench.report.build import write_report, write_results
    from metahash_bench.runs.inputs import Loader
    from metahash_bench.runs.plan import plan
    from metahash_bench.runs.reporting import Reporter
    from metahash_bench.runs.results import planned_results, published_runs
    from metahash_bench.runs.tracking import SETTLED, Tracker
    from metahash_bench.storage import write_atomically

    study, loader, tracker = chosen_study(args), Loader(), Tracker()
    assert study is not None
    folder = args.out or Path("experiments", study.name)
    runs, here = plan(study.tuned(study.specs(args.overrides), loader), loader), tracker.latest(study.name)
    earlier = published_runs(folder / "results.csv") if (folder / "results.csv").exists() else {}
    results = planned_results(earlier | here, study.name, runs)
    if len(lacking := results[~results["status"].isin(SETTLED)]):
        methods = ", ".join(lacking["label"].unique())
        raise InputError(f"{len(lacking)} runs are missing, failed or outdated; sweep them first: {methods}")
    # Curves and training times are drawn only if they come from one store, and so cover every method.
    whole = all(run.identity in here for run in runs)
    details = Reporter(tracker, study.name, runs, loader).details if whole else lambda _: {}
    with tempfile.TemporaryDirectory() as scratch:
        write_report(results, Path(scratch), study.name, details, lambda _: None)
        for path in (Path(scratch, "leaderboard.md"), *Path(scratch).glob("figures/*.png")):
            if whole or not path.stem.endswith("-time"):
                write_atomically(folder / path.relative_to(scratch), path.read_bytes())
    write_results(results, folder / "results.csv")
    if choices := study.choices_in_use():
        write_atomically((args.choices or folder) / choices.name, choices.read_bytes())
    print(f"published {len(results)} runs in {folder}")
