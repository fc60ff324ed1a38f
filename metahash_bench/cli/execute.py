"""What `run`, `sweep` and `tune` share: plan, do what is lacking, and say how it went."""

import shlex
import signal
import sys
from argparse import Namespace
from collections import Counter

import yaml

from metahash_bench.cli.composing import config_of
from metahash_bench.cli.study import Study
from metahash_bench.runs import dispatch
from metahash_bench.runs.hashers import make_hasher
from metahash_bench.runs.inputs import Loader
from metahash_bench.runs.manifest import current_runs, record_sweep
from metahash_bench.runs.plan import Planned, plan
from metahash_bench.runs.tracking import SETTLED, Tracker, run_lock
from metahash_bench.spec import RunSpec
from metahash_bench.storage import home


class Execution:
    """A checked plan for one experiment. Only the methods that have something to fit are imported."""

    def __init__(
        self, study: Study, args: Namespace, experiment: str, specs: list[RunSpec], loader: Loader
    ) -> None:
        self.args, self.experiment, self.loader, self.tracker = args, experiment, loader, Tracker()
        self.runs = plan(specs, loader)
        self.todo, self.unfitted = dispatch.lacking(self.tracker, experiment, self.runs, args.force)
        for run in self.unfitted:
            make_hasher(run.spec)
        if (typed := study.launch_overrides(args.overrides)) or self.todo:
            from metahash_bench.cli.launch import make_launcher

            threads = max(spec.threads for spec in specs)
            self.launcher = make_launcher(typed, study.presets, len(self.runs), threads)

    def list_states(self) -> int:
        """For each run: finished, skipped, failed, outdated (its cell holds another run) or missing."""
        stored, counts = self.tracker.latest(self.experiment), Counter[str]()
        filled = {
            p
            for run in current_runs(self.tracker, self.experiment)
            if run.identity in stored
            for p in run.places
        }
        for run in self.runs:
            state = "missing" if filled.isdisjoint(run.places) else "outdated"
            if found := stored.get(run.identity):
                state = found.status if found.status == "failed" or self.tracker.is_done(found) else "damaged"
            counts[state] += 1
            print(f"{state:9} {run.name}")
        print(", ".join(f"{count} {state}" for state, count in counts.items()))
        return 0

    def complete(self, *, record: bool) -> None:
        leaks: Counter[str] = Counter()
        for run in self.runs:
            leaks |= {run.columns["dataset"]: run.columns["queries_in_training"]}
        for dataset, count in leaks.items():
            _say(f"warning: {count} queries of {dataset} also appear in the training set")
        tracker, experiment = self.tracker, self.experiment
        handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            if self.todo:
                tracker.experiment_id(experiment)  # a store that cannot take the runs says so before any work
            if record and (self.todo or not self._is_current()):
                record_sweep(tracker, experiment, self.runs, shlex.join(self.args.command_line))
            if self.todo:
                dispatch.extract_features(self.unfitted, self.loader)
                dispatch.complete(tracker, experiment, self.todo, self.launcher, self.args.force)
            dispatch.clear_up(tracker, experiment)
        finally:
            signal.signal(signal.SIGTERM, handler)

    def exit_status(self) -> int:
        """List every collapsed and failed run."""
        stored, failed = self.tracker.latest(self.experiment), 0
        for run in self.runs:
            found = stored.get(run.identity)
            if found and found.metrics.get("collapsed"):
                _say(
                    f"warning: {run.name}: collapsed to {found.metrics['distinct_codes']:.0f} distinct codes"
                )
            if not found or found.status not in SETTLED:
                failed += 1
                _say(
                    f"failed: {run.name}: {' '.join(found.reason.split())}"
                    if found
                    else f"missing: {run.name}"
                )
        if failed:
            _say(f"{failed} of {len(self.runs)} runs failed; each has its traceback.txt in MLflow")
        return int(failed > 0)

    def _is_current(self) -> bool:
        """Whether the experiment's cells hold these runs already, so that a record of the sweep would add nothing."""
        current = {
            (run.identity, run.places, run.name) for run in current_runs(self.tracker, self.experiment)
        }
        return all((run.identity, run.places, run.name) in current for run in self.runs)


def print_configs(specs: list[RunSpec]) -> int:
    def as_yaml(value: object) -> object:
        return (
            {k: as_yaml(v) for k, v in value.items()}
            if isinstance(value, dict)
            else [*value]
            if isinstance(value, tuple)
            else value
        )

    print(
        yaml.safe_dump_all((as_yaml(config_of(spec)) for spec in specs), sort_keys=False, allow_unicode=True),
        end="",
    )
    return 0


def run_study(study: Study, args: Namespace, experiment: str, specs: list[RunSpec], loader: Loader) -> int:
    """The terminal shows this command's runs. The report holds the whole experiment, unless --out moves it."""
    if args.cfg:
        return print_configs(specs)
    execution = Execution(study, args, experiment, specs, loader)
    if args.dry_run:
        return execution.list_states()
    execution.complete(record=True)

    from metahash_bench.report.tables import console_table
    from metahash_bench.runs.reporting import attach_report, report_runs
    from metahash_bench.runs.results import current_results, planned_results

    tracker, own, folder = execution.tracker, execution.runs, args.out or home() / "reports" / experiment
    with run_lock(f"report-{experiment}"):
        results = planned_results(tracker.latest(experiment), experiment, own)
        print(console_table(results), flush=True)
        runs: list[Planned] = own if args.out else current_runs(tracker, experiment)
        results = results if args.out else current_results(tracker, experiment, runs, loader)
        report_runs(tracker, experiment, results, runs, loader, folder)
        attach_report(tracker, experiment, folder)
    print(f"\nresults: {folder / 'results.csv'}\nreport:  {folder / 'report.html'}")
    return execution.exit_status()


def _say(message: str) -> None:
    print(message, file=sys.stderr)
