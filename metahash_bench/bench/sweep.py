"""Doing what a plan still lacks, through a launcher, and surviving the death of a worker."""

import shutil
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from metahash_bench.bench.address import redact
from metahash_bench.bench.inputs import Loader
from metahash_bench.bench.plan import Planned
from metahash_bench.bench.results import latest_runs
from metahash_bench.bench.store import Store, run_lock
from metahash_bench.bench.worker import new_record, read_journals, write_job
from metahash_bench.errors import InputError
from metahash_bench.progress import progress
from metahash_bench.storage import home


class Launcher(Protocol):
    @property
    def jobs(self) -> int:
        """How many shares to cut the runs into."""

    def launch(self, jobs: list[Path], folder: Path) -> None:
        """Call `worker.do_job` on each path, somewhere, and return when all have ended."""


def states(store: Store, experiment: str, runs: list[Planned]) -> list[str]:
    """For each run: finished, skipped, failed, outdated (its cell holds another run) or missing."""
    stored = latest_runs(store, experiment)
    filled = {run.tags.get("cell") for run in stored.values()}
    return [
        stored[run.identity].status
        if run.identity in stored
        else "outdated"
        if run.cell in filled
        else "missing"
        for run in runs
    ]


def complete(
    store: Store, experiment: str, runs: list[Planned], loader: Loader, launcher: Launcher, force: bool
) -> None:
    """Do the runs that are missing, failed or outdated, or with `force` all of them."""
    store.close_abandoned()
    done = {key: run for key, run in latest_runs(store, experiment).items() if run.status != "failed"}
    todo = {run.identity: run for run in runs if force or run.identity not in done}
    if not todo:
        return
    for source, device in {(loader.inputs(r.settings).source, r.settings.device) for r in todo.values()}:
        source.rows(device)  # extract here, once, and not in each worker
    replace = [done[identity].run_id for identity in todo if identity in done]

    (home() / "sweeps").mkdir(exist_ok=True)
    folder = Path(tempfile.mkdtemp(dir=home() / "sweeps"))
    sweep = _Sweep(store, experiment, launcher, folder, replace, alone=len(todo) == 1)
    try:
        with nullcontext() if sweep.alone else _progress(len(todo), lambda: len(read_journals(folder)[1])):
            # Neighbours share their split, so that a worker loads it, and fits its PCA, once.
            sweep.do(sorted(todo.values(), key=lambda run: (run.columns["comparison"], run.inputs)))
    except KeyboardInterrupt:
        store.close_abandoned()
        raise
    if not sweep.crashed:
        shutil.rmtree(folder, ignore_errors=True)


@dataclass
class _Sweep:
    store: Store
    experiment: str
    launcher: Launcher
    folder: Path
    replace: list[str]
    alone: bool
    written: int = 0
    crashed: bool = False

    def do(self, runs: list[Planned]) -> None:
        """A dying worker takes its neighbours' runs with it, so each run in flight is tried again alone."""
        while runs and (crash := self._launch(runs)):
            self.crashed = True
            started, stored = read_journals(self.folder)
            suspects = [run for run in runs if run.identity in started - stored]
            if not suspects:
                raise OSError(f"the launcher failed outside any run: {crash}; its files are in {self.folder}")
            for run in suspects:
                if crash := self._launch([run]):
                    self._record_death(run, crash)
            self.store.close_abandoned()
            runs = [run for run in runs if run.identity not in started]

    def _launch(self, runs: list[Planned]) -> str:
        """What went wrong, if the launcher lost a job."""
        count = min(self.launcher.jobs, len(runs))
        paths = [self.folder / f"job-{self.written + number}.json" for number in range(count)]
        self.written += count
        for number, path in enumerate(paths):
            share = runs[number * len(runs) // count : (number + 1) * len(runs) // count]
            write_job(path, self.experiment, share, self.replace, self.alone)
        try:
            self.launcher.launch(paths, self.folder)
        except (OSError, InputError):
            raise
        except Exception as error:  # each launcher has its own errors for a lost job
            return redact(f"{type(error).__name__}: {' '.join(str(error).split())}")
        return ""

    def _record_death(self, run: Planned, crash: str) -> None:
        record = new_record(
            run, "failed", f"its process died, most often from lack of memory ({crash[:60]}…)"
        )
        with tempfile.TemporaryDirectory() as files, run_lock(run.identity):
            (Path(files) / "traceback.txt").write_text(crash)
            self.store.write(self.experiment, record, Path(files))


@contextmanager
def _progress(total: int, count: Callable[[], int]) -> Iterator[None]:
    ended = threading.Event()

    def watch() -> None:
        with progress("Running", total, "run") as bar:
            while not ended.wait(1):
                bar.update(count() - bar.n)

    thread = threading.Thread(target=watch, daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()
