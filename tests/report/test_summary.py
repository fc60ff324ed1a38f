import io
import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from metahash_bench.errors import InputError
from metahash_bench.report import wording
from metahash_bench.report.statistics import estimate, paired_test
from metahash_bench.report.summary import summarise


def only(rows):
    (comparison,) = summarise(pd.DataFrame(rows))
    return comparison


def shown(comparison):
    table = wording.table(comparison, comparison.boards[0], more=False)
    return {name: [entry.text for entry in row] for name, row in table.rows.items()}


@pytest.mark.parametrize("count", [2, 3, 10])
def test_intervals_and_tests_agree_with_scipy(count):
    a, b = np.random.default_rng(count).random((2, count))
    assert estimate(a).margin == pytest.approx(stats.t.ppf(0.975, count - 1) * stats.sem(a))
    ours, theirs = paired_test(dict(enumerate(a)), dict(enumerate(b))), stats.ttest_rel(a, b)
    assert ours.p == pytest.approx(theirs.pvalue)
    assert ours.gap.mean + ours.gap.margin == pytest.approx(theirs.confidence_interval().high)


def test_one_seed_has_no_interval():
    assert estimate([0.5]).mean == 0.5
    assert math.isnan(estimate([0.5]).margin)


@pytest.mark.parametrize(
    ("a", "b", "verdict"),
    [
        ([0.51, 0.712, 0.909], [0.5, 0.7, 0.9], "real"),  # only pairing shows this one
        ([0.75, 0.5], [0.5, 0.25], "real"),
        ([0.6, 0.5, 0.7], [0.5, 0.6, 0.65], "within noise"),
        ([0.5, 0.6], [0.5, 0.6], "within noise"),
        ([0.9], [0.1], "untested: one seed"),
        ([0.9, 0.9, 0.9], [0.1, 0.1, 0.1], "untested: seeds change nothing"),
    ],
)
def test_only_a_tested_lead_wins(make, a, b, verdict):
    column = only(make.seeds("a", a) + make.seeds("b", b)).focus
    assert wording.verdict(column.lead) == verdict
    assert column.winner == ("a" if verdict == "real" else None)


def test_runs_on_different_splits_get_welchs_test(make):
    a, b = [0.51, 0.712, 0.909], [0.5, 0.7, 0.9, 0.6]
    comparison = only(make.seeds("a", a, split="x") + make.seeds("b", b, split="y"))
    ours, theirs = comparison.focus.lead.difference, stats.ttest_ind(a, b, equal_var=False)
    assert (ours.p, ours.gap.mean + ours.gap.margin) == pytest.approx(
        (theirs.pvalue, theirs.confidence_interval().high)
    )
    assert "unpaired" in " ".join(wording.table(comparison, comparison.boards[0]).notes)
    column = only(make.seeds("a", a[:1], split="x") + make.seeds("b", b, split="y")).focus
    assert wording.verdict(column.lead) == "untested: no shared split"


def test_a_win_must_hold_against_every_rival(make):
    rows = make.seeds("a", [0.8, 0.81, 0.82]) + make.seeds("b", [0.7, 0.712, 0.719])
    column = only(rows + make.seeds("c", [0.9, 0.3, 0.8])).focus
    assert (column.winner, column.lead.runner_up) == (None, "b")
    assert wording.verdict(column.lead) == "within noise against c"


def test_a_mean_lifted_by_missing_seeds_does_not_win(make):
    column = only(make.seeds("a", [0.8, 0.81]) + make.seeds("b", [0.85, 0.861, 0.1])).focus
    assert (column.lead.leader, column.winner) == ("a", None)
    assert column.lead.difference.gap.mean == pytest.approx(-0.0505)


def test_only_seeds_are_averaged(make):
    changes = [{}, {"bits": 64}, {"imbalance": 10}, {"imbalance": np.nan}, {"noise": 0.2}]
    changes += [{"database_codes": "learned"}, {"comparison": "c0ffee0999"}]
    rows = [make.row("a", map=i / 10, seed=i, **change) for i, change in enumerate(changes)]
    first, second = summarise(pd.DataFrame(rows))
    assert sorted(cell.map.mean for cell in first.cells + second.cells) == [i / 10 for i in range(7)]
    assert (first.title, first.stem) == (
        "cifar10 · pixels · comparison c0ffee01",
        "cifar10-c0ffee01",
    )
    assert second.stem == "cifar10-c0ffee09"


def test_file_names_tell_comparisons_apart(make):
    rows = [make.row("a", dataset=name) for name in ("../Cats", "cats", "猫")]
    rows += [make.row("a", features=f"vit_small_patch14_dinov2.lvd142m@{size}") for size in (112, 224)]
    assert [c.stem for c in summarise(pd.DataFrame(rows))] == [
        "cats",
        "cats_2",
        "cifar10-vit-small-patch14-dinov2-lvd142m-112",
        "cifar10-vit-small-patch14-dinov2-lvd142m-224",
        "data",
    ]


def test_cells_without_all_their_seeds_say_so(make):
    rows = [*make.seeds("full", [0.5, 0.6]), make.row("once", map=0.3)]
    rows += [make.row("part", map=0.4), make.row("part", seed=1, status="failed", reason="NaN loss")]
    rows += [make.row(status, status=status) for status in ("missing", "outdated", "skipped")]
    comparison = only(rows)
    assert shown(comparison) == {
        "full": ["55.00 ± 63.53"],
        "part": ["40.00 (1/2)"],
        "once": ["30.00 (1/2)"],
        "missing": ["missing"],
        "outdated": ["outdated"],
        "skipped": ["skipped"],
    }
    assert wording.problems(comparison)[0] == "1 failed: NaN loss [part at ratio 100, 32 bits]"


def test_the_score_of_an_outdated_run_is_not_used(make):
    assert shown(only([{**make.row("a"), "status": "outdated"}])) == {"a": ["outdated"]}


def test_a_seed_recorded_twice_counts_once(make):
    rows = [make.row("a", map=0.2), make.row("a", map=0.4), make.row("a", status="failed")]
    assert shown(only(rows)) == {"a": ["40.00"]}


def test_a_run_that_never_started_joins_its_learned_row(make):
    rows = [
        make.row("a", database_codes="learned"),
        make.row("a", seed=1, status="missing", database_codes=""),
    ]
    assert shown(only(rows)) == {"a †": ["50.00 (1/2)"]}


def test_focus_is_the_hardest_setting_near_32_bits_that_enough_methods_finished(make):
    frame = make.grid("abc", ratios=(10, 200), bits=(16, 40, 64))
    assert only(frame).focus.setting == (200, 40, 0)
    frame.loc[(frame.imbalance == 200) & (frame.label != "a"), "status"] = "missing"
    assert only(frame).focus.setting == (10, 40, 0)


def test_results_read_back_from_csv_give_the_same_table(make):
    frame = make.grid("ab", ratios=(10, 100), seeds=2, comparison="123456")
    assert shown(only(pd.read_csv(io.StringIO(frame.to_csv(index=False))))) == shown(only(frame))


def test_absent_columns_are_named(make):
    with pytest.raises(InputError, match="lack the columns split"):
        summarise(make.grid("a").drop(columns="split"))
