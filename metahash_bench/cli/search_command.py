"""`metahash-bench search`: the indexed items nearest to images or vectors."""

import argparse
import json
import os
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from metahash_bench.cli.options import add_plugins, add_reading
from metahash_bench.errors import InputError
from metahash_bench.limits import check, check_choice, within
from metahash_bench.storage import atomic_path

if TYPE_CHECKING:
    from metahash_bench.search.index import ImageIndex, Match


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("index", type=Path, metavar="INDEX", help="a folder made by `metahash-bench index`")
    parser.add_argument(
        "queries", type=Path, metavar="QUERY", nargs="+", help="images, folders, tables and arrays"
    )
    parser.add_argument("-k", type=int, default=10, help="how many items to find (default: %(default)s)")
    parser.add_argument(
        "--rerank",
        action=argparse.BooleanOptionalAction,
        help="order candidates by their features (default: as built)",
    )
    parser.add_argument(
        "--candidates", type=int, metavar="N", help="re-rank this many (default: 10 × k, at least 200)"
    )
    parser.add_argument("--json", action="store_true", help="print JSON instead of text")
    parser.add_argument("--sheet", type=Path, metavar="FILE", help="also draw a contact sheet (.png or .jpg)")
    add_reading(parser)
    add_plugins(parser)


def run(args: argparse.Namespace) -> None:
    from metahash_bench.data.sources.common.guessing import source_of
    from metahash_bench.search.index import ImageIndex
    from metahash_bench.search.items import read_items

    index, first = ImageIndex(args.index), args.queries[0]
    is_single = (
        len(args.queries) == 1 and not first.is_dir() and (not first.exists() or source_of(first) == "folder")
    )
    if args.sheet:
        _check_sheet(args, index, is_single)
    options = {"k": args.k, "rerank": args.rerank, "candidates": args.candidates, "check": args.check}
    found = [("", index.search(first, **options))] if is_single else []
    for items in [] if is_single else read_items(args.queries, dict(args.dataset)):
        matches = index.search_many(items.data, **options)
        found += [
            (id or path, matches[row])
            for id, path, row in zip(items.ids, items.paths, items.rows, strict=True)
        ]
    if args.sheet:
        from metahash_bench.search.sheet import contact_sheet

        with atomic_path(args.sheet) as scratch:
            contact_sheet(first, found[0][1]).save(scratch)
        print(f"contact sheet: {args.sheet}", file=sys.stderr)
    if args.json:
        listed = [{"query": query, "matches": list(map(vars, matches))} for query, matches in found]
        print(json.dumps(listed[0]["matches"] if is_single else listed, indent=2, default=str))
    else:
        # A file name need not be valid text, and bytes pass it on unchanged.
        sys.stdout.buffer.write(
            os.fsencode("".join(_line(query, match) for query, own in found for match in own))
        )
        sys.stdout.buffer.flush()


def _line(query: str, match: Match) -> str:
    gap = None if match.feature_distance is None else f"{match.feature_distance:.4f}"
    fields = (
        str(field)
        for field in (query or None, match.distance, gap, match.path, match.id)
        if field is not None
    )
    return (
        "\t".join(re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda c: repr(c[0])[1:-1], field) for field in fields)
        + "\n"
    )


def _check_sheet(args: argparse.Namespace, index: ImageIndex, is_single: bool) -> None:
    from metahash_bench.search.sheet import MAX_MATCHES

    if not is_single:
        raise InputError("a contact sheet shows one query; name a single image")
    check_choice("contact sheet type", args.sheet.suffix.lower(), (".png", ".jpg", ".jpeg"))
    check("k for a contact sheet", args.k, Annotated[int, within(1, MAX_MATCHES)])
    if args.sheet.is_file() and (args.sheet.resolve() == args.queries[0].resolve() or args.sheet in index):
        raise InputError(f"the sheet would replace {args.sheet}, the query or an indexed image")
