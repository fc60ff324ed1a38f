"""Unseen classes, and rows that methods get without labels."""

import numpy as np
import pytest

import metahash_bench as mb
from metahash_bench.data.splits import make_split
from metahash_bench.spec import Protocol

Y = np.arange(1200) % 12
X = np.arange(1200.0)[:, None]
DATA = mb.Dataset.of(X, Y, test=np.arange(960, 1200))


def split(seed=0, ratio=10, data=DATA, **settings):
    return make_split(data, Protocol(**settings), ratio, 0, seed)


def test_four_seeds_take_every_class_away_once_and_the_ratio_is_that_of_the_others():
    splits = [split(seed, unseen_share=0.25) for seed in range(4)]
    assert sorted(np.concatenate([np.flatnonzero(s.class_counts == 0) for s in splits])) == list(range(12))
    for own in splits:
        assert (own.realised_ratio, len(own.queries), len(own.database), len(own.unlabelled)) == (
            10,
            240,
            960,
            0,
        )
        assert set(own.train_labels[own.meta]) == set(np.flatnonzero(own.class_counts))


def test_a_database_of_unseen_classes_has_their_queries_and_the_same_training_rows():
    mixed, alone = split(unseen_share=0.25), split(unseen_share=0.25, database="unseen")
    assert set(Y[alone.queries]) == set(Y[alone.database]) == set(np.flatnonzero(mixed.class_counts == 0))
    assert np.array_equal(alone.train, mixed.train) and len(alone.database) == 240
    with pytest.raises(mb.InputError, match="needs unseen classes"):
        Protocol(database="unseen")


@pytest.mark.parametrize("validation", [False, True])
def test_the_unlabelled_rows_are_the_rest_of_the_pool_and_never_a_query(validation):
    plain, offered = (split(unseen_share=0.25, validation=validation, unlabelled=on) for on in (False, True))
    assert np.array_equal(offered.train, plain.train) and offered.digest != plain.digest
    assert np.array_equal(np.union1d(offered.train, offered.unlabelled), offered.database)
    assert not np.isin(offered.unlabelled, [*offered.train, *offered.queries]).any()


def test_a_copy_of_a_query_is_not_offered():
    row = split(unlabelled=True).unlabelled[0]
    data = mb.Dataset.of(np.where(row == X, 1000, X), Y, test=np.arange(960, 1200))
    assert row not in split(data=data, unlabelled=True).unlabelled


@pytest.mark.parametrize(("tail", "last"), [("same", 20), ("reversed", 80)])
def test_a_skewed_pool_leaves_the_database_whole(tail, last):
    own = split(ratio=40, unlabelled=True, pool_imbalance=4, pool_tail=tail)
    sizes = np.bincount(Y[np.union1d(own.train, own.unlabelled)])
    assert (sizes[0], sizes[-1], len(own.database)) == (80, last, 960) and sizes[6] < 45


def test_rows_with_several_labels_lose_only_the_unseen_ones():
    tags = np.random.default_rng(0).random((1200, 12)) < 0.15
    own = split(ratio=1, data=mb.Dataset.of(X, tags), unseen_share=0.25, unlabelled=True)
    seen = own.class_counts > 0
    assert seen.sum() == 9 and np.array_equal(own.train_labels, tags[own.train] & seen)
    assert own.train_labels.any(axis=1).all() and not tags[own.unlabelled][:, seen].any()


def test_removed_noise_leaves_out_the_rows_that_other_noise_would_spoil():
    noisy, removed = (
        make_split(DATA, Protocol(noise_kind=kind), 2, 0.4, 0) for kind in ("uniform", "removed")
    )
    assert np.array_equal(removed.train, noisy.train[noisy.train_labels == Y[noisy.train]])
    assert np.array_equal(removed.train[removed.meta], noisy.train[noisy.meta])
