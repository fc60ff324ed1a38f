"""Doing planned runs and recording them, in whatever process a launcher provides."""

import errno
import json
import os
import shutil
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from filelock import FileLock
from threadpoolctl import threadpool_limits

from metahash_bench.errors import Damaged, Unsupported
from metahash_bench.progress import hidden_progress
from metahash_bench.registry import import_plugins
from metahash_bench.runs import artifacts
from metahash_bench.runs.address import redact
from metahash_bench.runs.artifacts import Fit
from metahash_bench.runs.columns import marked, own_columns
from metahash_bench.runs.curves import ui_curves
from metahash_bench.runs.hashers import all_params, make_hasher
from metahash_bench.runs.inputs import Inputs, Loader
from metahash_bench.runs.plan import Planned
from metahash_bench.runs.tracking import Record, Stored, Tracker, TrackingError, run_lock
from metahash_bench.storage import home

DISK_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EROFS)


@dataclass(frozen=True)
class Job:
    """A share of a sweep. With `force`, only what this `sweep` has stored counts as done."""

    experiment: str
    sweep: str
    force: bool
    alone: bool  # a run that is alone in its sweep shows its own progress
    environment: dict[str, str]
    runs: list[dict]


def read_journals(folder: Path) -> tuple[set[str], set[str]]:
    """The identities of the runs that the folder's jobs have started, and of those that they have stored."""
    lines = [line for path in folder.glob("*.journal") for line in path.read_text().split()]
    return {line[1:] for line in lines if line[0] == "+"}, {line[1:] for line in lines if line[0] == "-"}


def job_lock(path: Path) -> FileLock:
    """Held for as long as the job lives."""
    return FileLock(path.with_suffix(".lock"))


def do_job(path: Path) -> None:
    """Do the job at `path`, unless it was withdrawn. A failing run is recorded; a failing store is raised."""
    with job_lock(path):
        try:
            job = Job(**json.loads(path.read_bytes()))
        except FileNotFoundError:
            return
        os.environ.update(job.environment)
        tracker, loader = _session(job.sweep)
        display = nullcontext() if job.alone else hidden_progress()
        with display, path.with_suffix(".journal").open("a", buffering=1) as journal:
            for run in map(Planned.from_json, job.runs):
                with run_lock(run.fit):
                    journal.write(f"+{run.identity}\n")
                    _do_run(tracker, loader, job, run)
                    journal.write(f"-{run.identity}\n")


@lru_cache(1)
def _session(_sweep: str) -> tuple[Tracker, Loader]:
    return Tracker(), Loader(splits=2)


def _do_run(tracker: Tracker, loader: Loader, job: Job, run: Planned) -> None:
    related = tracker.with_fit(run.fit)
    ended = [r for r in related if r.status != "unfinished"]
    usable = [r for r in ended if not job.force or r.tags.get("sweep") == job.sweep]
    earlier = [r for r in related if (r.experiment, r.identity) == (job.experiment, run.identity)]
    latest = next((r for r in earlier if r in ended), None)
    if latest in usable and tracker.is_done(latest):
        earlier = [r for r in earlier if r not in ended]
    else:
        record = _attempt(tracker, loader, run, usable)
        record.tags["sweep"] = job.sweep
        write_run(tracker, job.experiment, record)
        earlier = [r for r in earlier if record.status != "failed" or r.status != "finished"]
    tracker.discard(earlier)
    shutil.rmtree(_outbox(run), ignore_errors=True)


def _outbox(run: Planned) -> Path:
    """It keeps the checkpoint of a fit in progress, and the finished fit until the store has it."""
    return home() / "outbox" / run.fit


def new_record(run: Planned) -> Record:
    tags = artifacts.provenance() | {"fit": run.fit, "plan": json.dumps(run.to_json())}
    return Record(run.name, run.identity, own_columns(run.columns), tags)


def write_run(tracker: Tracker, experiment: str, record: Record) -> None:
    record.tags["state"] = state = "current" if record.status == "finished" else record.status
    record.name = marked(record.name, state)
    tracker.write(experiment, record)


def _attempt(tracker: Tracker, loader: Loader, run: Planned, related: list[Stored]) -> Record:
    record, spec = new_record(run), run.spec
    try:
        import_plugins(*spec.plugins)
        inputs = loader.inputs(spec)
        config = spec.to_json() | {"features": vars(inputs.features.extractor)}
        config["params"] = all_params(spec, inputs.distance)
        record.files[artifacts.CONFIG] = json.dumps(config, indent=2).encode()
        if inputs.digest != run.inputs:
            raise RuntimeError("the data changed during the sweep; repeat the sweep")
        fit = _kept_fit(tracker, run, related) or _new_fit(run, inputs)
        record.files |= fit.files  # if scoring fails, the next attempt need not train
        _score(run, inputs, fit, record)
    except Unsupported as error:
        record.status, record.reason = "skipped", str(error)
    except (Exception, SystemExit) as error:
        if isinstance(error, TrackingError) or getattr(error, "errno", None) in DISK_ERRORS:
            raise
        record.fail(f"{type(error).__name__}: {error}", redact(traceback.format_exc()))
    if run.code["fit"].changed() or run.code["score"].changed():
        shutil.rmtree(_outbox(run), ignore_errors=True)
        record = new_record(run).fail("the code changed during the sweep; repeat the sweep", "")
    return record


def _kept_fit(tracker: Tracker, run: Planned, related: list[Stored]) -> Fit | None:
    with suppress(Damaged, FileNotFoundError):
        return Fit.load(_outbox(run) / "fit")
    for stored in related:
        with suppress(Damaged):
            return Fit.stored(tracker, stored)
    return None


def _new_fit(run: Planned, inputs: Inputs) -> Fit:
    from metahash_bench.runs.fit import fit

    hasher, x = make_hasher(run.spec, inputs.distance), inputs.features.rows(run.spec.device)
    with _threads(run.spec.threads):
        query_codes, db_codes, measures = fit(
            run.spec, hasher, x, inputs.split, _outbox(run) / "checkpoint.pt"
        )
    hasher.extractor_ = None if run.spec.finetune else vars(inputs.features.extractor)
    made = Fit.of(hasher, artifacts.codes_file(query_codes, db_codes), measures)
    made.save(_outbox(run) / "fit")
    return made


def _score(run: Planned, inputs: Inputs, fit: Fit, record: Record) -> None:
    from metahash_bench.runs.score import score

    codes, notes, split = fit.codes(), json.loads(fit.files[artifacts.FIT]), inputs.split
    spec, protocol = run.spec, run.spec.protocol
    is_needed = notes["by_value"] or protocol.ranking == "asymmetric" or (protocol.rerank and spec.finetune)
    hasher = fit.hasher() if is_needed else None
    with _threads(spec.threads):
        measures, details, arrays = score(spec, inputs, codes, hasher, run.metrics)
    if (ids := inputs.features.dataset.ids) is not None:
        arrays |= {"query_ids": ids[split.queries], "db_ids": ids[split.database]}
    arrays |= {"query_rows": split.queries, "db_rows": split.database, "train_rows": split.train}
    record.files[artifacts.CODES] = artifacts.codes_file(*codes, **arrays)
    record.files[artifacts.DETAILS] = json.dumps(details | notes["diagnostics"]).encode()
    record.metrics, record.curves = measures | notes["measures"], ui_curves(notes["diagnostics"])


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
