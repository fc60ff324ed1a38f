import io
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from metahash_bench.report import drawing
from metahash_bench.report.build import write_report
from metahash_bench.report.detail_charts import detail_charts, load_details
from metahash_bench.report.score_charts import score_charts
from metahash_bench.report.styles import FAINT, assign_styles
from metahash_bench.report.summary import summarise


def charts_of(frame, details=lambda run_id: {}):
    (comparison,) = summarise(frame)
    (styles,) = assign_styles([comparison])
    loaded = load_details(comparison.focus, details)
    return {c.name: c for c in (*score_charts(comparison, styles), *detail_charts(loaded, "", styles))}


def report(frame, folder, details=lambda run_id: {}):
    write_report(frame, folder, title="Study", details=details, images=lambda run_id: None)
    return {path.name for path in (folder / "figures").glob("[!.]*")}


def test_only_axes_that_vary_are_drawn(make):
    assert set(charts_of(make.grid("a"))) == {"head-tail"}
    assert set(charts_of(make.grid("ab", noises=(0, 0.2)))) == {"map-noise", "head-tail", "time"}


def test_a_line_holds_the_other_axes_at_the_focus(make):
    frame = make.grid("ba", ratios=(10, 200), bits=(16, 32))
    chart = charts_of(frame)["map-ratio"]
    assert (chart.setting, list(chart.legend)) == ("32 bits", ["b", "a"])
    best = chart.panels[0].series[0]
    assert best.x == [10, 200]
    assert best.y == pytest.approx(100 * frame.query("label == 'b' and bits == 32")["map"].to_numpy())


def test_an_axis_that_varies_away_from_the_focus_is_drawn(make):
    frame = pd.concat([make.grid("a", ratios=(10, 200)), make.grid("a", ratios=(1,), bits=(16, 32, 64))])
    assert charts_of(frame)["map-bits"].setting == "ratio 1"


def test_lambda_lines_keep_variants_and_bits_apart(make):
    rows = [
        make.row(
            f"abq λ={lam} {variant}", method="abq", lam=lam, variant=variant, bits=bits, map=base + lam / 4
        )
        for lam in (1, 0)
        for variant, base in (("", 0.25), ("projection=itq", 0.5))
        for bits in (16, 32)
    ]
    chart = charts_of(pd.DataFrame(rows))["map-lambda"]
    assert [panel.title for panel in chart.panels] == ["16 bits", "32 bits"]
    lines = [(s.name, s.x, s.y) for s in chart.panels[0].series]
    assert lines == [("abq projection=itq", [0, 1], [50, 75]), ("abq", [0, 1], [25, 50])]


def test_the_leaders_the_papers_methods_and_the_references_stand_out(make):
    labels = [*(f"m{i}" for i in range(20)), "metahash", "pca_abq λ=1", "pca_abq λ=0", "float"]
    frame = make.grid(labels, ratios=(10, 200), bits=(16, 32), seeds=3)
    frame = frame.assign(method=frame.label.str.split().str[0], reference=frame.label == "float")
    charts = charts_of(frame, make.details)
    legend = charts["map-ratio"].legend
    assert list(legend) == ["m0", "m1", "m2", "metahash", "pca_abq λ=1", "float", "18 others"]
    assert len({style.colour for style in legend.values()}) == len(legend)
    assert len(charts["map-ratio"].panels[0].series) == len(labels)
    assert all(charts[name].legend == legend for name in ("map-bits", "time", "class-ap"))
    assert list(charts["head-tail"].legend) == list(legend)[:-1]


def test_rows_that_stand_out_together_differ_in_colour(make):
    frames = [make.grid(names, dataset=names) for names in ("abcd", "efgh", "aghi")]
    first, second, third = assign_styles(summarise(pd.concat(frames)))
    assert all(
        len({s.colour for s in styles.values()} - {FAINT.colour}) == 4 for styles in (first, second, third)
    )


def test_bytes_get_a_figure_where_rows_have_sizes_of_their_own(make):
    frame = make.grid(["a", "float", "sign"], bits=(16, 32)).eval("bytes = bits / 8")
    assert "map-bytes" not in charts_of(frame)
    frame["bytes"] = frame.label.map({"float": 1536, "sign": 48}).fillna(frame["bytes"])
    assert [s.x for s in charts_of(frame)["map-bytes"].panels[0].series] == [[2, 4], [1536], [48]]


def test_class_ap_groups_equal_sizes_and_leaves_out_classes_without_queries(make):
    details = {"class_counts": [100, 100, 10, 5], "class_ap": [0.5, 1.0, 0.25, None]}
    line, dots = charts_of(make.grid("a"), lambda run_id: details)["class-ap"].panels[0].series
    assert (line.x, line.y, dots.y) == ([10, 100], [25, 75], [50, 100, 25])


def test_classes_of_one_size_are_ranked(make):
    details = {"class_counts": [100, 100, 100], "class_ap": [0.5, 1.0, 0.25]}
    (line,) = charts_of(make.grid("a"), lambda run_id: details)["class-ap"].panels[0].series
    assert (line.x, line.y) == ([1, 2, 3], [100, 50, 25])


def test_details_are_read_only_at_the_focus(make, tmp_path, monkeypatch):
    monkeypatch.setattr(drawing, "draw", lambda *_: {"png": b"", "pdf": b""})
    asked = []
    frame = make.grid("ab", ratios=(10, 200), bits=(16, 32), seeds=3)
    report(frame, tmp_path, lambda run_id: asked.append(run_id) or {})
    assert asked == frame.query("imbalance == 200 and bits == 32 and seed == 0").run_id.tolist()


def test_no_text_is_cut_off_with_25_long_names(make):
    labels = [f"method {i} $\\broken{{ 猫 {'W' * 3 * i}" for i in range(25)]
    charts = charts_of(make.grid(labels, ratios=(10, 200), seeds=2))
    for name in ("map-ratio", "head-tail"):
        pixels = np.asarray(Image.open(io.BytesIO(drawing.draw(charts[name], "cifar10")["png"])))
        assert pixels.min() < 50
        assert min(edge.min() for edge in (pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1])) == 255


def test_only_the_reports_own_stale_figures_are_removed(make, tmp_path):
    assert "cifar10-map-ratio.pdf" in report(make.grid("a", ratios=(10, 100)), tmp_path)
    (tmp_path / "figures" / "cifar10-mine.png").write_bytes(b"mine")
    kept = {"cifar10-head-tail.png", "cifar10-head-tail.pdf", "cifar10-mine.png"}
    assert report(make.grid("a"), tmp_path) == kept


def test_only_changed_or_damaged_figures_are_drawn_again(make, tmp_path):
    frame, figure = make.grid("a"), tmp_path / "figures" / "cifar10-head-tail.png"
    report(frame, tmp_path)
    content, inode = figure.read_bytes(), figure.stat().st_ino
    report(frame, tmp_path)
    assert figure.stat().st_ino == inode
    figure.write_bytes(b"damaged")
    report(frame, tmp_path)
    assert figure.read_bytes() == content
    report(frame.assign(map_tail=0.1), tmp_path)
    assert figure.read_bytes() != content


def test_another_process_writes_the_same_bytes(make, tmp_path):
    make.grid("ab", ratios=(10, 100), seeds=2).to_csv(tmp_path / "results.csv")
    report(pd.read_csv(tmp_path / "results.csv"), tmp_path / "first")
    (tmp_path / "matplotlibrc").write_text("font.size: 30\naxes.facecolor: red\n")
    code = (
        "import pandas, pathlib; from metahash_bench.report.build import write_report;"
        "write_report(pandas.read_csv('results.csv')[::-1], pathlib.Path('second'), title='Study',"
        "details=lambda run: {}, images=lambda run: None)"
    )
    env = {**os.environ, "PYTHONHASHSEED": "7"}
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, env=env, check=True)
    first, second = (
        {path.name: path.read_bytes() for path in (tmp_path / name).rglob("*.*")}
        for name in ("first", "second")
    )
    assert len(first) == 11
    assert first == second
