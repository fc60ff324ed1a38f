"""`make smoke`: run every method, and fail if one's mAP has left its recorded band."""

import argparse
import os
import sys
import tempfile
from pathlib import Path

import pandas as pd

from metahash_bench.cli.main import main as cli

BANDS = Path(__file__).with_name("smoke.csv")
# Another processor rounds differently, which moves a deep method about as much as another seed does.
HALF_WIDTH = 0.03


def outside_bands(scores: pd.Series, bands: pd.DataFrame) -> list[str]:
    problems = []
    for method, score in scores.items():
        if method not in bands.index:
            problems.append(f"{method} has no recorded band; run `make smoke ARGS=--record`")
        elif not (low := bands.low[method]) <= score <= (high := bands.high[method]):
            problems.append(f"{method} scored {score:.3f}, outside its band of {low:.3f} to {high:.3f}")
    return problems


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--record", action="store_true", help="centre the bands on this run's scores")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        os.environ["METAHASH_HOME"] = home
        os.environ.pop("MLFLOW_TRACKING_URI", None)
        if status := cli(["sweep", "smoke"]):
            return status
        scores = pd.read_csv(Path(home, "reports", "smoke", "results.csv"), index_col="method")["map"]
    if args.record:
        pd.DataFrame({"low": scores - HALF_WIDTH, "high": scores + HALF_WIDTH}).round(3).to_csv(BANDS)
    problems = outside_bands(scores, pd.read_csv(BANDS, index_col="method"))
    print("\n".join(problems) or f"all {len(scores)} methods are within their bands")
    return int(bool(problems))


if __name__ == "__main__":
    sys.exit(main())
