"""`metahash-bench sweep`"""

from argparse import ArgumentParser, Namespace

from metahash_bench.cli.options import add_output_options, add_run_options, add_study, study_name


def add_arguments(parser: ArgumentParser) -> None:
    add_study(parser)
    add_run_options(parser)
    add_output_options(parser)
    parser.add_argument("--untuned", action="store_true", help="ignore the choices that `tune` made")


def run(args: Namespace) -> int:
    from metahash_bench.bench.inputs import Loader
    from metahash_bench.bench.tuning import with_choices
    from metahash_bench.cli.execute import run_study
    from metahash_bench.cli.study import load_study

    study, loader = load_study(study_name(args)), Loader()
    settings = study.settings(args.overrides)
    if not args.untuned:
        settings = with_choices(settings, study.choices(), loader)
    return run_study(study, args, settings, loader)
