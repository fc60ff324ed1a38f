"""The examples in the README and the docs run, and their links lead somewhere."""

import re
import shlex
from pathlib import Path

import pytest

from benchmarks import pages
from metahash_bench.cli.study import Study, load_study

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("experiments/**/README.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


@each_page
def test_examples_run(page, cli, tmp_path, monkeypatch):
    """A block that starts with a file's name is saved as it. Sweeps run if they use such a file."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    namespace, saved = {}, []
    for language, text in blocks(page):
        if name := re.match(r"(?:# @package _global_\n)?# ([\w/]+\.(?:py|yaml))\n", text):
            Path(name[1]).parent.mkdir(parents=True, exist_ok=True)
            Path(name[1]).write_text(text)
            saved.append(Path(name[1]).parts[0])
        elif language == "python":
            exec(text, namespace)
        for line in text.replace("\\\n", " ").splitlines():
            if re.match(r"metahash-bench (run|sweep|tune)\b", line):
                words = shlex.split(line, comments=True)[1:]
                if any(file in line for file in saved):
                    assert cli(*words, "launcher=serial").status == 0
                else:
                    check_settings(words)
            elif page.name == "catalogue.md" and language == "sh":
                words = shlex.split(line, comments=True)[1:]
                assert cli(*words, *["launcher=serial"] * (words[0] == "choose")).status == 0
            elif saved and line.startswith("metahash-bench report"):
                assert cli(*shlex.split(line, comments=True)[1:]).status == 0


def check_settings(words):
    """Other sweeps need data or a cluster, so their settings are checked without running them."""
    named = words[0] != "run" and len(words) > 1 and not re.search("=|^-", words[1])
    study = Study() if words[0] == "run" else load_study(words[1] if named else "default")
    assert "--from" in words or study.specs(
        [word for word in words if "=" in word and not word.startswith("+experiment")]
    )


@each_page
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("page", pages.pages(), ids=lambda page: page.parent.name)
def test_tables_are_those_of_the_published_results(page):
    assert "<!-- table " in (text := page.read_text("utf-8"))
    assert pages.rewritten(page) == text, "run: python -m benchmarks.pages"


def test_every_published_figure_is_shown():
    assert pages.unshown_figures() == []
