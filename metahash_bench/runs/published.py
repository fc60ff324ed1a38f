"""The results that come with the package, and setting a user's own runs beside them."""

import numpy as np
import pandas as pd

from metahash_bench.digest import PACKAGE
from metahash_bench.limits import check_choice
from metahash_bench.progress import say
from metahash_bench.runs.results import UNTUNED, read_results
from metahash_bench.spec import AXES

# In the package in a wheel, and beside it in a checkout.
STUDIES = PACKAGE / "experiments" if (PACKAGE / "experiments").is_dir() else PACKAGE.parent / "experiments"
NAMES = ["dataset", "features", "protocol"]


def published_results(study: str) -> pd.DataFrame:
    check_choice("published study", study, sorted(path.parent.name for path in STUDIES.glob("*/results.csv")))
    results = read_results(STUDIES / study / "results.csv")
    return results.assign(published=results["release"])


def beside(own: pd.DataFrame, published: pd.DataFrame) -> pd.DataFrame:
    """Tables are matched by the names of data, features and protocol, and by their numbers of rows.

    Digests would not do: those of an archive and of its class folders differ. A row that the user has run
    takes the place of the published one. Tables that the user has no runs in are left out.
    """
    tables, joined = dict(list(published.groupby(NAMES))), []
    for (*names, _), mine in own.groupby([*NAMES, "comparison"]):
        theirs = tables.get(tuple(names))
        if theirs is None or not _are_like(mine, theirs):
            say(f"warning: no published rows have the data and protocol of {' · '.join(names)}")
            joined.append(mine)
            continue
        mine = mine.assign(label=_labelled_like(mine, theirs))
        both = pd.concat([mine, theirs.assign(comparison=mine["comparison"].iloc[0])], ignore_index=True)
        # A finished run of the user's beats a published one, which beats an unfinished one.
        is_own = both["published"].isna()
        worth = np.where(is_own, 2 * (both["status"] == "finished"), 1)
        best = both.assign(worth=worth).groupby(["label", *AXES])["worth"].transform("max")
        joined.append(both[is_own == (best != 1)])
    return pd.concat(joined, ignore_index=True) if joined else published


def _are_like(mine: pd.DataFrame, theirs: pd.DataFrame) -> bool:
    pairs = mine.merge(theirs, on=["imbalance", "noise", "seed"])
    return bool((pairs["training_rows_x"] == pairs["training_rows_y"]).all())


def _labelled_like(mine: pd.DataFrame, theirs: pd.DataFrame) -> list[str]:
    """Less the settings that the study shares, and marked if it was tuned and they were not."""
    shown = {word for label in theirs["label"] for word in label.split(" ")}
    shared = {setting for variant in theirs["variant"].dropna() for setting in variant.split(";")} - shown
    is_tuned = "tuned=True" in shared
    return [
        " ".join(word for word in label.removesuffix(UNTUNED).split(" ") if word not in shared)
        + UNTUNED * (is_tuned and tuned is False)
        for label, tuned in zip(mine["label"], mine["tuned"].tolist(), strict=True)
    ]
