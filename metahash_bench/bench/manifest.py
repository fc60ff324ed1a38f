"""A sweep's list of planned runs. The latest list that names a cell decides which run fills it."""

import gzip
import json
import tempfile
from pathlib import Path

from metahash_bench.bench.plan import Planned
from metahash_bench.bench.store import Record, Store, run_lock
from metahash_bench.digest import digest

PLAN = "plan.json.gz"
SUFFIX = " sweeps"


def record_sweep(store: Store, experiment: str, runs: list[Planned], command: str) -> str:
    """Store the list as a run of the experiment "NAME sweeps", to which the report is attached later."""
    content = json.dumps([run.to_json() for run in runs]).encode()
    record = Record(command[:200], digest(content), params={"runs": len(runs)}, tags={"command": command})
    with tempfile.TemporaryDirectory() as folder, run_lock(record.identity):
        (Path(folder) / PLAN).write_bytes(gzip.compress(content, 1))
        return store.write(experiment + SUFFIX, record, Path(folder))


def planned_runs(store: Store, experiment: str) -> list[Planned]:
    """What all sweeps of an experiment have asked for, the latest word on each cell winning."""
    sweeps = {run.identity: run for run in store.runs(experiment + SUFFIX) if run.status == "finished"}
    runs: list[Planned] = []
    for sweep in sweeps.values():
        decided = {run.cell for run in runs}
        with store.artifact(sweep.run_id, PLAN) as path:
            listed = json.loads(gzip.decompress(path.read_bytes()))
        runs += [Planned.from_json(run) for run in listed if run["cell"] not in decided]
    return runs
