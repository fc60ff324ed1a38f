"""`metahash-bench export`: an index's encoder as ONNX, and its codes as a faiss file."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from metahash_bench.cli.options import add_plugins


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("index", type=Path, metavar="INDEX", help="a folder made by `metahash-bench index`")
    parser.add_argument("folder", type=Path, metavar="FOLDER", help="a new or empty folder")
    add_plugins(parser)


def run(args: Namespace) -> None:
    from metahash_bench.search.index import ImageIndex

    (index := ImageIndex(args.index)).export(args.folder)
    print(f"{args.folder} holds {index}: {', '.join(sorted(path.name for path in args.folder.iterdir()))}")
