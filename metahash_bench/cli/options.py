"""Arguments that several commands share. This module stays light, so that --help is instant."""

from argparse import SUPPRESS, ArgumentParser
from pathlib import Path


def add_study(parser: ArgumentParser) -> None:
    parser.add_argument("study", nargs="?", help="a name from `list`, or a YAML file; default: default")


def add_config_dir(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--config-dir", "-cd", type=lambda text: Path(text).expanduser().absolute(), metavar="FOLDER",
        help="your own Hydra groups and experiments",
    )  # fmt: skip


def add_run_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "overrides", nargs="*", metavar="KEY=VALUE", help="Hydra overrides, such as bits=16,32"
    )
    parser.add_argument("-n", "--dry-run", action="store_true", help="list each run's state, and run nothing")
    parser.add_argument("--force", action="store_true", help="also repeat the runs that are finished")
    parser.add_argument("-c", "--cfg", choices=["job"], help="print each run's settings, and run nothing")
    parser.add_argument("--resolve", action="store_true", help=SUPPRESS)  # --cfg always resolves
    add_config_dir(parser)


def add_output_options(parser: ArgumentParser) -> None:
    parser.add_argument("--experiment", metavar="NAME", help="the MLflow experiment to file the runs under")
    parser.add_argument("--untuned", action="store_true", help="ignore the choices that `tune` made")
    add_out(parser)


def add_out(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--out", type=Path, metavar="FOLDER", help="default: METAHASH_HOME/reports/EXPERIMENT"
    )


def add_plugins(parser: ArgumentParser) -> None:
    parser.add_argument("--plugin", action="append", default=[], help="a .py file or module of your own")


def add_reading(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--dataset", action="append", default=[], type=lambda text: text.partition("=")[::2],
        metavar="KEY=VALUE", help="how to read a table or arrays, such as labels=category",
    )  # fmt: skip
    parser.add_argument(
        "--no-check", dest="check", action="store_false", help="take any vectors of the right width"
    )
