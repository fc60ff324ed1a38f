import numpy as np
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import metahash_bench as mb
from metahash_bench import registry
from metahash_bench.storage import save_arrays

METHODS = mb.list_methods()


def brief(name, steps=60):
    return {"steps": steps, "hidden": 64} if "steps" in mb.create(name).get_params() else {}


@pytest.fixture
def own_registry(monkeypatch):
    monkeypatch.setattr(registry.METHODS, "loaded", dict(registry.METHODS.loaded))


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    y = np.arange(120) % 3
    return (3 * np.eye(24)[y] + rng.normal(size=(120, 24))).astype(np.float32), y


@pytest.mark.parametrize("name", METHODS)
def test_every_method_meets_the_contract(name):
    assert mb.check_method(name, **brief(name)) >= 0.4


@pytest.mark.parametrize("name", METHODS)
def test_every_method_states_its_paper_and_departures(name):
    paragraphs = registry.METHODS.describe(name).split("\n\n")
    assert [p.split(":")[0] for p in paragraphs if p.startswith(("Paper:", "Departures:"))] == [
        "Paper",
        "Departures",
    ]


@pytest.mark.parametrize("name", [name for name in METHODS if mb.create(name).supervised])
def test_multi_label_data_is_learned_or_declined(name):
    rng = np.random.default_rng(0)
    y = rng.random((400, 8)) < 0.15
    x = y @ rng.normal(size=(8, 32)) + 0.2 * rng.normal(size=(400, 32))
    hasher = mb.create(name, bits=16, **brief(name, 100))
    if not hasher.multilabel:
        with pytest.raises(mb.Unsupported, match="one label"):
            hasher.fit(x, y)
        return
    codes = hasher.fit(x[:300], y[:300]).transform(x)
    chance = mb.evaluate(rng.permutation(codes[300:]), y[300:], codes[:300], y[:300]).map
    assert mb.evaluate(codes[300:], y[300:], codes[:300], y[:300]).map > chance + 0.2


@pytest.mark.parametrize("bits", [1, 7, 100])
@pytest.mark.parametrize("name", METHODS)
def test_any_bit_count_gives_codes_or_a_reason(name, bits, data):
    try:
        hasher = mb.create(name, bits=bits, **brief(name, 3)).fit(*data)
        assert hasher.transform(data[0]).shape == (120, bits if hasher.sized else hasher.code_bits)
    except mb.Unsupported as error:
        assert "bit" in str(error)


@pytest.mark.parametrize(
    ("learn", "encode", "rule"),
    [
        (lambda self, data: data.x.fill(0), lambda self, x: x[:, :12], "untouched"),
        (lambda self, data: None, lambda self, x: (x - x.mean(axis=0))[:, :12], "its batch"),
        (
            lambda self, data: None,
            lambda self, x: np.random.default_rng().normal(size=(len(x), 12)),
            "one seed",
        ),
        (
            lambda self, data: setattr(self, "mean", data.x.mean(0)),
            lambda self, x: (x - self.mean)[:, :12],
            "saved",
        ),
        (lambda self, data: None, lambda self, x: np.sin(1e3 * x[:, :12]), "mAP"),
    ],
)
def test_the_check_names_the_broken_rule(own_registry, learn, encode, rule):
    mb.register("faulty")(type("Faulty", (mb.Hasher,), {"learn": learn, "encode": encode}))
    with pytest.raises(AssertionError, match=rule):
        mb.check_method("faulty")


def test_the_check_finds_a_method_that_fails_the_later_classes(own_registry):
    class Capped(mb.Hasher):
        supervised = True

        def learn(self, data):
            self.means_ = np.stack(
                [data.x[data.y == c].mean(axis=0) for c in range(min(len(data.counts), 400))]
            )
            self.codes_ = np.random.default_rng(0).normal(size=(len(self.means_), self.bits))

        def encode(self, x):
            return self.codes_[(x @ self.means_.T).argmax(axis=1)]

    mb.register("capped")(Capped)
    with pytest.raises(AssertionError, match="whatever their numbers"):
        mb.check_method("capped")


def test_a_built_in_name_cannot_be_taken(own_registry):
    with pytest.raises(mb.InputError, match="taken"):
        mb.register("itq")(type("Mine", (mb.Hasher,), {}))


def test_a_hasher_works_in_a_pipeline_with_text_labels(data):
    x, y = data
    pipeline = make_pipeline(StandardScaler(), mb.create("csq", bits=8, steps=40))
    by_text = pipeline.fit(x, np.array(["a", "b", "c"])[y]).transform(x)
    assert np.array_equal(by_text, pipeline.fit(x, y).transform(x))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda x, y: (np.where(np.arange(120)[:, None] == 5, np.nan, x), y), "NaN or infinite.*row 5"),
        (lambda x, y: (np.where(np.arange(120)[:, None] == 7, np.inf, x), y), "NaN or infinite.*row 7"),
        (lambda x, y: (x, y[:-1]), "120 training rows but 119 labels"),
        (lambda x, y: (x, 0 * y), "at least two classes"),
        (lambda x, y: (x, None), "pass labels"),
        (lambda x, y: (x[0], y), "shape"),
    ],
)
def test_bad_training_data_is_named(data, change, message):
    with pytest.raises(mb.InputError, match=message):
        mb.create("csq").fit(*change(*data))


def test_files_that_are_not_ours_or_are_newer_are_refused(tmp_path):
    save_arrays(tmp_path / "new", "hasher", 99, {}, {})
    with pytest.raises(mb.InputError, match="format version 99"):
        mb.load(tmp_path / "new")
    np.save(tmp_path / "pickled.npy", np.array([{}]), allow_pickle=True)
    with pytest.raises(mb.InputError, match="not a saved hasher"):
        mb.load(tmp_path / "pickled.npy")
