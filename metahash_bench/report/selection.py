"""Choosing, ordering and renaming the rows of a results frame."""

import pandas as pd

from metahash_bench.errors import InputError
from metahash_bench.limits import check_choice
from metahash_bench.report.escape import one_line


def selected(results: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """The rows that `names` give, with their `place`. A name is one row's label, or else a method."""
    place = pd.Series(float("nan"), results.index)
    for number, name in enumerate(names):
        place = place.mask(_named(results, name) & place.isna(), number)
    return results.assign(place=place)[place.notna()] if names else results


def renamed(results: pd.DataFrame, changes: list[str]) -> pd.DataFrame:
    """Each change is OLD=NEW. A method's new name also replaces it at the start of its other rows."""
    labels, families = results["label"], results["method"]
    pairs = [change.rpartition("=")[::2] for change in changes]
    for old, new in sorted(pairs, key=lambda pair: pair[0] not in {*results["method"]}):
        if not old or not one_line(new):
            raise InputError(f"--rename takes OLD=NEW, as in metahash=MetaHash, not '{old}={new}'")
        rows = (results["method"] == old) | _named(results, old)
        labels = labels.mask(rows, new + results["label"].str[len(old) :])
        families = families.mask(results["method"] == old, new)
    olds = results["label"].groupby(labels).nunique()
    if (olds > 1).any():
        raise InputError(f"--rename gives several rows the name {olds.idxmax()!r}")
    return results.assign(label=labels, family=families) if changes else results


def _named(results: pd.DataFrame, name: str) -> pd.Series:
    check_choice("row", name, sorted({*results["label"], *results["method"]}))
    rows = results["label"] == name
    return rows if rows.any() else results["method"] == name
