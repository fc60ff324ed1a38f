"""Doing what a plan still lacks, through a launcher, and surviving the death of a worker."""

import itertools
import json
import shutil
import threading
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Protocol

from filelock import Timeout

from metahash_bench.data.features.cache import cached_features
from metahash_bench.errors import InputError
from metahash_bench.progress import progress
from metahash_bench.runs.address import redact, worker_environment
from metahash_bench.runs.inputs import Loader
from metahash_bench.runs.plan import Planned
from metahash_bench.runs.tracking import Tracker, run_lock
from metahash_bench.runs.worker import Job, job_lock, new_record, read_journals, write_run
from metahash_bench.storage import home, write_atomically


class Launcher(Protocol):
    @property
    def jobs(self) -> int:
        """How many shares to cut the runs into."""

    def launch(self, jobs: list[Path]) -> None:
        """Call `worker.do_job` on each path. Return when all have ended, or raise if one is lost."""


def lacking(
    tracker: Tracker, experiment: str, runs: list[Planned], force: bool
) -> tuple[list[Planned], list[Planned]]:
    """The runs that are not done, or with `force` all, and those of them that have no stored fit."""
    stored = {} if force else tracker.latest(experiment)
    done = {identity: run for identity, run in stored.items() if tracker.is_done(run)}
    fits = {run.tags.get("fit") for run in done.values()}
    todo = list({run.identity: run for run in runs if run.identity not in done}.values())
    return todo, [run for run in todo if run.fit not in fits]


def complete(tracker: Tracker, experiment: str, todo: list[Planned], launcher: Launcher, force: bool) -> None:
    job = Job(experiment, uuid.uuid4().hex, force, len(todo) == 1, worker_environment(), [])
    sweep = _Sweep(tracker, launcher, job, home() / "sweeps" / job.sweep)
    # Neighbours share their split and their fit, so that a worker loads each once.
    todo = sorted(
        todo, key=lambda run: (run.columns["dataset"], run.columns["features"], run.inputs, run.fit)
    )
    with run_lock(job.sweep):
        sweep.folder.mkdir(parents=True)
        with nullcontext() if job.alone else _progress(len(todo), sweep.folder):
            sweep.do(todo)
        shutil.rmtree(sweep.folder, ignore_errors=True)


def extract_features(runs: list[Planned], loader: Loader) -> None:
    """Here, once, and not in each worker."""
    for features, device in dict.fromkeys((loader.inputs(r.spec).features, r.spec.device) for r in runs):
        cached_features(features.dataset, features.extractor, device)


def clear_up(tracker: Tracker, experiment: str) -> None:
    """Close the runs and remove the folders that killed sweeps have left."""
    tracker.close_abandoned(experiment)
    for folder in home().glob("sweeps/*"):
        with suppress(Timeout, FileNotFoundError), ExitStack() as held:
            for lock in (run_lock(folder.name), *map(job_lock, folder.glob("*.journal"))):
                held.enter_context(lock.acquire(blocking=False))
            shutil.rmtree(folder, ignore_errors=True)


@dataclass
class _Sweep:
    tracker: Tracker
    launcher: Launcher
    job: Job
    folder: Path
    numbers: Iterator[int] = field(default_factory=itertools.count)

    def do(self, runs: list[Planned]) -> None:
        """A dying worker may take its neighbours with it, so each run that was cut off is tried alone."""
        while runs and (crash := self._launch(runs)):
            started, stored = read_journals(self.folder)
            if not any(run.identity in started for run in runs):
                raise OSError(f"the launcher failed outside any run: {crash}; its files are in {self.folder}")
            for run in (run for run in runs if run.identity in started - stored):
                if crash := self._launch([run]):
                    reason = f"its process died, most often from lack of memory ({crash[:60]}…)"
                    with run_lock(run.fit):
                        write_run(self.tracker, self.job.experiment, new_record(run).fail(reason, crash))
            runs = [run for run in runs if run.identity not in started]

    def _launch(self, runs: list[Planned]) -> str:
        """What went wrong, if the launcher lost a job."""
        count = min(self.launcher.jobs, len(runs))
        paths = [self.folder / f"job-{next(self.numbers)}.json" for _ in range(count)]
        for number, path in enumerate(paths):
            share = runs[number * len(runs) // count : (number + 1) * len(runs) // count]
            write_atomically(path, json.dumps(vars(replace(self.job, runs=[run.to_json() for run in share]))))
        try:
            self.launcher.launch(paths)
        except OSError, InputError:
            raise
        except Exception as error:  # each launcher has its own errors for a lost job
            # It may have given up at the first. Jobs that have not begun are withdrawn, the others awaited.
            for path in paths:
                path.unlink(missing_ok=True)
            for path in paths:
                with job_lock(path):
                    pass
            return redact(f"{type(error).__name__}: {' '.join(str(error).split())}")
        return ""


@contextmanager
def _progress(total: int, folder: Path) -> Iterator[None]:
    ended = threading.Event()

    def watch() -> None:
        with progress("Running", total, "run") as bar:
            while not ended.wait(1):
                bar.update(len(read_journals(folder)[1]) - bar.n)

    thread = threading.Thread(target=watch, daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()
