"""`metahash-bench report`"""

from argparse import ArgumentParser, Namespace

from metahash_bench.cli.options import add_out, add_plugins
from metahash_bench.errors import InputError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("experiment", nargs="?", help="default: the only one, or `default`")
    parser.add_argument("--metric", default="map", help="the column to rank by, such as ndcg (default: map)")
    parser.add_argument("--with-published", action="store_true", help="add the published rows of this study")
    several: dict = {"nargs": "+", "action": "extend", "default": []}
    parser.add_argument("--methods", metavar="NAME", help="only these rows, in this order", **several)
    parser.add_argument("--rename", metavar="OLD=NEW", help="other names for rows or methods", **several)
    parser.add_argument("--no-titles", action="store_true", help="figures without titles, for a paper")
    add_plugins(parser)
    add_out(parser)


def run(args: Namespace) -> None:
    from metahash_bench.limits import check_choice
    from metahash_bench.report.selection import renamed, selected
    from metahash_bench.report.tables import console_table
    from metahash_bench.runs.inputs import Loader
    from metahash_bench.runs.manifest import current_runs
    from metahash_bench.runs.published import beside, published_results
    from metahash_bench.runs.reporting import Reporter
    from metahash_bench.runs.results import current_results, measured
    from metahash_bench.runs.tracking import DEFAULT_EXPERIMENT, Tracker, run_lock
    from metahash_bench.storage import home

    tracker, loader = Tracker(), Loader()
    if not (names := tracker.reportable()) and not args.with_published:
        raise InputError(
            f"there are no runs yet; start a sweep, or point METAHASH_HOME (now {home()}) at yours"
        )
    experiment = args.experiment or (names[0] if len(names) == 1 else DEFAULT_EXPERIMENT)
    if (published := published_results(experiment) if args.with_published else None) is None:
        check_choice("experiment", experiment, names)
    with run_lock(f"report-{experiment}"):
        runs = current_runs(tracker, experiment)
        results = current_results(tracker, experiment, runs, loader)
        if (results := results if published is None else beside(results, published)).empty:
            raise InputError(f"the experiment {experiment!r} has no runs, so its report is left as it is")
        known = {name for run in tracker.runs(experiment) for name in run.metrics if name in results}
        known |= set() if published is None else {*measured(published).dropna(axis=1, how="all")}
        check_choice("metric", args.metric, sorted({"map", *known}))
        results = renamed(selected(results, args.methods), args.rename)
        print(console_table(results, args.metric), flush=True)
        Reporter(tracker, experiment, runs, loader).write(results, args.out, args.metric, not args.no_titles)
