"""The defining property of each method from 2020 on, and of `dtsh`."""

import itertools

import numpy as np
import pytest
import torch
from scipy.stats import beta
from torch.nn import functional as F

import metahash_bench as mb
from metahash_bench.methods.common.centres import guaranteed_distance, hash_centres
from metahash_bench.methods.crh import dealt
from metahash_bench.methods.crovca import coding_rate
from metahash_bench.methods.shc import confusions, fitted_centres
from tests.methods.small import X, Y, setting


def test_achnet_starts_with_equal_branches_and_contrasts_with_the_other_classes_only():
    hasher, model, batch, _ = setting("achnet", classification=0.0)
    assert torch.equal(model.network.head.branch.weight, model.network.head.twin.weight)
    u = model.network(batch.x)
    cosines = F.normalize(u.tanh()) @ model.parts.centres.T
    expected = (cosines.exp() * (1 - batch.target)).sum(dim=1).log() - cosines[range(20), Y]
    torch.testing.assert_close(hasher.loss(u, batch, model.parts), expected)
    assert F.cosine_similarity(model.parts.centres[0], u[Y == 0].tanh().mean(dim=0), dim=0) > 0.95


def test_mdsh_keeps_its_floor_and_adds_the_pairs_later():
    assert [guaranteed_distance(100, bits) for bits in (16, 32, 64)] == [4, 10, 24]
    hasher, model, batch, task = setting("mdsh")
    u = 100 * torch.randn(20, 8).sign()
    p = (8**0.5 * F.normalize(u) @ model.parts.centres.T).softmax(dim=1)
    early = hasher.loss(u, batch, model.parts)
    torch.testing.assert_close(early, F.binary_cross_entropy(p, batch.target, reduction="none").sum(dim=1))
    assert (hasher.loss(u, task.batch(batch.rows, 0.5), model.parts) >= early + np.log(2) - 1e-5).all()


def test_shc_brings_confused_classes_nearer_without_breaking_the_floor():
    torch.manual_seed(0)
    y = torch.arange(1200) % 40
    x = (torch.randn(20, 32).repeat_interleave(2, dim=0) + 0.3 * torch.randn(40, 32))[y] + torch.randn(
        1200, 32
    )
    similarity = confusions(x, y, 40)
    assert torch.equal((similarity - torch.eye(40)).argmax(dim=1), torch.arange(40) ^ 1)
    distances = torch.cdist(*[fitted_centres(hash_centres(40, 32), similarity)] * 2, p=0).fill_diagonal_(16)
    assert distances.min() >= guaranteed_distance(40, 32)
    assert distances[range(40), torch.arange(40) ^ 1].mean() < distances.mean() - 2


def test_crh_deals_each_class_a_free_code_near_its_own():
    assert dealt(torch.tensor([[0.0, 1, 5, 0], [4, 0, 1, 0]])) == [2, 0]
    assert sorted(dealt(torch.tensor([[9.0, 5, 0]] * 2))) == [0, 1]
    _, model, batch, _ = setting("crh")
    assert model.parts.codebook.shape == (2, 6, 4)
    for codes, centres in zip(model.parts.codebook, model.parts.centres.split(4, dim=1), strict=True):
        assert len(codes.unique(dim=0)) == 6 and len(centres.unique(dim=0)) == 3
        assert (torch.cdist(centres, codes).amin(dim=1) == 0).all()
    assert (model.network(batch.x).sign() * model.parts.centres[Y]).mean() > 0.2


def test_crovca_aligns_rows_with_their_class_and_rewards_diverse_codes():
    hasher, model, batch, _ = setting("crovca", diversity=0.0)
    u = torch.randn(20, 8)
    target = torch.stack([u[c == Y].mean(dim=0) > 0 for c in range(3)])[Y].float()
    torch.testing.assert_close(
        hasher.loss(u, batch, model.parts).mean(), F.binary_cross_entropy_with_logits(u, target)
    )
    assert coding_rate(F.normalize(u)) > 3 * coding_rate(F.normalize(u[:1].expand(20, 8)))


def test_hyp2_pushes_apart_only_rows_with_several_labels_that_share_none():
    y = np.array([[1, 1, 0, 0], [0, 0, 1, 1], [0, 1, 1, 0], [0, 0, 0, 1]] * 5, bool)
    hasher, model, batch, _ = setting("hyp2", y)
    u = torch.ones(20, 8)
    pushed = hasher.loss(u, batch, model.parts) - hasher.set_params(pairs=0.0).loss(u, batch, model.parts)
    torch.testing.assert_close(pushed, 2 * (1 - model.parts.threshold) * torch.tensor([1.0, 1, 0, 0] * 5))


def test_dtsh_is_the_mean_over_triplets():
    hasher, model, batch, _ = setting("dtsh", y := np.arange(20) % 4, quantization=0.0)
    u = torch.randn(20, 8)
    triplets = itertools.product(np.flatnonzero(y == 0), np.flatnonzero(y != 0))
    expected = torch.stack([F.softplus(5 - u[0] @ u[mate] + u[0] @ u[other]) for mate, other in triplets])
    torch.testing.assert_close(hasher.loss(u, batch, model.parts)[0], expected.mean())


def test_dpn_is_free_of_loss_beyond_its_margin_and_only_there():
    hasher, model, batch, _ = setting("dpn")
    for length, loss in ((1, 0.0), (7, 0.0), (0.25, 0.75), (-1, 2.0)):
        assert (hasher.loss(length * model.parts.centres[Y], batch, model.parts) == loss).all()


def test_sdc_sees_only_the_order_of_the_cosines_and_spreads_it_as_a_beta():
    hasher, cosines = mb.create("sdc", quantization=0.0), torch.rand(20, 20)
    u = torch.randn(20, 8)
    assert hasher.pair_loss(u, cosines) == hasher.pair_loss(u, 0.9 + cosines / 10)
    targets = (2 * beta(5, 5).ppf((np.arange(190) + 0.5) / 190) - 1).clip(0)
    assert float(hasher.pair_loss(torch.eye(20), cosines)) == pytest.approx(targets.mean())


def test_bihalf_splits_each_bit_in_half_whatever_its_offset():
    hasher, u = mb.create("bihalf", pull=0.0), torch.randn(20, 8)
    halves = F.normalize((u.argsort(dim=0).argsort(dim=0) >= 10) * 2.0 - 1)
    assert hasher.pair_loss(u + 50, halves @ halves.T) < 1e-10
    assert (
        np.abs(mb.create("bihalf", steps=150, hidden=32).fit(X).transform(X).mean(axis=0) - 0.5).max() <= 0.1
    )


@pytest.mark.parametrize("name", ["sdc", "bihalf"])
def test_methods_without_labels_ignore_them_and_decline_weights(name):
    codes = mb.create(name, steps=5).fit(X).transform(X)
    assert np.array_equal(mb.create(name, steps=5).fit(X[:12], Y[:12], unlabelled=X[12:]).transform(X), codes)
    with pytest.raises(mb.Unsupported, match="no weighting"):
        mb.create(name, weighting="meta").fit(X, Y)


@pytest.mark.parametrize("name", ["shc", "crh", "lthnet"])
def test_too_many_classes_are_declined_with_the_limit(name):
    with pytest.raises(mb.Unsupported, match=r"up to \d,000 classes"):
        mb.create(name).fit(np.zeros((4000, 2)), np.arange(4000))
