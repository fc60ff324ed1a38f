"""`metahash-bench tune`"""

from argparse import ArgumentParser, Namespace

from metahash_bench.cli.options import add_run_options, add_study, study_name
from metahash_bench.errors import InputError, check_number


def add_arguments(parser: ArgumentParser) -> None:
    add_study(parser)
    add_run_options(parser)
    parser.add_argument("--trials", type=int, help="for each method; default: the study's")


def run(args: Namespace) -> int:
    from metahash_bench.bench import tuning
    from metahash_bench.bench.inputs import Loader
    from metahash_bench.bench.plan import plan
    from metahash_bench.bench.results import TUNING
    from metahash_bench.bench.store import check_experiment
    from metahash_bench.cli.execute import Execution
    from metahash_bench.cli.study import load_study

    study, loader = load_study(study_name(args)), Loader()
    check_experiment(study.name)
    check_number("trials", count := study.trials if args.trials is None else args.trials, 1, whole=True)
    settings = study.settings(args.overrides, tuning=True)
    runs = plan([trial for one in settings for trial in tuning.trials(one, count)], loader)
    if not runs:
        raise InputError("none of these methods has a search_space to tune")
    execution = Execution(study, args, study.name + TUNING, runs, loader)
    if args.dry_run:
        return execution.list_states()
    results = execution.complete()

    keys = [tuning.tuning_key(run.settings, loader) for run in runs]
    choices = tuning.choose(keys, [run.settings.tuned or {} for run in runs], list(results["map"]))
    for key, choice in choices.items():
        values = " ".join(f"{name}={value}" for name, value in choice["params"].items())
        print(f"{key}: {values} (validation mAP {100 * choice['validation_map']:.2f})")
    tuning.write_choices(study.choices_file(), study.choices() | choices)
    print(f"\nchoices: {study.choices_file()}\n`metahash-bench sweep {args.study}` now uses them")
    return execution.exit_status(results)
