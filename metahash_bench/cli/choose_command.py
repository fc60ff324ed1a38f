"""`metahash-bench choose`: which code to ship for a collection."""

import re
import shlex
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from metahash_bench.cli.options import add_out
from metahash_bench.errors import InputError

if TYPE_CHECKING:
    from metahash_bench.cli.execute import Execution
    from metahash_bench.runs.choosing import Option

QUERIES = 2000
MIN_CLASSES = 4  # to treat some as new


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "data", type=Path, metavar="DATA", help="a folder of images, a table or a file of arrays"
    )
    parser.add_argument(
        "overrides",
        nargs="*",
        metavar="KEY=VALUE",
        help="such as dataset.labels=category or features=resnet50",
    )
    parser.add_argument("--bytes", type=int, metavar="N", help="the most that an item may take in memory")
    parser.add_argument(
        "--no-rerank", dest="rerank", action="store_false", help="the features cannot be kept, even on disk"
    )
    add_out(parser)
    parser.set_defaults(force=False)


def run(args: Namespace) -> int:
    from metahash_bench.cli.advice import advice, draw_options, table
    from metahash_bench.limits import Count, check
    from metahash_bench.runs.choosing import recommended
    from metahash_bench.storage import home

    check("--bytes", args.bytes, Count | None)
    (execution := _plan(args)).complete(record=True)
    status, options = execution.exit_status(), _options(execution)
    options = [
        option for option in options if option.size <= (args.bytes or option.size) or option.method == "float"
    ]
    if not any(option.size <= (args.bytes or option.size) for option in options):
        raise InputError(f"nothing of up to {args.bytes} bytes could be fitted to this data")
    figure = (args.out or home() / "reports" / execution.experiment) / "quality-bytes.png"
    draw_options(options, execution.runs[0].columns["dataset"], figure)
    best, rerank = recommended(options, args.bytes, args.rerank)
    truth = execution.runs[0].columns["truth"]
    command = _command(args, execution, best, rerank)
    print("", table(options, truth), f"figure: {figure}", advice(best, rerank), f"  {command}", sep="\n\n")
    return status


def _plan(args: Namespace) -> Execution:
    from metahash_bench.cli.execute import Execution
    from metahash_bench.cli.overrides import parse
    from metahash_bench.cli.study import Study
    from metahash_bench.data.sources.common.guessing import source_of
    from metahash_bench.runs.choosing import grids
    from metahash_bench.runs.inputs import Loader
    from metahash_bench.search.defaults import CANDIDATES

    for key in parse(args.overrides):
        if key.partition(".")[0] not in ("dataset", "features", "launcher", "workers", "device", "seed"):
            raise InputError(f"choose sets {key} itself; `metahash-bench run` takes any setting")
    common = [f"dataset={source_of(args.data.expanduser())}", f"dataset.path={args.data}"]
    common += [f"protocol.max_held_out={QUERIES}", f"protocol.rerank={CANDIDATES}"]
    if len(specs := Study(common=common).specs(args.overrides)) > 1:
        raise InputError("choose takes one value for each setting")
    dataset = (loader := Loader()).dataset(specs[0])
    if not (classes := len(dataset.class_names)):
        common += ["protocol.truth=cosine", "protocol.neighbours=10"]
    elif classes >= MIN_CLASSES:
        common += ["protocol=unseen"]
    study = Study(
        "choose-" + re.sub(r"[^\w.-]+", "-", dataset.name)[:80],
        common=common,
        grids=grids(classes, args.bytes),
    )
    return Execution(study, args, study.name, study.specs(args.overrides), loader)


def _options(execution: Execution) -> list[Option]:
    from metahash_bench.progress import progress
    from metahash_bench.runs.artifacts import Fit
    from metahash_bench.runs.choosing import Option, shares, speed

    tracker, stored = execution.tracker, execution.tracker.latest(execution.experiment)
    done = [
        (run, own) for run in execution.runs if (own := stored.get(run.identity)) and own.status == "finished"
    ]
    if not done or done[0][0].spec.method != "float":
        raise InputError("the features themselves could not be scored, so there is nothing to compare with")
    options, floats = [], done[0][1].metrics
    with progress("Timing searches", len(done), "option") as bar:
        for run, own in done:
            bits = run.spec.bits if run.columns["sized"] else None
            plain, reranked = (shares(own.metrics, floats, stage) for stage in ("_before_rerank", ""))
            quick = speed(Fit.stored(tracker, own), execution.loader.inputs(run.spec))
            options.append(Option(run.spec.method, bits, int(own.metrics["bytes"]), plain, reranked, quick))
            bar.update()
    return sorted(options, key=lambda option: (option.size, option.method))


def _command(args: Namespace, execution: Execution, best: Option, rerank: bool) -> str:
    from metahash_bench.cli.overrides import parse

    words, typed = (
        ["metahash-bench", "index", "my-index", str(args.data), "--method", best.method],
        parse(args.overrides),
    )
    words += ["--bits", str(best.bits)] * (best.bits is not None) + ["--no-rerank"] * (not rerank)
    extractor = execution.loader.inputs(execution.runs[0].spec).features.extractor
    if any(key.startswith("features") for key in typed) and extractor.size:
        words += ["--features", extractor.backbone or extractor.kind, "--size", str(extractor.size)]
    for key, text in typed.items():
        words += ["--dataset", f"{key.removeprefix('dataset.')}={text}"] if key.startswith("dataset.") else []
    return shlex.join(words)
