"""`metahash-bench ui`"""

from argparse import ArgumentParser, Namespace
from typing import Annotated

from metahash_bench.limits import check, check_choice, within


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("experiment", nargs="?", help="the one to open; default: that of the latest sweep")
    parser.add_argument("--port", type=int, default=5000, help="on 127.0.0.1; default: 5000")


def run(args: Namespace) -> None:
    from metahash_bench.runs import views
    from metahash_bench.runs.address import is_server
    from metahash_bench.runs.inputs import Loader
    from metahash_bench.runs.manifest import sweep_records
    from metahash_bench.runs.presenting import present_stored
    from metahash_bench.runs.serving import check_port, serve
    from metahash_bench.runs.tracking import SUMMARY, Tracker

    check("--port", args.port, Annotated[int, within(1, 65535)])
    tracker, loader = Tracker(), Loader()
    if not is_server(tracker.uri):
        check_port(args.port)
    tracker.client.search_experiments(max_results=1)  # a store that cannot be used says so in one line
    names = tracker.reportable()
    if args.experiment:
        check_choice("experiment", args.experiment, names)
    for name in names:
        tracker.close_abandoned(name)
        present_stored(tracker, name, loader)
    latest = sorted(names, key=lambda name: max((s.started for s in sweep_records(tracker, name)), default=0))
    page = (
        views.address(tracker.experiment_id((args.experiment or latest[-1]) + SUMMARY))
        if names
        else "#/experiments"
    )
    if is_server(tracker.uri):
        print(f"The runs are on your MLflow server: {tracker.uri.rstrip('/')}/{page}")
    else:
        serve(tracker, args.port, page)
