"""Tables as people and spreadsheets save them."""

import pandas as pd
import pytest
from PIL import Image

from metahash_bench.data.sources import load_dataset
from metahash_bench.errors import InputError

CLEAN = "label,f0,f1\ncat,0.5,1\ndog,-2,3e-1\ncat,4,5\n"


@pytest.fixture
def load(tmp_path):
    def write_and_load(text, encoding="utf-8", **options):
        (tmp_path / "train.csv").write_bytes(text.encode(encoding))
        return load_dataset("csv", path=tmp_path / "train.csv", **options)

    return write_and_load


def labelled(load, *cells, name="label", **options):
    table = pd.DataFrame({name: cells, "f0": range(len(cells)), "f1": 0.5})
    dataset = load(table.to_csv(index=False), **options)
    return [dataset.label(row) for row in range(len(cells))]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";").replace(".", ","),
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t").rstrip(),
        "\n" + CLEAN.replace("\n", "\n\n") + ",,\n,,\n",
        CLEAN.replace(",", ", ").replace("-2", "−2").replace("label", "Label"),
        CLEAN.replace("\n", ",,\n").replace("cat", '"cat "'),
        "f1,f0,label\n1,0.5,cat\n3e-1,-2,dog\n5,4,cat\n",
        'label,embedding\ncat,"[0.5  1. ]"\ndog,"[-2.\n 0.3]"\ncat,"[4, 5]"\n',
    ],
)
def test_saved_in_other_ways(load, text):
    assert load(text).digest == load(CLEAN).digest


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Export of 3 May\n" + CLEAN, "line 2 has 3 cells and line 1 has 1.*no title"),
        ("Export of 3 May,,\n" + CLEAN, "first row must name the columns"),
        (CLEAN.partition("\n")[2], "starts with data"),
        (CLEAN + "Total,2.5,6.3\n", "line 5.*row of totals"),
        (CLEAN + CLEAN, "line 5, column f0: 'f0' is not a number"),
        (CLEAN + "dog,1\n", "line 5 has 2 cells"),
        (CLEAN + "dog,,1\n", "line 5, column f0: '' is not a number"),
        (CLEAN + 'dog,"1,234",1\n', "'1,234' is not a number"),
        (CLEAN + "Cat,1,1\n", "differ only in case"),
        (CLEAN + "1.23457E+12,1,1\n", "rounded by a spreadsheet"),
        (CLEAN.replace("label", "animal"), "dataset.labels=NAME"),
        (CLEAN.replace("f1", "f0"), "two columns named 'f0'"),
        ('f0,f1,label\n1,2,a\n3,4,"b\n5,6,a\n', "quote that is never closed"),
        ("label,embedding\na,[1 2 ... 9]\nb,[1 2 ... 8]\n", "cut short"),
        ("label,embedding\na,[1 2 3]\nb,[1 2]\n", "line 3.*has 2 values"),
        ("label,f0,f1,split\na,1,2,train\nb,3,4,fold2\n", "part 'fold2'"),
        ("label,f0,f1,trusted\na,1,2,1\nb,3,4,maybe\n", "line 3, column trusted: 'maybe'"),
        ("filename,label\ngone.png,a\n", "no such image.*dataset.images"),
    ],
)
def test_doubtful_tables_name_the_cause(load, text, message):
    with pytest.raises(InputError, match=message):
        load(text)


def test_other_encodings_and_workbooks_are_named(load, tmp_path):
    with pytest.raises(InputError, match="save it as CSV UTF-8"):
        load(CLEAN.replace("cat", "café"), "cp1252")
    (tmp_path / "a.xlsx").write_bytes(b"PK")
    with pytest.raises(InputError, match="unsupported format"):
        load_dataset("csv", path=tmp_path / "a.xlsx")


def test_missing_labels(load):
    assert labelled(load, "a", "", "N/A", "None", "NA") == ["a", "", "", "None", ""]
    assert labelled(load, "10", "2.0", "-1", "nan", "02") == ["10", "2", "", "", "2"]
    assert labelled(load, "EU", "NA") == ["EU", "NA"]


@pytest.mark.parametrize(
    ("name", "both"),
    [("tags", "sea, sky"), ("labels", "sea;sky"), ("label", "sea|sky"), ("label", "['sea', 'sky']")],
)
def test_several_labels(load, name, both):
    cells = ("['sea']", "['sky']") if "[" in both else ("sea", "sky")
    assert labelled(load, both, *cells, "", name=name) == ["sea, sky", "sea", "sky", ""]


def test_a_separator_that_may_be_part_of_a_label(load):
    assert labelled(load, "sea lion", "lion", "tench, Tinca") == ["sea lion", "lion", "tench, Tinca"]
    with pytest.raises(InputError, match=r"line 2.*dataset\.separator=space"):
        labelled(load, "haze road", "road", name="tags")
    assert labelled(load, "haze road", "road", name="tags", separator="space") == ["haze, road", "road"]


def test_ids_parts_and_trusted_rows(load):
    dataset = load("ID,label,f0,f1,Split,trusted\n007,a,1,2,Gallery,\n8,b,3,4,train,yes\n9,a,5,6,query,0\n")
    assert dataset.ids.tolist() == ["007", "8", "9"]
    assert [getattr(dataset, part).tolist() for part in ("database", "train", "test", "trusted")] == [
        [0],
        [1],
        [2],
        [1],
    ]


def test_case_18_one_table_equals_class_folders(load, tmp_path):
    for shade, name in enumerate(["cat/2", "dog/1", "cat/3", "dog/4"]):
        for path in (tmp_path / f"images/{name[-1]}.png", tmp_path.with_suffix(".classes") / f"{name}.png"):
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.new("L", (4, 4), shade).save(path)
    text = "filename,label\n4.png,dog\n3.png,cat\n2.png,cat\n1.png,dog\n"
    expected = load_dataset("folder", path=tmp_path.with_suffix(".classes")).digest
    assert load(text).digest == load(text.partition("\n")[2]).digest == expected
