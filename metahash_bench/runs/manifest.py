"""A sweep's list of planned runs. The latest list that names a cell decides which run fills it."""

import gzip
import itertools
import json
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from metahash_bench.digest import digest
from metahash_bench.errors import Damaged
from metahash_bench.runs.migration import old_orphan, old_planned
from metahash_bench.runs.plan import Planned
from metahash_bench.runs.tracking import SWEEPS, Record, Stored, Tracker, TrackingError, run_lock

PLAN = "plan.json.gz"

_UNREADABLE = (Damaged, gzip.BadGzipFile, EOFError, zlib.error, json.JSONDecodeError)


@contextmanager
def recorded_sweep(tracker: Tracker, experiment: str, runs: list[Planned], command: str) -> Iterator[None]:
    """Store the list as a run of the experiment "NAME sweeps", which lasts as long as the sweep does."""
    content = json.dumps([run.to_json() for run in runs]).encode()
    tags, files = {"command": command, "lock": uuid.uuid4().hex}, {PLAN: gzip.compress(content, 1)}
    record = Record(command[:200], digest(content), {"runs": len(runs)}, tags, files)
    with run_lock(tags["lock"]):
        run_id = tracker.write(experiment + SWEEPS, record, ends=False)
        try:
            yield
        except BaseException:
            with suppress(TrackingError):
                tracker.end(run_id, "KILLED")
            raise
        tracker.end(run_id, "FINISHED")


def sweep_records(tracker: Tracker, experiment: str) -> list[Stored]:
    """The last to start comes first."""
    whole = (run for run in tracker.runs(experiment + SWEEPS) if run.status == "finished")
    return sorted(whole, key=lambda run: -run.started)


def current_runs(tracker: Tracker, experiment: str) -> list[Planned]:
    """What all sweeps of an experiment have asked for, the latest word on each cell winning."""
    runs: list[Planned] = []
    decided: set[str] = set()
    for listed in _lists(tracker, experiment):
        runs += [run for run in listed if decided.isdisjoint(run.places)]
        decided.update(*(run.places for run in listed))
    return runs


def are_current(tracker: Tracker, experiment: str, runs: list[Planned]) -> bool:
    """Whether the experiment's cells hold these runs already, so that another record would add nothing."""

    def gist(listed: list[Planned]) -> set[tuple[object, ...]]:
        return {(run.identity, run.places, run.name, repr(run.code)) for run in listed}

    return gist(runs) <= gist(current_runs(tracker, experiment))


def planned_as(tracker: Tracker, run: Stored) -> Planned:
    """How a stored run was last asked for."""
    for planned in itertools.chain.from_iterable(_lists(tracker, run.experiment)):
        if planned.identity == run.identity:
            return planned
    raise Damaged(f"the settings of the run {run.name!r} are lost; repeat the command that made it")


def _lists(tracker: Tracker, experiment: str) -> Iterator[list[Planned]]:
    """Newest first. A run whose list was deleted or damaged speaks for itself."""
    named: set[str] = set()
    read: set[str] = set()
    for sweep in sweep_records(tracker, experiment):
        with suppress(*_UNREADABLE):
            if sweep.identity not in read:
                listed = json.loads(gzip.decompress(tracker.read(sweep, PLAN)))
                read.add(sweep.identity)
                named.update(run["identity"] for run in listed)
                yield [Planned.from_json(run) if "spec" in run else old_planned(run) for run in listed]
    for identity, run in tracker.latest(experiment).items():
        with suppress(*_UNREADABLE):
            if identity not in named and not run.external:
                own = run.tags.get("plan")
                yield [Planned.from_json(json.loads(own)) if own else old_orphan(tracker, run)]
