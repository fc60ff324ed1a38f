import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import metahash_bench as mb
from metahash_bench.cli.study import Study
from metahash_bench.digest import PACKAGE, code_digest, digest
from metahash_bench.runs.inputs import Loader
from metahash_bench.runs.plan import plan
from metahash_bench.runs.tracking import Tracker
from metahash_bench.spec import Protocol

PLUGIN = '''
import metahash_bench as mb
from plugin_helper import SHIFT

@mb.register("mine")
class Mine(mb.Hasher):
    """Signs."""
    def learn(self, data):
        self.mean_ = data.x.mean(axis=0)
    def encode(self, x):
        return (x - self.mean_ + SHIFT)[:, : self.bits]
'''

points = st.fixed_dictionaries(
    {
        "bits": st.sampled_from([8, 16]),
        "seed": st.integers(0, 1),
        "imbalance": st.sampled_from([1, 10, 10.0]),
        "params": st.sampled_from([{"lam": 1}, {"lam": 1.0}, {"lam": 0.5}, {"lam": 0.75}]),
        "protocol": st.sampled_from([{}, {"k": 5}, {"database": "train", "meta_per_class": 0}]),
    }
)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(first=points, data=st.data())
def test_two_runs_share_an_identity_exactly_when_their_settings_are_equal(blobs, first, data):
    key = data.draw(st.sampled_from(sorted(first)))
    second = first | {key: data.draw(points)[key]}
    (base,) = Study("x").specs([*blobs.overrides, "method=pca_abq"])
    specs = (
        replace(base, **point | {"protocol": Protocol(**point["protocol"])}) for point in (first, second)
    )
    one, other = (plan([spec], Loader())[0] for spec in specs)
    assert (one.identity == other.identity) == bool(one.places & other.places) == (first == second)


@given(st.lists(st.binary(max_size=2), max_size=3), st.lists(st.binary(max_size=2), max_size=3))
def test_a_digest_keeps_its_parts_apart(first, second):
    assert (digest(*first) == digest(*second)) == (first == second)


def test_a_default_spelled_out_or_another_device_is_the_same_run(blobs):
    runs = [
        Study("x").specs([*blobs.overrides, "method=csq", *more])[0]
        for more in ([], ["method.steps=1000", "device=cpu"])
    ]
    assert len(plan(runs, Loader())) == 1


@pytest.fixture
def sweep(cli, blobs, tmp_path):
    (tmp_path / "plugin_mine.py").write_text(PLUGIN)
    (tmp_path / "plugin_helper.py").write_text("SHIFT = 0")

    def call(*more):
        words = "method=mine,lsh", f"plugins={tmp_path / 'plugin_mine.py'}", "bits=8", "launcher=serial"
        return cli("run", "-m", *blobs.overrides, *words, *more)

    assert call().status == 0
    return call


def states(result):
    return [line.split()[0] for line in result.out.splitlines()[:-1]]


def test_a_repeat_does_only_what_is_missing_unless_forced(sweep):
    first = set(mb.load_results()["run_id"])
    assert states(sweep("seed=0,1", "--dry-run")) == ["finished", "finished", "missing", "missing"]
    sweep("seed=0,1")
    assert first < set(mb.load_results()["run_id"]) and len(Tracker().runs("default")) == 4
    sweep("--force")
    assert not first & set(mb.load_results()["run_id"]) and len(Tracker().runs("default")) == 4


def test_editing_a_plugins_helper_outdates_its_runs_and_undoing_it_restores_them(sweep, tmp_path):
    before = mb.load_results()
    (tmp_path / "plugin_mine.py").write_text(PLUGIN.replace("Signs.", "Other words.") + "# a comment\n")
    assert states(sweep("--dry-run")) == ["finished", "finished"]

    (tmp_path / "plugin_helper.py").write_text("SHIFT = 0.25")
    assert states(sweep("--dry-run")) == ["outdated", "finished"]
    table = mb.load_results()
    assert list(table["status"]) == ["outdated", "finished"] and np.isnan(table["map"][0])
    assert mb.load_results(outdated=True)["map"][0] == before["map"][0]
    sweep()
    assert mb.load_results()["run_id"][0] != before["run_id"][0]

    (tmp_path / "plugin_helper.py").write_text("SHIFT = 0")
    sweep()
    assert list(mb.load_results()["run_id"]) == list(before["run_id"])
    assert len(Tracker().runs("default")) == 3


def test_changed_data_outdates_and_moved_data_does_not(sweep, blobs, tmp_path):
    blobs.overrides[1] = f"dataset.path={shutil.copy(blobs.path, tmp_path / 'renamed.npz')}"
    assert states(sweep("--dry-run")) == ["finished", "finished"]
    blobs.overrides[1] = f"dataset.path={blobs.path}"
    arrays = dict(np.load(blobs.path))
    arrays["x_train"][-1, -1] += 1
    np.savez(blobs.path, **arrays)
    assert states(sweep("--dry-run")) == list(mb.load_results()["status"]) == ["outdated", "outdated"]


def test_a_moved_home_keeps_its_artifacts(sweep, home, cli, monkeypatch):
    monkeypatch.setenv("METAHASH_HOME", str(home.rename(home.with_name("moved ?%20é"))))
    assert states(sweep("--dry-run")) == ["finished", "finished"]
    assert cli("report").status == 0 and not home.exists()


def test_code_edited_during_a_run_yields_no_score(cli, blobs, tmp_path):
    edit = "open(__file__, 'a').write('EDITED = 1'); self.mean_ ="
    (tmp_path / "plugin_edit.py").write_text(PLUGIN.replace("self.mean_ =", edit))
    (tmp_path / "plugin_helper.py").write_text("SHIFT = 0")
    result = cli("run", *blobs.overrides, "method=mine", "bits=8", f"plugins={tmp_path / 'plugin_edit.py'}")
    assert result.status == 1 and "the code changed during the sweep" in result.err


def test_an_edit_to_the_package_reaches_exactly_the_methods_that_use_it(tmp_path):
    shutil.copytree(PACKAGE, tmp_path / PACKAGE.name, ignore=shutil.ignore_patterns("__pycache__"))
    script = """
from pathlib import Path
from metahash_bench.digest import PACKAGE, code_digest
assert PACKAGE.parent == Path.cwd()
def digests():
    names = "lsh itq csq latent metahash".split()
    fits = {n: code_digest("metahash_bench.runs.fit", f"metahash_bench.methods.{n}") for n in names}
    return fits | {"score": code_digest("metahash_bench.runs.score")}
print(digests()["csq"])
for file in "methods/latent training/meta metrics/ties metrics/neighbours report/build cli/main spec".split():
    before = digests()
    with open(PACKAGE / f"{file}.py", "a") as source:
        source.write("EDITED = 1")
    print(*(name for name, value in digests().items() if value != before[name]))
"""
    lines = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True).splitlines()
    assert lines[0] == plan(Study("x").specs(["method=csq"]), Loader())[0].code["fit"].digest
    assert lines[1:] == ["latent metahash", "csq latent metahash", "score", "score", "", "", ""]


def test_a_code_digest_is_the_same_on_every_python(tmp_path):
    (path := tmp_path / "module.py").write_text("""text = f"{row['a']!r:>{width}} 'b'"\n""")
    assert code_digest([str(path), str(tmp_path)]) == "6902c8648d8c46aaa043add8eb7c1f74"
