"""Each part of `metahash_plus`."""

import numpy as np
import pytest
import torch
from torch.nn import functional as F

import metahash_bench as mb
from metahash_bench.data.features import Extractor, cached_features
from metahash_bench.data.protocol import Protocol
from metahash_bench.data.skew import corrupt
from metahash_bench.data.sources import load_dataset
from metahash_bench.data.splits import make_split
from metahash_bench.methods.common.centres import hash_centres
from metahash_bench.methods.common.semantic import semantic_centres
from metahash_bench.methods.common.separation import separated
from metahash_bench.methods.plus.doubting import judge
from metahash_bench.methods.plus.graph import neighbours
from metahash_bench.methods.plus.rescue import right_names, swallowed
from metahash_bench.methods.plus.tags import ranking_loss


def long_tail(seed, sizes):
    """Ten classes in five similar pairs, which all vary along the same few strong directions."""
    world, rng = np.random.default_rng(0), np.random.default_rng(seed)
    means = np.repeat(world.normal(size=(5, 64)), 2, axis=0) + 0.6 * world.normal(size=(10, 64))
    y = np.repeat(np.arange(10), sizes)
    variation = rng.normal(size=(len(y), 8)) @ world.normal(size=(8, 64)) + rng.normal(size=(len(y), 64))
    return (means[y] + variation).astype(np.float32), y


def test_metahash_plus_lifts_the_tail_by_borrowing_variation():
    (x, y), (test_x, test_y) = long_tail(1, [300] * 5 + [4] * 5), long_tail(2, 100)

    def tail_map(**params):
        codes = mb.create("metahash_plus", steps=200, hidden=64, **params).fit(x, y).transform(test_x)
        return mb.evaluate(codes[500::2], test_y[500::2], codes[1::2], test_y[1::2]).map

    assert tail_map() > tail_map(borrow=0.0) + 0.02


def test_semantic_centres_put_similar_classes_nearest_but_apart():
    torch.manual_seed(0)
    x, _ = long_tail(1, 200)
    centres = semantic_centres(torch.tensor(x).view(10, 200, 64).mean(dim=1), 32)
    distances = torch.cdist(centres, centres, p=0).fill_diagonal_(99)
    assert distances.argmin(dim=1).tolist() == [1, 0, 3, 2, 5, 4, 7, 6, 9, 8]
    assert distances.min() >= 6


@pytest.mark.parametrize("bits", [16, 32])
def test_coinciding_centres_are_pushed_apart_and_others_left_alone(bits):
    torch.manual_seed(0)
    spread_out = hash_centres(20, bits)
    assert torch.equal(separated(spread_out), spread_out)
    assert torch.pdist(separated(spread_out.repeat(5, 1)), p=0).min() >= bits / 4


def test_metahash_plus_fits_pixels_with_many_constant_columns():
    digits = load_dataset("mnist")
    split = make_split(digits, Protocol(), imbalance=100, noise=0, seed=2)
    x = cached_features(digits, Extractor("pixels"))[split.train]
    codes = mb.create("metahash_plus", seed=2, steps=1).fit(x, split.train_labels).transform(x)
    assert mb.evaluate(codes, split.train_labels, codes, split.train_labels).map > 0.5


def blobs(sizes, width=48, spread=0.8, seed=1):
    y = np.repeat(np.arange(len(sizes)), sizes)
    means = np.random.default_rng(0).normal(size=(len(sizes), width))
    return (means[y] + spread * np.random.default_rng(seed).normal(size=(len(y), width))).astype(
        np.float32
    ), y


def brief(**params):
    return mb.create("metahash_plus", **{"steps": 100, "hidden": 64} | params)


def class_ap(hasher, classes, **shape):
    x, y = blobs([40] * classes, seed=2, **shape)
    codes = hasher.transform(x)
    return mb.evaluate(codes[::2], y[::2], codes[1::2], y[1::2]).ap.reshape(classes, -1).mean(axis=1)


TAIL = [400, 250, 150, 100, 60, 40, 25, 15]


@pytest.mark.parametrize("kind", ["uniform", "flip"])
def test_wrong_labels_are_listed_and_do_no_harm(kind, tmp_path):
    x, y = blobs(TAIL)
    noisy = corrupt(y, np.empty(0, int), kind, 0.4, np.random.default_rng(0))
    brief().fit(x, noisy).save(tmp_path / "hasher")
    hasher = mb.load(tmp_path / "hasher")
    assert len(np.setxor1d(hasher.doubted_rows_, np.flatnonzero(noisy != y))) < 15
    assert class_ap(hasher, 8).mean() > 0.999 > 0.99 > class_ap(brief(doubt=False).fit(x, noisy), 8).mean()


@pytest.mark.parametrize("seed", [6, 11])
def test_a_rare_class_survives_the_flipped_rows_that_outnumber_it(seed):
    x, y = blobs([1000, 600, 360, 220, 130, 80, 48], spread=1.5)
    noisy = corrupt(y, np.empty(0, int), "flip", 0.4, np.random.default_rng(seed))
    torch.manual_seed(0)
    verdict = judge(torch.tensor(x), torch.tensor(noisy), 7, torch.empty(0, dtype=torch.long))
    mended = np.where(verdict.belief < 0.5, verdict.classes, noisy)
    assert (np.bincount(y, mended == y) / np.bincount(y)).min() > 0.6


def test_a_class_takes_the_label_of_most_of_its_rows_only_if_that_label_has_no_class():
    y = torch.tensor([0] * 30 + [1] * 20 + [2] * 30 + [3] * 20 + [2] * 30)
    taken_for = torch.tensor([1] * 50 + [3] * 50 + [2] * 30)
    assert right_names(y, taken_for, 4).tolist() == [0, 0, 2, 3]


def test_rows_apart_from_their_host_are_swallowed_and_rows_among_it_are_not():
    x, true = blobs([100, 100, 30])
    y = torch.tensor(true)
    y[:30] = 3
    found = swallowed(F.normalize(torch.tensor(x)), y, torch.tensor(true).clamp(max=1), 4)
    assert found.tolist() == (true == 2).tolist()


@pytest.mark.parametrize("spread", [0.8, 3.0, 8.0])
def test_right_labels_are_left_alone_however_the_classes_overlap(spread):
    assert len(brief(steps=1).fit(*blobs(TAIL, spread=spread)).doubted_rows_) < 10


def test_a_trusted_row_is_never_doubted_and_no_class_is_lost():
    x, y = blobs(TAIL)
    y[:80], y[80] = 1, 8
    hasher = brief(steps=1).fit(x, y, meta=[0, 1])
    assert set(hasher.doubted_rows_) == set(range(2, 80)) and hasher.n_classes_ == 9


def test_classes_without_labels_are_found_and_none_are_made_up():
    (x, y), (pool, classes) = (
        blobs([60, 40, 20, 10, 5, 3, 0, 0], spread=1.2),
        blobs([150] * 8, spread=1.2, seed=3),
    )
    hasher = brief().fit(x, y, unlabelled=pool)
    assert (
        hasher.new_classes_ == 2 and brief(steps=1).fit(x, y, unlabelled=pool[classes < 6]).new_classes_ == 0
    )
    assert (
        class_ap(hasher, 8, spread=1.2)[6:].min()
        > 0.9
        > 0.7
        > class_ap(brief().fit(x, y), 8, spread=1.2)[6:].max()
    )


def test_unlabelled_rows_lift_the_rare_classes():
    (x, y), (pool, _) = blobs([100, 100, 2, 2, 2, 2], spread=1.8), blobs([200] * 6, spread=1.8, seed=3)
    taught, alone = (class_ap(brief().fit(x, y, unlabelled=rows), 6, spread=1.8) for rows in (pool, None))
    assert taught[2:].mean() > alone[2:].mean() + 0.1


@pytest.mark.parametrize("count", [1, 5])
def test_a_few_or_equal_unlabelled_rows_do_no_harm(count):
    x, y = blobs([3, 2, 1], width=4, spread=0.1)
    assert brief(steps=2).fit(x, y, unlabelled=np.zeros((count, 4))).new_classes_ == 0


def test_spare_bits_keep_the_classes_that_training_never_saw():
    x, y = blobs([40] * 30 + [0] * 10)
    spare, none = (class_ap(brief(bits=128, spare_bits=bits).fit(x, y), 40) for bits in (None, 0))
    assert spare[30:].mean() > none[30:].mean() + 0.05 and spare[:30].mean() > 0.97


@pytest.mark.parametrize(("classes", "width"), [(1500, 48), (8, 1100)])
def test_many_classes_and_wide_features(classes, width):
    ap = class_ap(brief().fit(*blobs([5] * classes, width, 0.3)), classes, width=width, spread=0.3)
    assert min(third.mean() for third in np.array_split(ap, 3)) > 0.5


def test_the_graph_finds_most_true_neighbours():
    torch.manual_seed(0)
    z = F.normalize(torch.tensor(blobs([100] * 40)[0]))
    true = (z @ z.T).topk(11).indices[:, 1:]
    assert (neighbours(z)[:, :, None] == true[:, None]).any(dim=2).float().mean() > 0.95


def test_the_loss_for_tags_falls_as_matches_pass_strangers():
    target = torch.tensor([[1.0, 1, 0], [0, 1, 0], [0, 0, 1]])
    near, far = torch.ones(8), -torch.ones(8)
    right, wrong = (
        ranking_loss(torch.stack([near, *others]), target, 10)[0] for others in ((near, far), (far, near))
    )
    assert right < 1e-6 and wrong > 19
