"""`metahash-bench score`: evaluate hash codes made elsewhere."""

import argparse
import json
import sys
import warnings
from dataclasses import replace
from typing import Any

from metahash_bench.cli.options import add_plugins
from metahash_bench.errors import InputError
from metahash_bench.limits import Bits, Count, check
from metahash_bench.registry import METRICS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "files",
        nargs="+",
        metavar="FILE[:NAME]",
        help="query codes, query labels, database codes and database labels (arrays or CSV), "
        "one file with query_codes, query_labels, db_codes and db_labels, or a run's codes.npz",
    )
    parser.add_argument("--k", type=int, help="score only the top K (default: the whole database)")
    parser.add_argument("--bits", type=int, help="the code length; needed for codes packed into bytes")
    parser.add_argument(
        "--header",
        choices=("codes", "labels", "both", "none"),
        help="the CSV files that start with a header row; needed if it looks like data",
    )
    parser.add_argument(
        "--unmatched",
        choices=("left_out", "zero"),
        help="what a query without any relevant item scores (default: left_out)",
    )
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.add_argument("--log", metavar="NAME", help="record the result as a run of the method NAME")
    parser.add_argument("--dataset", help="the data set's name; needed with --log")
    parser.add_argument("--experiment", default="default", help="where --log records (default: %(default)s)")
    add_plugins(parser)


def run(args: argparse.Namespace) -> None:
    check("--k", args.k, Count | None)
    check("--bits", args.bits, Bits | None)
    if (args.log, args.dataset) != (None, None) and not (args.log and args.dataset):
        raise InputError("to record a run, give both --log NAME and --dataset NAME")

    from metahash_bench.data.sources.common.code_reader import locate, read_task
    from metahash_bench.metrics.copies import Copies
    from metahash_bench.metrics.packing import pack, unpack
    from metahash_bench.metrics.retrieval import by_label, by_neighbour
    from metahash_bench.metrics.scores import score_task, task_bounds

    places, stored = locate(args.files)
    if (ranking := stored.get("ranking", "hamming")) == "own":
        raise InputError(
            "Hamming distance means nothing for this run's codes; `run --from RUN` scores it anew"
        )
    if ranking != "hamming":
        print(f"warning: the run's ranking was {ranking}; this is the plain Hamming one", file=sys.stderr)
    arrays, k = read_task(places, args.bits or stored.get("bits"), args.header), args.k or stored.get("k")
    for i in (0, 2):
        arrays[i] = unpack(pack(arrays[i], f"the codes in {places[i]}"), arrays[i].shape[1])
    task = (
        by_neighbour(arrays[0], arrays[2], stored["neighbours"])
        if "neighbours" in stored
        else by_label(*arrays)
    )
    if "db_keys" in stored:
        task = replace(task, copies=Copies.of(stored["query_keys"], stored["db_keys"]))
    unmatched = args.unmatched or stored.get("unmatched", "left_out")
    with warnings.catch_warnings(record=True, action="always") as caught:
        scores = score_task(task, k, metrics=METRICS.names()).with_unmatched(unmatched)
    for warning in caught:
        print(f"warning: {warning.message}", file=sys.stderr)
    result: dict[str, Any] = {"queries": len(task.queries), "database": len(task.database), "bits": task.bits}
    share = 1 - scores.left_out / len(task.queries) if unmatched == "zero" else 1
    worst, best = task_bounds(task, k)
    result |= {"map_worst": share * worst, "map_best": share * best, "unmatched": unmatched}
    result |= {
        key: value for key, value in vars(scores).items() if key not in ("ap", "precision", "metrics")
    } | scores.metrics
    if args.log:
        from metahash_bench.runs.external import log_external

        result["run_id"] = log_external(args.log, args.dataset, args.experiment, scores, arrays, unmatched)
    print(json.dumps(result, default=list) if args.json else _text(result))


def _text(result: dict[str, Any]) -> str:
    k = result["k"] or "all"
    lines = [
        f"{result['queries']:,} queries, {result['database']:,} database items, {result['bits']} bits, "
        f"{result['distinct_codes']:,} distinct database codes"
        + ", with neighbours as truth"
        * (result["truth"] == "euclidean")
    ]
    rows = {
        f"mAP@{k}, tie-aware": "map",
        "  worst tie order": "map_worst",
        "  best tie order": "map_best",
    }
    if result["k"]:
        rows |= {
            f"strict mAP@{k}": "map_strict",
            f"precision@{k}": "precision_at_k",
            f"recall@{k}": "recall_at_k",
        }
    rows |= {f"{name}@{k}": name for name in METRICS.names()}
    width = max(map(len, rows))
    lines += [f"{name:<{width}}  {result[key]:.4f}" for name, key in rows.items()]
    if result["left_out"]:
        fate = "that score 0" if result["unmatched"] == "zero" else "left out"
        lines.append(f"queries {fate}, as no database item shares their label: {result['left_out']:,}")
    if "run_id" in result:
        lines.append(f"recorded as run {result['run_id']}")
    return "\n".join(lines)
