"""`metahash-bench run`"""

from argparse import ArgumentParser, Namespace

from metahash_bench.cli.options import add_output_options, add_run_options
from metahash_bench.errors import InputError


def add_arguments(parser: ArgumentParser) -> None:
    add_run_options(parser)
    parser.add_argument("-m", "--multirun", action="store_true", help="run every combination of the values")
    add_output_options(parser)
    parser.epilog = (
        "example: metahash-bench run -m dataset=cifar10 method=csq,metahash imbalance=10,200 seed=0,1"
    )


def run(args: Namespace) -> int:
    from metahash_bench.bench.inputs import Loader
    from metahash_bench.bench.store import DEFAULT_EXPERIMENT
    from metahash_bench.cli.execute import run_study
    from metahash_bench.cli.study import Study

    study = Study(DEFAULT_EXPERIMENT)
    settings = study.settings(args.overrides)
    if len(settings) > 1 and not args.multirun:
        raise InputError(f"these overrides make {len(settings)} runs; add -m to run them all")
    return run_study(study, args, settings, Loader())
