"""The `metahash-bench` command. Only the chosen subcommand is imported."""

import argparse
import os
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module

from metahash_bench import __version__
from metahash_bench.errors import Diverged, InputError
from metahash_bench.registry import import_plugins

# Each has a module NAME_command, with add_arguments(parser) and run(args).
COMMANDS = {
    "sweep": "run a study; by default the benchmark on the embedded digits",
    "run": "run one setting, or with -m a grid of them, from Hydra overrides",
    "tune": "choose a study's hyperparameters on validation queries",
    "report": "write tables, figures and an HTML page from stored runs",
    "publish": "copy a finished study's results, leaderboard and figures into a folder",
    "ui": "browse the runs in MLflow",
    "list": "show methods, data sets, features, protocols, metrics and studies",
    "score": "evaluate hash codes made elsewhere",
    "choose": "find out which code suits your images or embeddings",
    "index": "build or change a search index of images or embeddings",
    "search": "find the indexed items nearest to images or vectors",
    "export": "write an index as ONNX and faiss files",
}


def main(argv: Sequence[str] | None = None) -> int:
    argv = list(sys.argv[1:] if argv is None else argv)
    parser = argparse.ArgumentParser(
        prog="metahash-bench", description="Compare learning-to-hash methods under class imbalance."
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        commands.add_parser(name, help=summary, description=summary)
    name = parser.parse_args(argv[:1] or ["--help"]).command
    module = import_module(f"metahash_bench.cli.{name}_command")
    module.add_arguments(commands.choices[name])
    args = commands.choices[name].parse_intermixed_args(argv[1:], argparse.Namespace(command_line=argv))
    warnings.formatwarning = lambda message, *_, **__: f"warning: {message}\n"
    try:
        import_plugins(*getattr(args, "plugin", []))
        return module.run(args) or 0
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (InputError, Diverged, OSError) as error:
        print(f"error: {' '.join(str(error).split())}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    except KeyboardInterrupt:
        print("interrupted; finished work is kept, and the same command continues it", file=sys.stderr)
        return 130
