import pandas as pd
import pytest

from metahash_bench.errors import InputError
from metahash_bench.report.overview import answer, ranks
from metahash_bench.report.selection import renamed, selected
from metahash_bench.report.summary import ranked_names, summarise
from metahash_bench.report.tables import latex_tables, markdown_tables


def test_the_answer_names_the_leader_its_margins_and_its_tail(make):
    rows = make.seeds("a", [0.8, 0.81, 0.82]) + make.seeds("b", [0.7, 0.72, 0.71])
    rows += make.seeds("float", [0.9] * 3, reference=True)
    facts = answer(*summarise(pd.DataFrame(rows)))
    assert [(fact.label, fact.value, fact.detail, fact.verdict) for fact in facts] == [
        ("Highest mean · ratio 100, 32 bits", "a", "", ""),
        ("mAP (%)", "81.00", "± 2.48", ""),
        ("Against b", "+10.00", "± 2.48", "real"),
        ("Against float (reference)", "-9.00", "± 2.48", ""),
        ("Head / tail classes", "60.00 / 40.00", "gap 20.00", ""),
    ]


def test_ranks_count_only_rows_that_ran_on_every_data_set(make):
    scores = {"x": {"a": 0.9, "b": 0.8, "c": 0.7, "lone": 1.0}, "y": {"a": 0.5, "b": 0.6, "c": 0.5}}
    rows = [
        make.row(name, dataset=data, map=score) for data, own in scores.items() for name, score in own.items()
    ]
    comparisons = summarise(pd.DataFrame(rows))
    shown = [(name, [entry.text for entry in row]) for name, row in ranks(comparisons).rows.items()]
    assert shown == [("b", ["1.5", "2", "1"]), ("a", ["1.8", "1", "2.5"]), ("c", ["2.8", "3", "2.5"])]
    assert "| b | 1.5 | 2 | 1 |" in markdown_tables(comparisons, "")
    assert "b & 1.5 & 2 & 1" in latex_tables(comparisons)
    assert ranks(comparisons[:1]) is None


@pytest.fixture
def frame(make):
    frame = make.grid(["csq + meta", "csq", "abq λ=1", "abq λ=0", "itq"])
    return frame.assign(method=frame.label.str.split().str[0])


def names(frame):
    return ranked_names(summarise(frame)[0].columns)


def test_rows_are_selected_in_the_order_given(frame):
    assert names(selected(frame, ["itq", "abq", "csq"])) == ["itq", "abq λ=1", "abq λ=0", "csq"]
    with pytest.raises(InputError, match="csq"):
        selected(frame, ["cqs"])


def test_a_rows_new_name_goes_before_its_methods(frame):
    changed = renamed(frame, ["abq λ=0=SBQ", "abq=ABQ", "csq=CSQ"])
    assert names(changed) == ["CSQ + meta", "CSQ", "ABQ λ=1", "SBQ", "itq"]


@pytest.mark.parametrize(
    ("change", "words"), [("itq", "OLD=NEW"), ("itq= ", "OLD=NEW"), ("itq=csq", "several rows")]
)
def test_a_bad_new_name_is_refused(frame, change, words):
    with pytest.raises(InputError, match=words):
        renamed(frame, [change])
