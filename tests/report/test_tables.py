import io
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from metahash_bench.report import escape
from metahash_bench.report.build import write_results
from metahash_bench.report.summary import summarise
from metahash_bench.report.tables import console_table, csv_table, latex_tables, markdown_tables


@pytest.fixture
def results(make):
    rows = make.seeds("csq", [0.80, 0.81, 0.82]) + make.seeds("itq", [0.60, 0.62, 0.61])
    rows += make.seeds("adsh", [0.70, 0.72, 0.71], database_codes="learned")
    return pd.DataFrame([*rows, make.row("sdh", status="skipped", reason="too few bits")])


def test_console_table(results):
    assert console_table(results).splitlines() == [
        "cifar10 · pixels",
        "mAP (%), 32 bits, mean ± 95% interval over 3 seeds",
        "        ratio 100     head    tail    gap",
        "csq    *81.00 ±2.48   60.00   40.00   20.00",
        "adsh †  71.00 ±2.48   60.00   40.00   20.00",
        "itq     61.00 ±2.48   60.00   40.00   20.00",
        "sdh     skipped",
        "At ratio 100, 32 bits, csq over adsh †: +10.00 ± 2.48, p = 0.003 (real)",
        "*: leads every other method in a paired t test (p < 0.05).",
        "†: database codes learned from the database's labels, not encoded.",
        "1 skipped: too few bits [sdh at ratio 100, 32 bits]",
    ]


def test_console_table_fits_a_terminal(make):
    labels = [f"method {i} with a long list of changed settings={i}" for i in range(25)]
    frame = make.grid(labels, ratios=(1, 10, 20, 50, 100, 200), bits=(16, 32, 48, 64), seeds=3)
    lines = console_table(frame).splitlines()
    assert max(map(len, lines)) <= 120
    assert lines[-1] == "The report has 3 more tables."


def test_console_table_without_scores(make):
    assert console_table(pd.DataFrame()) == "No runs yet."
    frame = pd.DataFrame([make.row("a", status="failed", reason="one\ntwo\x1b[2J")])
    assert console_table(frame).endswith("1 failed: one two [2J [a at ratio 100, 32 bits]")


def test_external_runs_name_no_ratio(make):
    frame = pd.DataFrame([make.row("mine", imbalance=np.nan, noise=np.nan, seed=np.nan, k=1000)])
    frame[["map_head", "map_tail"]] = np.nan
    assert console_table(frame).splitlines()[1:] == ["mAP@1000 (%), one seed", "      32 bits", "mine  50.00"]


def test_tables_do_not_load_matplotlib():
    code = "import sys, metahash_bench.report.build; assert 'matplotlib' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_every_format_has_the_same_numbers(results):
    comparisons = summarise(results)
    markdown, latex = markdown_tables(comparisons, "Study"), latex_tables(comparisons)
    assert "| csq | **81.00 ± 2.48** | 60.00 | 40.00 | 20.00 |\n| adsh † | 71.00 ± 2.48 |" in markdown
    assert "| ratio 100 | csq | adsh † | +10.00 ± 2.48 | 0.003 | real |" in markdown
    assert r"csq & \textbf{81.00}\,{\tiny $\pm$2.48} & 60.00 & 40.00 & 20.00 \\" in latex
    assert r"adsh $\dagger$ & 71.00" in latex
    table = pd.read_csv(io.StringIO(csv_table(comparisons))).set_index("label")
    assert table.loc["csq", ["map", "map_ci95", "lead"]].tolist() == pytest.approx([0.81, 0.02484, 0.1], 1e-3)
    assert table.loc["csq", "verdict"] == "real"
    assert table.loc["adsh", "database_codes"] == "learned"
    assert table.loc["sdh", ["status", "reason", "seeds"]].tolist() == ["skipped", "too few bits", 0]


def test_a_single_seed_is_never_bold(make):
    comparisons = summarise(make.grid("ab"))
    assert "**" not in markdown_tables(comparisons, "Study")
    assert "textbf" not in latex_tables(comparisons)


def test_names_stay_text():
    assert escape.markdown("pca_abq _a_ |<b>[x](y) $z$") == r"pca_abq \_a\_ \|\<b\>\[x\](y) \$z\$"
    assert escape.latex(r"\input{a_b} 5% --") == r"\textbackslash{}input\{a\_b\} 5\% -{}-"


def test_csv_files_hold_no_formulas_and_every_digit(make, tmp_path):
    frame = pd.DataFrame([make.row("=1+1", dataset="@cats", map=1 / 3, seed=-1)])
    write_results(frame, tmp_path / "results.csv")
    for file in (tmp_path / "results.csv", io.StringIO(csv_table(summarise(frame)))):
        row = pd.read_csv(file, dtype=str).iloc[0]
        assert (row["label"], row["dataset"], row["map"]) == ("'=1+1", "'@cats", repr(1 / 3))
    assert pd.read_csv(tmp_path / "results.csv").seed[0] == -1


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_latex_compiles(make, tmp_path):
    labels = ["pca_abq λ=0.75", "[x] & 5% #1", r"*\undefined{ $^~<|>`"]
    frame = make.grid(labels, ratios=(10, 100), seeds=2, dataset="a_b", database_codes="learned")
    frame.loc[0, ["status", "reason"]] = ["failed", "first\n\\undefined"]
    body = latex_tables(summarise(frame))
    document = rf"\documentclass{{article}}\usepackage{{booktabs}}\begin{{document}}{body}\end{{document}}"
    (tmp_path / "paper.tex").write_text(document, encoding="utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "-draftmode", "paper.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout
