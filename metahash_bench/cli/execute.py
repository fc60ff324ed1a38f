"""What `run`, `sweep` and `tune` share: plan, do what is lacking, and say how it went."""

import json
import shlex
import signal
from argparse import Namespace
from collections import Counter
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial

import yaml

from metahash_bench.cli.composing import config_of
from metahash_bench.cli.study import Study
from metahash_bench.data.summary import summary
from metahash_bench.progress import say
from metahash_bench.runs import dispatch, manifest
from metahash_bench.runs.hashers import make_hasher
from metahash_bench.runs.inputs import Loader
from metahash_bench.runs.plan import plan
from metahash_bench.runs.tracking import SETTLED, Tracker
from metahash_bench.spec import RunSpec


class Execution:
    """A checked plan for one experiment. Only the methods that have something to fit are imported."""

    def __init__(
        self, study: Study, args: Namespace, name: str, specs: list[RunSpec], loader: Loader
    ) -> None:
        self.args, self.experiment, self.loader, self.tracker = args, name, loader, Tracker()
        self.runs = plan(specs, loader)
        self.todo, self.unfitted = dispatch.lacking(self.tracker, name, self.runs, args.force)
        for run in self.unfitted:
            make_hasher(run.spec)
        if (typed := study.launch_overrides(args.overrides)) or self.todo:
            from metahash_bench.cli.launch import make_launcher

            threads = max(spec.threads for spec in specs)
            self.launcher = make_launcher(typed, study.presets, len(self.runs), threads)

    def list_states(self) -> int:
        """A run is outdated if its cell holds another one."""
        self._describe_data(say)
        stored, counts = self.tracker.latest(self.experiment), Counter[str]()
        current = manifest.current_runs(self.tracker, self.experiment)
        filled = {place for run in current if run.identity in stored for place in run.places}
        for run in self.runs:
            state = "missing" if filled.isdisjoint(run.places) else "outdated"
            if found := stored.get(run.identity):
                state = found.status if found.status == "failed" or self.tracker.is_done(found) else "damaged"
            counts[state] += 1
            print(f"{state:9} {run.name}")
        print(", ".join(f"{count} {state}" for state, count in counts.items()))
        return 0

    def complete(self, *, record: bool) -> None:
        self._describe_data(partial(print, flush=True))
        tracker, experiment = self.tracker, self.experiment
        handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            if self.todo:
                tracker.experiment_id(experiment)  # a store that cannot take the runs says so before any work
            is_new = record and (self.todo or not manifest.are_current(tracker, experiment, self.runs))
            command = shlex.join(self.args.command_line)
            with (
                manifest.recorded_sweep(tracker, experiment, self.runs, command) if is_new else nullcontext()
            ):
                if self.todo:
                    dispatch.extract_features(self.todo, self.loader)
                    dispatch.complete(tracker, experiment, self.todo, self.launcher, self.args.force)
            dispatch.clear_up(tracker, experiment)
        finally:
            signal.signal(signal.SIGTERM, handler)

    def _describe_data(self, show: Callable[[str], None]) -> None:
        """Once for each data set and way to choose its queries."""
        specs = {
            (self.loader.dataset(run.spec), run.spec.protocol.queries): run.spec
            for run in reversed(self.runs)
        }
        for (dataset, _), spec in reversed(specs.items()):
            show(summary(dataset, spec.protocol, spec.seed))
        for dataset in dict.fromkeys(dataset for dataset, _ in specs):
            for reason in dataset.unreadable:
                say(f"left out: {reason}")
        leaks: Counter[str] = Counter()
        for run in self.runs:
            leaks |= {run.columns["dataset"]: run.columns["queries_in_training"]}
        for name, count in leaks.items():
            say(f"warning: {count} queries of {name} also appear in the training set")

    def exit_status(self) -> int:
        """List every collapsed and failed run."""
        stored, failed = self.tracker.latest(self.experiment), 0
        for run in self.runs:
            found = stored.get(run.identity)
            if found and found.metrics.get("collapsed"):
                say(f"warning: {run.name}: collapsed to {found.metrics['distinct_codes']:.0f} distinct codes")
            if not found or found.status not in SETTLED:
                failed += 1
                say(f"failed: {run.name}: {found.reason if found else 'it was not stored'}")
        if failed:
            say(f"{failed} of {len(self.runs)} runs failed; each has its traceback.txt in MLflow")
        return int(failed > 0)


def print_configs(specs: list[RunSpec]) -> int:
    configs = json.loads(json.dumps([config_of(spec) for spec in specs], default=str))
    print(yaml.safe_dump_all(configs, sort_keys=False, allow_unicode=True), end="")
    return 0
