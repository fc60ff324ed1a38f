from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from metahash_bench.data.dataset import Dataset
from metahash_bench.data.protocol import Protocol
from metahash_bench.data.splits import make_split
from metahash_bench.errors import InputError

PRESETS = Path(__file__).parents[2] / "conf" / "protocol"
DEFAULT, EXTRA = Protocol(), Protocol(extra_meta=True)


def preset(name):
    return Protocol(**yaml.safe_load((PRESETS / f"{name}.yaml").read_text()))


def labelled(labels, **rows):
    classes = labels.shape[1] if labels.ndim == 2 else labels.max() + 1
    names = [str(number) for number in range(classes)]
    features = np.zeros((len(labels), 1), np.float32)
    rows = {"test": None, "train": None, "database": None} | rows
    return Dataset(name="toy", labels=labels, class_names=names, images=None, features=features, **rows)


def toy(sizes, test_per_class=0):
    classes = np.arange(len(sizes))
    pool = np.random.default_rng(0).permutation(np.repeat(classes, sizes))
    labels = np.concatenate([pool, np.repeat(classes, test_per_class)])
    return labelled(labels, test=np.arange(len(pool), len(labels)) if test_per_class else None)


CIFAR10, CIFAR100, EMBEDDED = toy([5000] * 10, 1000), toy([500] * 100, 100), toy([400] * 10, 100)


@pytest.mark.parametrize(
    ("data", "table"),
    [
        (CIFAR10, [(11177, 24), (12380, 49), (13967, 99), (16989, 249), (20391, 499)]),
        (CIFAR100, [(9304, 2), (10626, 4), (12354, 9), (15594, 24), (19183, 49)]),
    ],
)
def test_exponential_counts_are_those_of_meta_weight_net(data, table):
    for ratio, (total, rarest) in zip((200, 100, 50, 20, 10), table, strict=True):
        split = make_split(data, preset("extra_meta"), ratio, 0, 0)
        assert (len(split.train) - len(split.meta), split.class_counts[-1] - 10) == (total, rarest)
        assert set(np.bincount(split.train_labels[split.meta])) == {10}
        assert split.realised_ratio == split.class_counts[0] / (rarest + 10)
        assert np.array_equal(split.database, np.arange(50000))
        assert np.array_equal(split.queries, data.test)


@pytest.mark.parametrize(("data", "largest"), [(EMBEDDED, 400), (CIFAR10, 5000), (CIFAR100, 500)])
@pytest.mark.parametrize("ratio", [10, 50, 200])
def test_the_default_ratio_is_that_of_all_labelled_rows(data, largest, ratio):
    split, classes = make_split(data, DEFAULT, ratio, 0, 0), len(data.class_names)
    counts = [int(largest * ratio ** (-j / (classes - 1)) + 1e-9) for j in range(classes)]
    assert np.bincount(data.labels[split.train]).tolist() == counts
    assert set(np.bincount(split.train_labels[split.meta])) == {10}
    assert np.array_equal(np.bincount(split.train_labels[np.unique(split.meta)]), np.minimum(counts, 10))


@pytest.mark.parametrize("name", ["abq", "cifar5k"])
def test_tuning_sees_the_test_queries_of_no_seed(name):
    tests = np.concatenate([make_split(CIFAR10, preset(name), 1, 0, seed).queries for seed in range(20)])
    assert len(np.unique(tests)) > 10_000
    for seed in (0, 1):
        split = make_split(CIFAR10, replace(preset(name), validation=True), 1, 0, seed)
        assert not np.isin(np.concatenate([split.train, split.database, split.queries]), tests).any()


def test_noise_that_would_change_no_label_is_refused():
    with pytest.raises(InputError, match="changes none"):
        make_split(toy([8, 8], 1), DEFAULT, 1, 0.4, 0)


def test_a_count_that_is_whole_on_paper_is_not_rounded_down():
    assert make_split(toy([500, 500], 1), EXTRA, 49, 0, 0).class_counts.tolist() == [500, 20]


@pytest.mark.parametrize(("ratio", "total"), [(50, 3564), (100, 2549), (45.709, 3732), (95.499, 2598)])
def test_zipf_totals(ratio, total):
    split = make_split(CIFAR100, preset("zipf"), ratio, 0, 0)
    assert (len(split.train), len(split.meta)) == (total, 0)


def test_step_imbalance():
    assert make_split(EMBEDDED, preset("step"), 10, 0, 0).class_counts.tolist() == [400] * 5 + [40] * 5


def test_an_unreachable_ratio_names_the_largest_reachable_one():
    with pytest.raises(InputError, match="reaches is 390"):
        make_split(EMBEDDED, EXTRA, 391, 0, 0)
    assert make_split(EMBEDDED, EXTRA, 390, 0, 0).class_counts[-1] == 11


def test_the_database_choice_changes_the_digest_even_when_the_rows_agree():
    for ratio in (1, 10):
        pool, train = (make_split(EMBEDDED, Protocol(database=d), ratio, 0, 0) for d in ("pool", "train"))
        assert np.array_equal(train.database, pool.train)
        assert pool.digest != train.digest


def test_abq_draws_new_queries_from_all_images_for_each_seed():
    first, second = (make_split(CIFAR10, preset("abq"), 1, 0, seed) for seed in (0, 1))
    assert (len(first.queries), len(first.train)) == (1000, 59000)
    assert np.array_equal(first.train, first.database)
    assert 100 < np.isin(first.queries, CIFAR10.test).sum() < 250
    assert np.isin(first.queries, second.queries).sum() < 60


def test_cifar5k():
    split = make_split(CIFAR10, preset("cifar5k"), 1, 0, 0)
    assert np.bincount(CIFAR10.labels[split.queries]).tolist() == [100] * 10
    assert split.class_counts.tolist() == [500] * 10
    assert len(split.database) == 59000
    assert np.isin(split.train, split.database).all()


@pytest.mark.parametrize("path", sorted(PRESETS.glob("*.yaml")), ids=lambda path: path.stem)
def test_every_preset_splits_the_embedded_shape(path):
    protocol = preset(path.stem)
    assert protocol.name == path.stem
    assert make_split(EMBEDDED, protocol, 200, 0, 0).realised_ratio > 30


@pytest.mark.parametrize("kind", ["uniform", "flip"])
def test_noise_changes_an_exact_share_of_the_labels_and_nothing_else(kind):
    clean, noisy = (make_split(EMBEDDED, Protocol(noise_kind=kind), 1, rate, 0) for rate in (0, 0.4))
    steps = (noisy.train_labels - clean.train_labels) % 10
    assert np.count_nonzero(steps) == 0.4 * 3900
    assert set(steps) == ({0, 1} if kind == "flip" else set(range(10)))
    assert not steps[noisy.meta].any()
    assert np.array_equal(EMBEDDED.labels[noisy.train], clean.train_labels)
    assert np.array_equal(noisy.class_counts, clean.class_counts)
    assert noisy.digest != clean.digest


@pytest.mark.parametrize(("data", "per_class"), [(EMBEDDED, 40), (CIFAR100, 50), (CIFAR10, 500)])
def test_validation_keeps_the_tail_of_the_real_split(data, per_class):
    real, tuning = (make_split(data, Protocol(validation=flag), 200, 0, 3) for flag in (False, True))
    assert set(np.bincount(data.labels[tuning.queries])) == {per_class}
    assert np.isin(tuning.train, real.train).all()
    assert np.array_equal(
        tuning.class_counts, np.minimum(real.class_counts, real.class_counts[0] - per_class)
    )


def test_skewed_data_is_used_as_it_is_and_keeps_its_tiny_classes():
    data = toy([3, 200, 1, 2, 30])
    split = make_split(data, EXTRA, 1, 0, 0)
    assert np.bincount(data.labels[split.queries]).tolist() == [1, 40, 0, 1, 6]
    assert split.class_counts.tolist() == [2, 160, 1, 1, 24]
    assert np.bincount(split.train_labels[split.meta]).tolist() == [1, 10, 0, 0, 10]
    assert np.array_equal(split.queries, make_split(data, DEFAULT, 1, 0, 1).queries)


@pytest.mark.parametrize(("ratio", "counts"), [(100, [4, 400, 40]), (4, [20, 80, 40])])
def test_skewed_data_is_thinned_by_size_rank_to_the_ratio_asked_for(ratio, counts):
    split = make_split(toy([20, 400, 100], 1), Protocol(meta_per_class=0), ratio, 0, 0)
    assert split.class_counts.tolist() == counts


def multilabel():
    labels = np.random.default_rng(0).random((3000, 4)) < [0.6, 0.3, 0.1, 0.03]
    return labelled(labels, test=np.arange(200), train=np.arange(1000, 2500), database=np.arange(200, 3000))


def test_given_rows_are_kept_and_a_multilabel_meta_set_covers_every_label():
    data = multilabel()
    split = make_split(data, DEFAULT, 1, 0, 0)
    assert np.array_equal(np.union1d(split.train, split.unlabelled), data.train)
    assert np.array_equal(split.database, data.database)
    assert np.array_equal(split.class_counts, data.labels[data.train].sum(axis=0))
    meta = split.train_labels[split.meta]
    assert len(meta) == 40
    assert meta.sum(axis=0).min() >= 10
    tuning = make_split(data, Protocol(validation=True), 1, 0, 0)
    assert np.isin(tuning.queries, data.train).all()
    assert len(tuning.database) == 2800 - len(tuning.queries)


@pytest.mark.parametrize(
    ("data", "settings", "axes", "message"),
    [
        (multilabel(), {}, (10, 0, 0), "one label per image"),
        (multilabel(), {}, (1, 0.2, 0), "one label per image"),
        (EMBEDDED, {}, (0.1, 0, 0), "imbalance must be a number of at least 1"),
        (EMBEDDED, {}, (1, 40, 0), "noise must be a number from 0 to 1"),
        (EMBEDDED, {"k": 0}, (1, 0, 0), "protocol.k"),
        (EMBEDDED, {"k": -1}, (1, 0, 0), "protocol.k"),
        (EMBEDDED, {"profile": "exp"}, (1, 0, 0), "exponential, zipf, step"),
        (EMBEDDED, {"truth": "euclidean", "neighbours": 4000}, (1, 0, 0), "below the 4000"),
        (toy([50, 50]), {"queries": "random"}, (1, 0, 0), "lower protocol.query_count"),
        (toy([50]), {}, (1, 0, 0), "holds 1 class"),
        (toy([1, 1, 1]), {}, (1, 0, 0), "no queries"),
    ],
)
def test_refusals(data, settings, axes, message):
    with pytest.raises(InputError, match=message):
        make_split(data, Protocol(**settings), *axes)


SIZES = st.lists(st.integers(1, 90), min_size=1, max_size=8).map(lambda sizes: [*sizes, 120])
SEEDS = st.integers(0, 2**32 - 1)
PROTOCOLS = st.builds(
    Protocol,
    queries=st.sampled_from(["test", "balanced"]),
    query_count=st.integers(9, 20),
    profile=st.sampled_from(["exponential", "zipf", "step"]),
    meta_per_class=st.integers(0, 12),
    database=st.sampled_from(["pool", "train"]),
    validation=st.booleans(),
    extra_meta=st.booleans(),
)
RATIOS = st.just(1) | st.floats(1, 25)


@given(SIZES, st.integers(0, 3), PROTOCOLS, RATIOS, st.just(0) | st.floats(0.5, 1), SEEDS)
def test_any_split_is_disjoint_complete_and_repeatable(sizes, tests, protocol, ratio, noise, seed):
    data = toy(sizes, tests)
    split = make_split(data, protocol, ratio, noise, seed)
    for rows in (split.train, split.database, split.queries):
        assert (np.diff(rows) > 0).all()
    assert not np.isin(split.queries, split.database).any()
    assert np.isin(split.train, split.database).all()
    assert split.class_counts.min() >= 1
    assert np.array_equal(split.train_labels[split.meta], data.labels[split.train[split.meta]])
    assert split.digest == make_split(data, protocol, ratio, noise, seed).digest
    if protocol.validation:
        test = make_split(data, replace(protocol, validation=False), ratio, noise, seed).queries
        assert not np.isin(test, np.concatenate([split.database, split.queries])).any()
    elif ratio == 1:
        assert len(split.train) + len(split.queries) == len(data.labels)


@given(SIZES, PROTOCOLS, RATIOS, SEEDS)
def test_test_labels_have_no_influence(sizes, protocol, ratio, seed):
    data, protocol = toy(sizes, 3), replace(protocol, queries="test")
    labels = data.labels.copy()
    labels[data.test] = np.random.default_rng(seed).integers(0, len(sizes) + 2, len(data.test))
    first, second = (
        make_split(d, protocol, ratio, 0.3, seed) for d in (data, labelled(labels, test=data.test))
    )
    assert first.digest == second.digest


@given(st.integers(2, 12), st.floats(1, 20), st.floats(1, 4), SEEDS)
def test_a_steeper_tail_is_a_subset_with_the_same_meta_set(classes, ratio, factor, seed):
    data = toy([100] * classes, 1)
    mild, steep = (make_split(data, EXTRA, value, 0, seed) for value in (ratio, ratio * factor))
    assert np.isin(steep.train, mild.train).all()
    assert np.array_equal(steep.train[steep.meta], mild.train[mild.meta])
