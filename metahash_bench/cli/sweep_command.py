"""`metahash-bench sweep`"""

from argparse import ArgumentParser

from metahash_bench.cli.options import add_output_options, add_run_options, add_study
from metahash_bench.cli.run_command import run

__all__ = ["add_arguments", "run"]


def add_arguments(parser: ArgumentParser) -> None:
    add_study(parser)
    add_run_options(parser)
    add_output_options(parser)
    parser.set_defaults(origin=None)
