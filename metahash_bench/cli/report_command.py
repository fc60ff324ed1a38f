"""`metahash-bench report`"""

from argparse import ArgumentParser, Namespace

from metahash_bench.cli.options import add_out, add_plugins
from metahash_bench.errors import InputError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("experiment", nargs="?", help="default: the only one, or `default`")
    parser.add_argument("--metric", default="map", help="the column to rank by, such as ndcg (default: map)")
    add_plugins(parser)
    add_out(parser)


def run(args: Namespace) -> None:
    from metahash_bench.limits import check_choice
    from metahash_bench.report.tables import console_table
    from metahash_bench.runs.inputs import Loader
    from metahash_bench.runs.manifest import current_runs
    from metahash_bench.runs.reporting import Reporter
    from metahash_bench.runs.results import current_results
    from metahash_bench.runs.tracking import DEFAULT_EXPERIMENT, Tracker, run_lock
    from metahash_bench.storage import home

    tracker, loader = Tracker(), Loader()
    if not (names := tracker.reportable()):
        raise InputError(
            f"there are no runs yet; start a sweep, or point METAHASH_HOME (now {home()}) at yours"
        )
    experiment = args.experiment or (names[0] if len(names) == 1 else DEFAULT_EXPERIMENT)
    check_choice("experiment", experiment, names)
    with run_lock(f"report-{experiment}"):
        runs = current_runs(tracker, experiment)
        if (results := current_results(tracker, experiment, runs, loader)).empty:
            raise InputError(f"the experiment {experiment!r} has no runs, so its report is left as it is")
        measured = {name for run in tracker.runs(experiment) for name in run.metrics if name in results}
        check_choice("metric", args.metric, sorted({"map", *measured}))
        print(console_table(results, args.metric), flush=True)
        Reporter(tracker, experiment, runs, loader).write(results, args.out, args.metric)
