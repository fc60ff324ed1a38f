"""Arguments that several commands share. This module stays light, so that --help is instant."""

from argparse import ArgumentParser, Namespace
from pathlib import Path


def add_run_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "overrides", nargs="*", metavar="KEY=VALUE", help="Hydra overrides, such as bits=16,32"
    )
    parser.add_argument("-n", "--dry-run", action="store_true", help="list each run's state, and run nothing")
    parser.add_argument("--force", action="store_true", help="also repeat the runs that are finished")


def add_output_options(parser: ArgumentParser) -> None:
    parser.add_argument("--experiment", metavar="NAME", help="the MLflow experiment to file the runs under")
    add_out(parser)


def add_out(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--out", type=Path, metavar="FOLDER", help="default: METAHASH_HOME/reports/EXPERIMENT"
    )


def add_study(parser: ArgumentParser) -> None:
    parser.add_argument("study", nargs="?", default="default", help="a name from `list`, or a YAML file")


def study_name(args: Namespace) -> str:
    """The study may be left out before overrides, as in `sweep bits=32`."""
    if "=" in args.study:
        args.overrides.insert(0, args.study)
        args.study = "default"
    return str(args.study)
