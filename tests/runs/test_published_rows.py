"""`report --with-published`"""

import numpy as np
import pandas as pd
import pytest

from metahash_bench.report.tables import console_table
from metahash_bench.runs import published


@pytest.fixture
def sweep(cli, blobs, home, tmp_path, monkeypatch):
    """Runs a method in a study whose rows for lsh and itq were published and are not in the store."""
    grid = [*blobs.overrides, "method.unit_length=true", "bits=8", "launcher=serial"]
    cli("run", "-m", *grid, "method=lsh,itq", "seed=0,1,2", "--experiment", "earlier")
    table = pd.read_csv(home / "reports" / "earlier" / "results.csv").assign(release="0.1.9")
    table.loc[0, "variant"] = ""  # as a method with all its defaults has
    (folder := tmp_path / "published" / "study").mkdir(parents=True)
    table.to_csv(folder / "results.csv", index=False)
    monkeypatch.setattr(published, "STUDIES", folder.parent)
    return lambda *words: cli("run", "-m", *grid, *words, "--experiment", "study")


def report(cli, home, *words):
    done = cli("report", "study", "--with-published", *words)
    assert done.status == 0, done.err
    return " ".join(done.out.split()), done.err, pd.read_csv(home / "reports" / "study" / "results.csv")


def test_a_new_method_stands_beside_the_published_rows(sweep, cli, home):
    assert "All rows were published with release 0.1.9." in report(cli, home)[0]
    sweep("method=sh", "seed=0,1,2")
    text, _, table = report(cli, home)
    assert "Run here: sh. The other rows were published with release 0.1.9." in text
    assert "unpaired" not in text
    assert table.groupby("label").size().to_dict() == {"itq": 3, "lsh": 3, "sh": 3}
    assert table.comparison.nunique() == 1

    sweep("method=itq", "seed=0")
    table = report(cli, home, "--methods", "lsh", "itq", "--rename", "itq=ITQ", "--no-titles")[2]
    assert table.groupby("label").published.agg(["size", "count"]).values.tolist() == [[1, 0], [3, 3]]
    assert list(table.label.unique()) == ["ITQ", "lsh"]


def test_a_copy_in_another_order_is_unpaired_and_other_data_stays_apart(sweep, cli, home, blobs):
    arrays = dict(np.load(blobs.path))
    np.savez(blobs.path, **{name: array[::-1] for name, array in arrays.items()})
    sweep("method=sh", "seed=0,1,2")
    text, _, table = report(cli, home)
    assert "tested unpaired" in text
    assert len(table) == 9

    np.savez(blobs.path, **{name: array[8:] for name, array in arrays.items()})
    sweep("method=sh", "seed=0,1,2")
    _, warning, table = report(cli, home)
    assert "no published rows" in warning
    assert set(table.label) == {"sh unit_length=True"}


def test_an_unpublished_study_is_refused(cli):
    done = cli("report", "mine", "--with-published")
    assert done.status == 2
    assert "imbalance" in done.err


@pytest.mark.parametrize("path", sorted(published.STUDIES.glob("*/results.csv")), ids=lambda p: p.parent.name)
def test_every_published_study_takes_a_new_row(path):
    theirs = published.published_results(path.parent.name)
    mine = theirs[:1].drop(columns="published").assign(label="mine", tuned=None)
    assert "Run here: mine" in " ".join(console_table(published.beside(mine, theirs)).split())
