"""`metahash-bench index`: build a search index of images, or add to one."""

import argparse
import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from metahash_bench import registry
from metahash_bench.errors import InputError

if TYPE_CHECKING:
    from metahash_bench.data.features import Extractor
    from metahash_bench.hasher import Hasher
    from metahash_bench.search.index import ImageIndex

DEFAULT_METHOD = "metahash_plus"

_TRAINING_OPTIONS = ("method", "bits", "train")
_FEATURE_OPTIONS = ("features", "size")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("index", type=Path, metavar="INDEX", help="a new folder, or an index to add to")
    parser.add_argument("images", type=Path, metavar="IMAGES", nargs="*", help="image folders and files")
    parser.add_argument("--prune", action="store_true", help="forget images whose files no longer exist")
    parser.add_argument("--plugin", help="the .py file or module that defines a method of your own")
    group = parser.add_argument_group("the hasher of a new index")
    source = group.add_mutually_exclusive_group()
    source.add_argument("--run", metavar="ID_OR_NAME", help="take hasher and features from a finished run")
    source.add_argument("--hasher", type=Path, metavar="FILE", help="take a saved hasher")
    source.add_argument("--method", help=f"train this method (default: {DEFAULT_METHOD})")
    group.add_argument("--bits", type=int, help="code length (default: 32)")
    group.add_argument("--train", type=Path, metavar="FOLDER", help="train on this folder (default: IMAGES)")
    group.add_argument("--features", metavar="NAME", help="a preset or a backbone (default: dinov2)")
    group.add_argument("--size", type=int, metavar="PIXELS", help="the side that images are resized to")


def run(args: argparse.Namespace) -> int:
    from metahash_bench.search.files import list_files
    from metahash_bench.search.store import check_unused, is_index

    if args.plugin:
        registry.import_plugin(args.plugin)
    exists = is_index(args.index)
    if not args.images and not (exists and args.prune):
        raise InputError("name the index and then the images: metahash-bench index INDEX IMAGES")
    if not exists:
        check_unused(args.index)
        list_files(args.images)
    index = _open(args) if exists else _create(args)
    skipped = []
    if args.images:
        added = index.add(*args.images)
        skipped = added.skipped
        for reason in skipped:
            print(f"skipped: {reason}", file=sys.stderr)
        counts = f"{added.new:,} new, {added.refreshed:,} refreshed, {added.unchanged:,} unchanged"
        print(counts + (f", {len(skipped):,} skipped" if skipped else ""))
    if args.prune:
        print(f"{index.prune():,} removed")
    print(f"{args.index} holds {index}")
    return 1 if skipped else 0


def _create(args: argparse.Namespace) -> "ImageIndex":
    from metahash_bench.search.index import ImageIndex

    hasher, extractor = _hasher(args)
    if args.run or args.hasher:
        return ImageIndex.create(args.index, hasher, extractor)
    if not args.train and len(args.images) > 1:
        raise InputError("with several IMAGES, name the folder to train on with --train")
    train = args.train or args.images[0]
    if hasher.supervised and train.is_dir() and not any(path.is_dir() for path in train.iterdir()):
        raise InputError(
            f"{hasher.name} learns from class folders, and {train} has none; name a labelled folder "
            "with --train, or choose a method that needs no labels, such as --method itq"
        )
    print(f"training {hasher.name} with {hasher.bits} bits on {train}", file=sys.stderr)
    return ImageIndex.create(args.index, hasher, extractor, train=train)


def _open(args: argparse.Namespace) -> "ImageIndex":
    """An existing index. The command that built it may be repeated, which is how a build continues."""
    from metahash_bench.search.encoder import same_hasher
    from metahash_bench.search.index import ImageIndex

    index = ImageIndex(args.index)
    if not _given(args, "run", "hasher", *_TRAINING_OPTIONS, *_FEATURE_OPTIONS):
        return index
    hasher, extractor = _hasher(args)
    if extractor and index.extractor and extractor.size is None:
        extractor = replace(extractor, size=index.extractor.size)
    if not same_hasher(hasher, index.hasher) or extractor not in (None, index.extractor):
        raise InputError(
            f"{args.index} already holds {index}, made with another hasher or other features; "
            "leave the options out to add to it, or choose another folder"
        )
    print(f"{args.index} exists and keeps its hasher", file=sys.stderr)
    return index


def _hasher(args: argparse.Namespace) -> tuple["Hasher", "Extractor | None"]:
    if args.run:
        _refuse(args, "--run", *_TRAINING_OPTIONS, *_FEATURE_OPTIONS)
        from metahash_bench.bench.artifacts import load_run

        return load_run(args.run)
    extractor = _extractor(args.features or "dinov2", args.size) if _given(args, *_FEATURE_OPTIONS) else None
    if args.hasher:
        _refuse(args, "--hasher", *_TRAINING_OPTIONS)
        return registry.load(args.hasher), extractor
    settings = {} if args.bits is None else {"bits": args.bits}
    return registry.create(args.method or DEFAULT_METHOD, **settings), extractor


def _extractor(name: str, size: int | None) -> "Extractor":
    from omegaconf import OmegaConf

    from metahash_bench.cli.paths import CONF, presets
    from metahash_bench.data.features import Extractor

    names = [preset for preset in presets("features") if preset not in ("auto", "timm")]
    settings: Any = {"kind": "timm", "backbone": name}
    if name in names:
        settings = OmegaConf.load(CONF / "features" / f"{name}.yaml")
    extractor = Extractor(**settings)
    try:
        extractor.check()
    except InputError as error:
        raise InputError(f"--features takes {', '.join(names)} or a backbone; {error}") from error
    return extractor if size is None else replace(extractor, size=size)


def _given(args: argparse.Namespace, *options: str) -> list[str]:
    return [f"--{option}" for option in options if getattr(args, option) is not None]


def _refuse(args: argparse.Namespace, source: str, *options: str) -> None:
    if given := _given(args, *options):
        raise InputError(f"{source} brings a trained hasher, so leave out {' and '.join(given)}")
