"""`metahash-bench report`"""

from argparse import ArgumentParser, Namespace

from metahash_bench.cli.options import add_out
from metahash_bench.errors import InputError, check_choice


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("experiment", nargs="?", help="default: the only one, or `default`")
    add_out(parser)


def run(args: Namespace) -> None:
    from metahash_bench.bench.inputs import Loader
    from metahash_bench.bench.manifest import planned_runs
    from metahash_bench.bench.publish import publish
    from metahash_bench.bench.results import current_results, experiment_names
    from metahash_bench.bench.store import DEFAULT_EXPERIMENT, Store
    from metahash_bench.storage import home

    store, loader = Store(), Loader()
    names = experiment_names(store)
    if not names:
        raise InputError(
            f"there are no runs yet; start a sweep, or point METAHASH_HOME (now {home()}) at yours"
        )
    experiment = args.experiment or (names[0] if len(names) == 1 else DEFAULT_EXPERIMENT)
    check_choice("experiment", experiment, names)
    runs = planned_runs(store, experiment)
    publish(store, experiment, current_results(store, experiment, runs, loader), runs, loader, args.out)
