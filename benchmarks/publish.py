"""`make publish`: write a study's results.csv, leaderboard and figures into experiments/NAME.

A run that is not in the store keeps its published row if its identity is still today's, so an edit to one
method needs only that method's runs again.
"""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

import pandas as pd

from metahash_bench.bench.artifacts import DETAILS, read_json
from metahash_bench.bench.inputs import Loader
from metahash_bench.bench.plan import plan
from metahash_bench.bench.results import METRICS, SETTLED, latest_runs, sweep_results
from metahash_bench.bench.store import Store, Stored
from metahash_bench.bench.tuning import with_choices
from metahash_bench.cli.paths import CONF
from metahash_bench.cli.study import load_study
from metahash_bench.report.build import write_report, write_results

EXPERIMENTS = Path(__file__).parents[1] / "experiments"


def published_runs(path: Path) -> dict[str, Stored]:
    rows = pd.read_csv(path, converters={"reason": str}).to_dict("records")
    return {
        row["identity"]: Stored(
            row["run_id"],
            "",
            row["identity"],
            row["status"],
            row["reason"],
            {},
            {k: row[k] for k in METRICS},
            {},
        )
        for row in rows
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study")
    study, loader, store = load_study(parser.parse_args().study), Loader(), Store()
    folder, choices = EXPERIMENTS / study.name, study.choices_in_use()
    settings = with_choices(study.settings([]), study.choices(), loader)
    runs, here = plan(settings, loader), latest_runs(store, study.name)
    earlier = published_runs(folder / "results.csv") if (folder / "results.csv").exists() else {}
    results = sweep_results(earlier | here, study.name, runs)
    if len(lacking := results[~results["status"].isin(SETTLED)]):
        print(f"{len(lacking)} runs are missing, failed or outdated: {', '.join(lacking['label'].unique())}")
        return 1

    # Curves and training times are drawn only if they come from one store, and so cover every method.
    whole = all(run.identity in here for run in runs)
    with tempfile.TemporaryDirectory() as scratch:
        write_report(
            results,
            Path(scratch),
            title=study.name,
            details=lambda run_id: read_json(store, run_id, DETAILS) if whole else {},
            images=lambda _: None,
        )
        (folder / "figures").mkdir(parents=True, exist_ok=True)
        shutil.copy(Path(scratch, "leaderboard.md"), folder)
        for figure in Path(scratch, "figures").glob("*.png"):
            if whole or not figure.stem.endswith("-time"):
                shutil.copy(figure, folder / "figures")
    write_results(results, folder / "results.csv")
    if choices and not choices.is_relative_to(CONF):
        shutil.copy(choices, CONF / "tuned")
    print(f"published {len(results)} runs in {folder}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
