"""`metahash-bench run`"""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from metahash_bench.cli.options import add_output_options, add_run_options
from metahash_bench.errors import InputError

if TYPE_CHECKING:
    from metahash_bench.cli.execute import Execution


def add_arguments(parser: ArgumentParser) -> None:
    add_run_options(parser)
    parser.add_argument("-m", "--multirun", action="store_true", help="run every combination of the values")
    parser.add_argument("--from", dest="origin", metavar="RUN", help="start from a stored run, by id or name")
    add_output_options(parser)
    parser.epilog = (
        "example: metahash-bench run -m dataset=cifar10 method=csq,metahash imbalance=10,200 seed=0,1"
    )


def run(args: Namespace) -> int:
    """Also `sweep`, which always has a study."""
    from metahash_bench.cli.execute import Execution, print_configs
    from metahash_bench.cli.presets import Presets
    from metahash_bench.cli.repeating import repeated
    from metahash_bench.cli.study import Study, chosen_study
    from metahash_bench.runs.artifacts import find_run
    from metahash_bench.runs.inputs import Loader
    from metahash_bench.runs.tracking import Tracker, check_experiment

    named, loader = chosen_study(args), Loader()
    study = named or Study(presets=Presets(args.config_dir))
    check_experiment(experiment := args.experiment or study.name)
    if args.origin and named:
        raise InputError("--from takes its settings from the run, so leave the experiment out")
    if args.origin:
        origin = find_run(tracker := Tracker(), args.origin)
        experiment, specs = (
            args.experiment or origin.experiment,
            repeated(tracker, origin, study.presets, args.overrides),
        )
    else:
        specs = study.specs(args.overrides)
    if len(specs) > 1 and not (named or args.multirun):
        raise InputError(
            f"these overrides make {len(specs)} runs; add -m to run them all, "
            """or quote a value that holds a comma, as in "dataset.name='a, b'\""""
        )
    if named and not args.untuned:
        specs = study.tuned(specs, loader)
    if args.cfg:
        return print_configs(specs)
    execution = Execution(study, args, experiment, specs, loader)
    if args.dry_run:
        return execution.list_states()
    execution.complete(record=True)
    _report(execution, args.out)
    return execution.exit_status()


def _report(execution: Execution, out: Path | None) -> None:
    """The terminal and --out get this command's runs. The experiment's own report holds all of its runs."""
    from metahash_bench.report.tables import console_table
    from metahash_bench.runs.manifest import current_runs
    from metahash_bench.runs.presenting import present
    from metahash_bench.runs.reporting import Reporter
    from metahash_bench.runs.results import current_results, planned_results
    from metahash_bench.runs.tracking import SUMMARY, SWEEPS, run_lock

    tracker, experiment, runs = execution.tracker, execution.experiment, execution.runs
    with run_lock(f"report-{experiment}"):
        results = planned_results(tracker.latest(experiment), experiment, runs)
        print(console_table(results), flush=True)
        current = current_runs(tracker, experiment)
        whole = current_results(tracker, experiment, current, execution.loader)
        reporter = Reporter(tracker, experiment, runs if out else current, execution.loader)
        reporter.attach(reporter.write(results if out else whole, out))
        present(tracker, experiment, whole)
    for ending in ("", SWEEPS, SUMMARY):  # a listing is remembered, so a repeat need not import MLflow
        tracker.runs(experiment + ending)
