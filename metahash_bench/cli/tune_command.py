"""`metahash-bench tune`"""

import math
from argparse import ArgumentParser, Namespace
from contextlib import suppress

from metahash_bench.cli.options import add_run_options, add_study
from metahash_bench.errors import Damaged, InputError


def add_arguments(parser: ArgumentParser) -> None:
    add_study(parser)
    add_run_options(parser)
    parser.add_argument("--trials", type=int, help="for each method; default: the study's")


def run(args: Namespace) -> int:
    from metahash_bench.cli.execute import Execution, print_configs
    from metahash_bench.cli.study import chosen_study
    from metahash_bench.limits import Count, check
    from metahash_bench.runs import tuning
    from metahash_bench.runs.inputs import Loader
    from metahash_bench.runs.tracking import TUNING, check_experiment, run_lock

    study, loader = chosen_study(args), Loader()
    assert study is not None
    check_experiment(study.name)
    check("trials", count := study.trials if args.trials is None else args.trials, Count)
    specs = [
        trial for spec in study.specs(args.overrides, narrowed=True) for trial in tuning.trials(spec, count)
    ]
    if not specs:
        raise InputError("none of these methods has a search_space to tune")
    if args.cfg:
        return print_configs(specs)
    execution = Execution(study, args, study.name + TUNING, specs, loader)
    if args.dry_run:
        return execution.list_states()
    execution.complete(record=False)

    scores = {
        key: run.metrics.get("map", math.nan)
        for key, run in execution.tracker.latest(execution.experiment).items()
    }
    choices = tuning.choose(
        execution.runs, [scores.get(run.identity, math.nan) for run in execution.runs], loader
    )
    for key, choice in choices.items():
        values = " ".join(f"{name}={value}" for name, value in choice["params"].items())
        print(f"{key.rpartition(' #')[0]}: {values} (validation mAP {100 * choice['validation_map']:.2f})")
    with run_lock(f"choices-{study.name}"):
        earlier: tuning.Choices = {}
        with suppress(Damaged):
            earlier = tuning.read_choices(path) if (path := study.choices_in_use()) else {}
        tuning.write_choices(study.choices_file, earlier, choices)
    print(f"\nchoices: {study.choices_file}\nthe study's sweep now uses them")
    return execution.exit_status()
