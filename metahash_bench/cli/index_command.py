"""`metahash-bench index`: build a search index of images or vectors, or change one."""

import argparse
import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from metahash_bench.cli.options import add_plugins, add_reading
from metahash_bench.errors import InputError

if TYPE_CHECKING:
    from metahash_bench.hasher import Hasher
    from metahash_bench.search.index import ImageIndex
    from metahash_bench.spec import Extractor

_TRAINING_OPTIONS = ("method", "bits", "train")
_FEATURE_OPTIONS = ("features", "size")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("index", type=Path, metavar="INDEX", help="a new folder, or an index to add to")
    parser.add_argument(
        "images", type=Path, metavar="DATA", nargs="*", help="images, folders, tables and arrays"
    )
    parser.add_argument(
        "--remove", nargs="+", default=[], metavar="NAME", help="forget these ids, files or folders"
    )
    parser.add_argument("--prune", action="store_true", help="forget images whose files no longer exist")
    parser.add_argument("--repair", action="store_true", help="extract damaged features again")
    add_reading(parser)
    add_plugins(parser)
    group = parser.add_argument_group("the hasher of a new index")
    source = group.add_mutually_exclusive_group()
    source.add_argument("--run", metavar="ID_OR_NAME", help="take hasher and features from a finished run")
    source.add_argument("--hasher", type=Path, metavar="FILE", help="take a saved hasher")
    source.add_argument("--method", help="train this method (default: metahash_plus, or itq without labels)")
    group.add_argument("--bits", type=int, help="code length (default: 256)")
    group.add_argument("--train", type=Path, metavar="DATA", help="train on this instead")
    group.add_argument("--features", metavar="NAME", help="a preset or a backbone (default: dinov2)")
    group.add_argument("--size", type=int, metavar="PIXELS", help="the side that images are resized to")
    group.add_argument(
        "--no-rerank", dest="rerank", action="store_false", help="search by code alone, unless asked"
    )


def run(args: argparse.Namespace) -> int:
    from metahash_bench.data.sources.common.guessing import source_of
    from metahash_bench.search.files import list_files
    from metahash_bench.search.snapshot import check_unused, is_index

    exists = is_index(args.index)
    if not args.images and not (exists and (args.prune or args.repair or args.remove)):
        raise InputError("name the index and then the data: metahash-bench index INDEX DATA")
    if not exists:
        check_unused(args.index)
        list_files(path for path in args.images if source_of(path) == "folder")
    index = _open(args) if exists else _create(args)
    removed = index.remove(*args.remove) if args.remove else 0
    changes = [index.add(*args.images, settings=dict(args.dataset), check=args.check)] if args.images else []
    if args.prune or args.remove:
        print(f"{removed + (index.prune() if args.prune else 0):,} removed")
    changes += [index.repair()] if args.repair else []
    for added in changes:
        for reason in added.skipped:
            print(f"skipped: {reason}", file=sys.stderr)
        counts = f"{added.new:,} new, {added.refreshed:,} refreshed, {added.unchanged:,} unchanged"
        print(counts + (f", {len(added.skipped):,} skipped" if added.skipped else ""))
    print(f"{args.index} holds {index}")
    return int(any(added.skipped for added in changes))


def _create(args: argparse.Namespace) -> ImageIndex:
    from metahash_bench.registry import METHODS
    from metahash_bench.search.encoder import default_hasher
    from metahash_bench.search.files import absolute, read_training
    from metahash_bench.search.index import ImageIndex

    hasher, extractor = _hasher(args)
    if hasher is not None:
        return ImageIndex.create(args.index, hasher, extractor, rerank=args.rerank)
    if not args.train and len(args.images) > 1:
        raise InputError("with several sources of DATA, name the one to train on with --train")
    train = args.train or args.images[0]
    dataset = read_training(
        absolute(train), not args.method or METHODS[args.method].supervised, dict(args.dataset)
    )
    hasher = default_hasher(dataset, extractor, args.method, args.bits)
    index = ImageIndex.create(args.index, hasher, extractor, train=dataset, rerank=args.rerank)
    print(f"trained {hasher.name} on {train}", file=sys.stderr)
    return index


def _open(args: argparse.Namespace) -> ImageIndex:
    """An existing index. The command that built it may be repeated, which is how a build continues."""
    from metahash_bench.search.encoder import same_hasher
    from metahash_bench.search.index import ImageIndex

    index = ImageIndex(args.index)
    if not _given(args, "run", "hasher", *_TRAINING_OPTIONS, *_FEATURE_OPTIONS):
        return index
    hasher, extractor = _hasher(args)
    if extractor and index.extractor and extractor.size is None:
        extractor = replace(extractor, size=index.extractor.size)
    is_asked = args.method in (None, index.hasher.name) and args.bits in (None, index.hasher.bits)
    if not (same_hasher(hasher, index.hasher) if hasher else is_asked) or extractor not in (
        None,
        index.extractor,
    ):
        raise InputError(
            f"{args.index} already holds {index}, made with another hasher or other features; "
            "leave the options out to add to it, or choose another folder"
        )
    print(f"{args.index} exists and keeps its hasher", file=sys.stderr)
    return index


def _hasher(args: argparse.Namespace) -> tuple[Hasher | None, Extractor | None]:
    """A trained one, if the options name one."""
    from metahash_bench.hasher import load
    from metahash_bench.spec import Extractor

    if args.run:
        _refuse(args, "--run", *_TRAINING_OPTIONS, *_FEATURE_OPTIONS)
        from metahash_bench.runs.artifacts import load_run

        return load_run(args.run)
    extractor = _extractor(args.features or "dinov2", args.size) if _given(args, *_FEATURE_OPTIONS) else None
    if args.hasher:
        _refuse(args, "--hasher", *_TRAINING_OPTIONS)
        hasher = load(args.hasher)
        is_known = extractor or getattr(hasher, "extractor_", None) or not hasher.n_features_in_
        return hasher, extractor if is_known or not _are_vectors(args) else Extractor("given")
    return None, extractor


def _are_vectors(args: argparse.Namespace) -> bool:
    from metahash_bench.data.sources import read_source
    from metahash_bench.data.sources.common.guessing import source_of

    if not args.images or (source := source_of(args.images[0])) == "folder":
        return False
    return read_source(source, args.images[0], **dict(args.dataset)).images is None


def _extractor(name: str, size: int | None) -> Extractor:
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
