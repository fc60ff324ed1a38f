"""What `run`, `sweep` and `tune` share: plan, do what is lacking, and say how it went."""

import shlex
import signal
import sys
from argparse import Namespace
from collections import Counter

import pandas as pd

from metahash_bench.bench.inputs import Loader
from metahash_bench.bench.manifest import record_sweep
from metahash_bench.bench.plan import Planned, plan
from metahash_bench.bench.results import SETTLED, latest_runs, sweep_results
from metahash_bench.bench.settings import Settings
from metahash_bench.bench.store import Store, check_experiment
from metahash_bench.bench.sweep import complete, states
from metahash_bench.cli.launch import make_launcher
from metahash_bench.cli.study import Study


class Execution:
    """A checked plan for one experiment, with the store open."""

    def __init__(
        self, study: Study, args: Namespace, experiment: str, runs: list[Planned], loader: Loader
    ) -> None:
        self.args, self.experiment, self.runs, self.loader = args, experiment, runs, loader
        threads = max(run.settings.threads for run in runs)
        self.launcher = make_launcher(study.launch_overrides(args.overrides), len(runs), threads)
        self.store = Store()

    def list_states(self) -> int:
        found = states(self.store, self.experiment, self.runs)
        for state, run in zip(found, self.runs, strict=True):
            print(f"{state:9} {run.name}")
        print(", ".join(f"{count} {state}" for state, count in Counter(found).items()))
        return 0

    def complete(self) -> pd.DataFrame:
        leaks: Counter[str] = Counter()
        for run in self.runs:
            leaks |= {run.columns["dataset"]: run.columns["queries_in_training"]}
        for dataset, count in leaks.items():
            _say(f"warning: {count} queries of {dataset} also appear in the training set")
        handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            complete(self.store, self.experiment, self.runs, self.loader, self.launcher, self.args.force)
        finally:
            signal.signal(signal.SIGTERM, handler)
        return sweep_results(latest_runs(self.store, self.experiment), self.experiment, self.runs)

    def exit_status(self, results: pd.DataFrame) -> int:
        """List every collapsed and failed run."""
        failed = 0
        for run, row in zip(self.runs, results.itertuples(), strict=True):
            if row.collapsed == 1:
                _say(f"warning: {run.name}: collapsed to {row.distinct_codes:.0f} distinct codes")
            if row.status not in SETTLED:
                failed += 1
                _say(f"{row.status}: {run.name}: {' '.join(row.reason.split())}")
        if failed:
            _say(f"{failed} of {len(self.runs)} runs failed; each has its traceback.txt in MLflow")
        return int(failed > 0)


def run_study(study: Study, args: Namespace, settings: list[Settings], loader: Loader) -> int:
    check_experiment(experiment := args.experiment or study.name)
    execution = Execution(study, args, experiment, plan(settings, loader), loader)
    if args.dry_run:
        return execution.list_states()
    command = shlex.join(args.command_line)
    sweep_id = record_sweep(execution.store, experiment, execution.runs, command)
    results = execution.complete()

    from metahash_bench.bench.publish import publish

    publish(execution.store, experiment, results, execution.runs, loader, args.out, sweep_id)
    return execution.exit_status(results)


def _say(message: str) -> None:
    print(message, file=sys.stderr)
