"""`metahash-bench score`: evaluate hash codes made elsewhere."""

from __future__ import annotations

import argparse
import json
import sys
import warnings
from typing import TYPE_CHECKING, Any

from metahash_bench.errors import MAX_BITS, InputError, check_number

if TYPE_CHECKING:
    import numpy as np

_ARRAYS = ("query_codes", "query_labels", "db_codes", "db_labels")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "files",
        nargs="+",
        metavar="FILE[:NAME]",
        help="query codes, query labels, database codes and database labels (.npy, .npz, .mat or CSV), "
        f"or one .npz or .mat file with the arrays {', '.join(_ARRAYS)}",
    )
    parser.add_argument("--k", type=int, help="score only the top K (default: the whole database)")
    parser.add_argument("--bits", type=int, help="the code length; needed for codes packed into bytes")
    parser.add_argument(
        "--header",
        choices=("codes", "labels", "both", "none"),
        help="the CSV files that start with a header row; needed if it looks like data",
    )
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.add_argument("--log", metavar="NAME", help="record the result as a run of the method NAME")
    parser.add_argument("--dataset", help="the data set's name; needed with --log")
    parser.add_argument("--experiment", default="default", help="where --log records (default: %(default)s)")


def run(args: argparse.Namespace) -> None:
    query_codes, query_labels, db_codes, db_labels = _read(_checked_sources(args), args.bits, args.header)

    from metahash_bench.metrics.scores import evaluate, map_bounds

    task = (query_codes, query_labels, db_codes, db_labels, args.k)
    with warnings.catch_warnings(record=True, action="always") as caught:
        scores = evaluate(*task)
    for warning in caught:
        print(f"warning: {warning.message}", file=sys.stderr)
    worst, best = map_bounds(*task)
    result: dict[str, Any] = {
        "queries": len(query_codes),
        "database": len(db_codes),
        "bits": db_codes.shape[1],
    }
    result |= {"map_worst": worst, "map_best": best}
    result |= {key: value for key, value in vars(scores).items() if key != "ap"}
    if args.log:
        from metahash_bench.bench.external import log_external

        data = _label_digest(query_labels, db_labels)
        result["run_id"] = log_external(
            args.log, args.dataset, result["bits"], scores, query_codes, db_codes, data, args.experiment
        )
    print(json.dumps(result, default=list) if args.json else _text(result))


def _checked_sources(args: argparse.Namespace) -> list[str]:
    if args.k is not None:
        check_number("--k", args.k, 1, whole=True)
    if args.bits is not None:
        check_number("--bits", args.bits, 1, MAX_BITS, whole=True)
    if (args.log, args.dataset) != (None, None) and not (args.log and args.dataset):
        raise InputError("to record a run, give both --log NAME and --dataset NAME")
    if len(args.files) == 1 and args.files[0].lower().endswith((".npz", ".mat")):
        return [f"{args.files[0]}:{name}" for name in _ARRAYS]
    if len(args.files) != len(_ARRAYS):
        raise InputError(
            f"give four files ({', '.join(_ARRAYS)}), or one .npz or .mat file with those arrays"
        )
    return args.files


def _read(sources: list[str], bits: int | None, header: str | None) -> list[np.ndarray]:
    from metahash_bench.data.code_files import read_task
    from metahash_bench.metrics.packing import pack, unpack

    arrays = read_task(sources, bits, header)
    for i in (0, 2):
        arrays[i] = unpack(pack(arrays[i], f"the codes in {sources[i]}"), arrays[i].shape[1])
    return arrays


def _label_digest(query_labels: np.ndarray, db_labels: np.ndarray) -> str:
    """The same for the same labels in any file format, so that such runs are compared with each other."""
    import numpy as np

    from metahash_bench.digest import digest

    labels = np.concatenate([query_labels, db_labels])
    if labels.ndim == 2 and ((labels > 0).sum(axis=1) != 1).any():
        return digest(len(query_labels), labels > 0)
    classes = labels.argmax(axis=1) if labels.ndim == 2 else labels
    _, first_rows, inverse = np.unique(classes, return_index=True, return_inverse=True)
    return digest(len(query_labels), first_rows[inverse])


def _text(result: dict[str, Any]) -> str:
    k = result["k"] or "all"
    lines = [
        f"{result['queries']:,} queries, {result['database']:,} database items, {result['bits']} bits, "
        f"{result['distinct_codes']:,} distinct database codes"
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
    width = max(map(len, rows))
    lines += [f"{name:<{width}}  {result[key]:.4f}" for name, key in rows.items()]
    if result["left_out"]:
        lines.append(f"queries left out, as no database item shares their label: {result['left_out']:,}")
    if "run_id" in result:
        lines.append(f"recorded as run {result['run_id']}")
    return "\n".join(lines)
