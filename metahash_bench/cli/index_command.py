"""`metahash-bench index`: build a search index of images, or add to one."""

import argparse
import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from metahash_bench.cli.options import add_plugins
from metahash_bench.errors import InputError

if TYPE_CHECKING:
    from metahash_bench.hasher import Hasher
    from metahash_bench.search.index import ImageIndex
    from metahash_bench.spec import Extractor

DEFAULT_METHOD = "metahash_plus"

_TRAINING_OPTIONS = ("method", "bits", "train")
_FEATURE_OPTIONS = ("features", "size")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("index", type=Path, metavar="INDEX", help="a new folder, or an index to add to")
    parser.add_argument("images", type=Path, metavar="IMAGES", nargs="*", help="image folders and files")
    parser.add_argument("--prune", action="store_true", help="forget images whose files no longer exist")
    parser.add_argument("--repair", action="store_true", help="extract damaged features again")
    add_plugins(parser)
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
    from metahash_bench.search.snapshot import check_unused, is_index

    exists = is_index(args.index)
    if not args.images and not (exists and (args.prune or args.repair)):
        raise InputError("name the index and then the images: metahash-bench index INDEX IMAGES")
    if not exists:
        check_unused(args.index)
        list_files(args.images)
    index = _open(args) if exists else _create(args)
    changes = [index.add(*args.images)] if args.images else []
    if args.prune:
        print(f"{index.prune():,} removed")
    changes += [index.repair()] if args.repair else []
    for added in changes:
        for reason in added.skipped:
            print(f"skipped: {reason}", file=sys.stderr)
        counts = f"{added.new:,} new, {added.refreshed:,} refreshed, {added.unchanged:,} unchanged"
        print(counts + (f", {len(added.skipped):,} skipped" if added.skipped else ""))
    print(f"{args.index} holds {index}")
    return int(any(added.skipped for added in changes))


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
    from metahash_bench.hasher import create, load

    if args.run:
        _refuse(args, "--run", *_TRAINING_OPTIONS, *_FEATURE_OPTIONS)
        from metahash_bench.runs.artifacts import load_run

        return load_run(args.run)
    extractor = _extractor(args.features or "dinov2", args.size) if _given(args, *_FEATURE_OPTIONS) else None
    if args.hasher:
        _refuse(args, "--hasher", *_TRAINING_OPTIONS)
        return load(args.hasher), extractor
    settings = {} if args.bits is None else {"bits": args.bits}
    return create(args.method or DEFAULT_METHOD, **settings), extractor


def _extractor(name: str, size: int | None) -> "Extractor":
    import yaml

    from metahash_bench.cli.presets import Presets
    from metahash_bench.spec import Extractor

    files = {
        key: file for key, file in sorted(Presets().files("features").items()) if key not in ("auto", "timm")
    }
    if name in files:
        extractor = Extractor(**yaml.safe_load(files[name].read_bytes()))
    else:
        from metahash_bench.data.features.backbones import check_backbone

        try:
            check_backbone(name)
        except InputError as error:
            raise InputError(f"--features takes {', '.join(files)} or a backbone; {error}") from error
        extractor = Extractor("timm", name)
    return extractor if size is None else replace(extractor, size=size)


def _given(args: argparse.Namespace, *options: str) -> list[str]:
    return [f"--{option}" for option in options if getattr(args, option) is not None]


def _refuse(args: argparse.Namespace, source: str, *options: str) -> None:
    if given := _given(args, *options):
        raise InputError(f"{source} brings a trained hasher, so leave out {' and '.join(given)}")
