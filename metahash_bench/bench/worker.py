"""Doing planned runs and recording them, in whatever process a launcher provides."""

import errno
import json
import math
import os
import shutil
import sys
import traceback
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import asdict
from functools import lru_cache
from pathlib import Path

from threadpoolctl import threadpool_limits

from metahash_bench.bench import artifacts
from metahash_bench.bench.address import redact, worker_environment
from metahash_bench.bench.inputs import Loader
from metahash_bench.bench.plan import Planned
from metahash_bench.bench.store import Record, Store, run_lock
from metahash_bench.digest import code_digest
from metahash_bench.errors import Unsupported
from metahash_bench.progress import hidden_progress
from metahash_bench.storage import home, write_atomically

DISK_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EROFS)


def write_job(path: Path, experiment: str, runs: list[Planned], replace: list[str], alone: bool) -> None:
    """Store a share of a sweep. `replace` lists the stored runs that a forced sweep does again.

    A run that is `alone` in its sweep shows its own progress.
    """
    job = {"experiment": experiment, "replace": replace, "alone": alone, "environment": worker_environment()}
    write_atomically(path, json.dumps(job | {"runs": [run.to_json() for run in runs]}))


def read_journals(folder: Path) -> tuple[set[str], set[str]]:
    """The identities of the runs that the folder's jobs have started, and of those that they have stored."""
    lines = [line for path in folder.glob("*.journal") for line in path.read_text().split()]
    return {line[1:] for line in lines if line[0] == "+"}, {line[1:] for line in lines if line[0] == "-"}


def do_job(path: Path) -> None:
    """Do the job stored at `path`. A failing run is recorded; only a failing store or disk is raised."""
    stored = json.loads(path.read_bytes())
    os.environ.update(stored["environment"])
    store, loader = _session(path.parent)
    display = nullcontext() if stored["alone"] else hidden_progress()
    with display, path.with_suffix(".journal").open("a", buffering=1) as journal:
        for run in map(Planned.from_json, stored["runs"]):
            with run_lock(run.identity):
                journal.write(f"+{run.identity}\n")
                _do_run(store, loader, stored["experiment"], run, stored["replace"])
                journal.write(f"-{run.identity}\n")


@lru_cache(1)
def _session(_sweep: Path) -> tuple[Store, Loader]:
    return Store(), Loader(splits=2)


def _do_run(store: Store, loader: Loader, experiment: str, run: Planned, replace: list[str]) -> None:
    earlier = store.runs(experiment, run.identity)
    # The outbox keeps a finished run while the store is away, and a checkpoint while the run is unfinished.
    outbox = home() / "outbox" / run.identity
    latest = next((r for r in earlier if r.status != "unfinished"), None)
    if latest is None or latest.status == "failed" or latest.run_id in replace:
        files, summary = outbox / "artifacts", outbox / "record.json"
        if not summary.exists():
            shutil.rmtree(files, ignore_errors=True)
            files.mkdir(parents=True)
            record = _attempt(run, loader, files, outbox / "checkpoint.pt")
            write_atomically(summary, json.dumps(asdict(record)))
        record = Record(**json.loads(summary.read_bytes()))
        store.write(experiment, record, files)
        earlier = [r for r in earlier if record.status != "failed" or r.status != "finished"]
    else:
        earlier = [r for r in earlier if r.status == "unfinished"]
    for superseded in earlier:
        store.discard(superseded.run_id)
    (outbox / "record.json").unlink(missing_ok=True)
    shutil.rmtree(outbox, ignore_errors=True)


def new_record(run: Planned, status: str = "finished", reason: str = "") -> Record:
    params = {key: value for key, value in run.columns.items() if key != "default_weighting"}
    tags = artifacts.provenance() | {"code": run.code, "cell": run.cell}
    return Record(run.name, run.identity, status, reason, params, tags=tags)


def _attempt(run: Planned, loader: Loader, files: Path, checkpoint: Path) -> Record:
    record = new_record(run)
    try:
        _compute(run, loader, record, files, checkpoint)
    except Unsupported as error:
        record = new_record(run, "skipped", str(error))
    except (Exception, SystemExit) as error:
        if isinstance(error, OSError) and error.errno in DISK_ERRORS:
            raise
        record = new_record(run, "failed", redact(f"{type(error).__name__}: {error}"))
        (files / "traceback.txt").write_bytes(redact(traceback.format_exc()).encode(errors="replace"))
    if code_digest(*run.sources) != run.code:
        checkpoint.unlink(missing_ok=True)
        return new_record(run, "failed", "the code changed during the sweep; repeat the sweep")
    return record


def _compute(run: Planned, loader: Loader, record: Record, files: Path, checkpoint: Path) -> None:
    from metahash_bench.bench.details import run_details, ui_curves
    from metahash_bench.bench.pipeline import fit_and_score
    from metahash_bench.metrics.scores import CollapseWarning

    settings = run.settings
    hasher, inputs = settings.hasher(), loader.inputs(settings)
    resolved = {"features": vars(inputs.source.extractor), "protocol": vars(inputs.protocol)}
    config = vars(settings) | resolved | {"params": hasher.get_params()}
    (files / artifacts.CONFIG).write_text(json.dumps(config, indent=2))
    if inputs.digest != run.inputs:
        raise RuntimeError("the data changed during the sweep; repeat the sweep")
    settings.check_supported(hasher)
    with _threads(settings.threads), warnings.catch_warnings(action="ignore", category=CollapseWarning):
        outcome = fit_and_score(
            hasher,
            inputs.source.rows(settings.device),
            inputs.source.dataset.labels,
            inputs.split,
            neighbours=inputs.neighbours,
            k=inputs.protocol.k,
            threads=settings.threads,
            checkpoint=checkpoint,
        )
    details = run_details(inputs, outcome, hasher.diagnostics())
    artifacts.write_scored(files, outcome.scores, outcome.query_codes, outcome.db_codes, details)
    hasher.save(files / artifacts.HASHER)
    ends = {"map_head": outcome.classes.head, "map_tail": outcome.classes.tail}
    record.metrics = artifacts.score_metrics(outcome.scores)
    record.metrics |= {key: value for key, value in ends.items() if not math.isnan(value)}
    record.metrics |= {"fit_seconds": outcome.fit_seconds, "encode_seconds": outcome.encode_seconds}
    record.curves = ui_curves(details)


@contextmanager
def _threads(count: int) -> Iterator[None]:
    """Sums round differently on other thread counts, so a run's count is fixed whatever the workers."""
    torch = sys.modules.get("torch")
    before = torch.get_num_threads() if torch else 0
    with threadpool_limits(count):
        if torch:
            torch.set_num_threads(count)
        try:
            yield
        finally:
            if torch:
                torch.set_num_threads(before)
