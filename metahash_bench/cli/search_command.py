"""`metahash-bench search`: the indexed images nearest to an image."""

import argparse
import json
import os
import re
import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from metahash_bench.cli.options import add_plugins
from metahash_bench.errors import InputError
from metahash_bench.limits import check, check_choice, within
from metahash_bench.storage import atomic_path

if TYPE_CHECKING:
    from metahash_bench.search.index import ImageIndex, Match


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("index", type=Path, metavar="INDEX", help="a folder made by `metahash-bench index`")
    parser.add_argument("image", type=Path, metavar="IMAGE", help="the query")
    parser.add_argument("-k", type=int, default=10, help="how many images to find (default: %(default)s)")
    parser.add_argument("--rerank", action="store_true", help="order Hamming candidates by feature distance")
    parser.add_argument(
        "--candidates", type=int, metavar="N", help="re-rank this many (default: 10 × k, at least 1000)"
    )
    parser.add_argument("--json", action="store_true", help="print JSON instead of text")
    parser.add_argument("--sheet", type=Path, metavar="FILE", help="also draw a contact sheet (.png or .jpg)")
    add_plugins(parser)


def run(args: argparse.Namespace) -> None:
    from metahash_bench.search.index import ImageIndex

    index = ImageIndex(args.index)
    if args.sheet:
        _check_sheet(args, index)
    rerank = args.rerank or args.candidates is not None
    matches = index.search(args.image, args.k, rerank=rerank, candidates=args.candidates)
    if args.sheet:
        from metahash_bench.search.sheet import contact_sheet

        with atomic_path(args.sheet) as scratch:
            contact_sheet(args.image, matches).save(scratch)
        print(f"contact sheet: {args.sheet}", file=sys.stderr)
    if args.json:
        print(json.dumps([asdict(match) for match in matches], indent=2, default=str))
    else:
        # A file name need not be valid text, and bytes pass it on unchanged.
        sys.stdout.buffer.write(os.fsencode("".join(map(_line, matches))))
        sys.stdout.buffer.flush()


def _line(match: "Match") -> str:
    feature_distance = "" if match.feature_distance is None else f"{match.feature_distance:.4f}\t"
    path = re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda found: repr(found[0])[1:-1], str(match.path))
    return f"{match.distance}\t{feature_distance}{path}\n"


def _check_sheet(args: argparse.Namespace, index: "ImageIndex") -> None:
    from metahash_bench.search.sheet import MAX_MATCHES

    check_choice("contact sheet type", args.sheet.suffix.lower(), (".png", ".jpg", ".jpeg"))
    check("k for a contact sheet", args.k, Annotated[int, within(1, MAX_MATCHES)])
    if args.sheet.is_file() and (args.sheet.resolve() == args.image.resolve() or args.sheet in index):
        raise InputError(f"the sheet would replace {args.sheet}, the query or an indexed image")
