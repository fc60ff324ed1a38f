"""Each deep method's defining property."""

import copy

import numpy as np
import pytest
import torch
from torch.nn import functional as F

import metahash_bench as mb
from metahash_bench.methods.common.centres import guaranteed_distance, hash_centres
from metahash_bench.methods.lthnet import diverse_prototypes
from tests.methods.small import X, Y, setting


@pytest.mark.parametrize(
    ("classes", "bits", "least"),
    [(10, 16, 8), (64, 32, 16), (100, 48, 16), (100, 16, 4), (100, 32, 10), (3000, 32, 8)],
)
def test_centres_are_far_apart(classes, bits, least):
    torch.manual_seed(0)
    centres = hash_centres(classes, bits)
    assert centres.shape == (classes, bits)
    assert torch.pdist(centres, p=0).min() >= max(least, guaranteed_distance(classes, bits))


def test_csq_pulls_a_row_to_the_majority_of_its_centres():
    hasher, model, batch, _ = setting("csq", y=np.ones((20, 3), bool))
    majority = model.parts.centres.sum(dim=0).sign().expand(20, 8)
    assert hasher.loss(20 * majority, batch, model.parts).max() < 1e-6
    assert hasher.loss(-20 * majority, batch, model.parts).min() > 10


def test_latent_bits_are_its_sigmoids_above_one_half():
    hasher = mb.create("latent", bits=8, steps=20).fit(X, Y)
    assert np.array_equal(hasher.transform(X), hasher.network_(torch.tensor(X)).sigmoid() > 0.5)
    assert 0.1 < hasher.transform(X).mean() < 0.9


def test_greedyhash_classifies_the_signs_and_passes_the_gradient_through():
    hasher, model, batch, _ = setting("greedyhash", quantization=0.0)
    u = (3 * torch.randn(20, 8)).requires_grad_()
    signs = u.detach().sign().requires_grad_()
    loss = hasher.loss(u, batch, model.parts).sum()
    expected = F.cross_entropy(model.parts.classifier(signs), batch.y, reduction="sum")
    torch.testing.assert_close(loss, expected)
    torch.testing.assert_close(torch.autograd.grad(loss, u), torch.autograd.grad(expected, signs))


def test_orthohash_sees_only_angles_and_subtracts_its_margin():
    hasher, model, batch, _ = setting("orthohash")
    on_target = model.parts.centres[batch.y]
    expected = torch.full((20,), float(np.log1p(2 * np.exp(-hasher.scale * (1 - hasher.margin)))))
    for length in (0.1, 30):
        torch.testing.assert_close(hasher.loss(length * on_target, batch, model.parts), expected)


def test_dpsh_is_the_pairwise_likelihood():
    hasher, model, batch, _ = setting("dpsh", quantization=0.0)
    u = torch.randn(20, 8)
    theta = u @ u.T / 2
    pairs = (F.softplus(theta) - (batch.y[:, None] == batch.y) * theta).fill_diagonal_(0)
    torch.testing.assert_close(hasher.loss(u, batch, model.parts), pairs.sum(dim=1) / 19)


def test_hashnet_gives_similar_and_dissimilar_pairs_equal_weight_and_sharpens():
    hasher, model, batch, task = setting("hashnet")
    u = torch.randn(20, 8)
    for progress, beta in ((0.0, 1), (1.0, 51**0.5)):
        theta = hasher.scale / 8 * (beta * u).tanh() @ (beta * u).tanh().T
        same = batch.y[:, None] == batch.y
        expected = (
            F.softplus(-theta)[same & ~torch.eye(20, dtype=bool)].mean() + F.softplus(theta)[~same].mean()
        )
        torch.testing.assert_close(
            hasher.loss(u, task.batch(batch.rows, progress), model.parts).mean(), expected
        )


def test_adsh_equals_the_objective_with_the_full_similarity_matrix():
    hasher, model, batch, task = setting("adsh")
    same = batch.y[:, None] == batch.y
    similarity = torch.where(same, 1.0, -same.sum() / (~same).sum())
    u = model.network(batch.x).detach()

    def objective():
        codes = model.parts.codes
        return (u.tanh() @ codes.T - 8 * similarity).square().sum() + hasher.gamma * (
            codes - u.tanh()
        ).square().sum()

    torch.testing.assert_close(hasher.loss(u, batch, model.parts).sum(), objective() / (20 * 8**2))
    before = objective()
    with torch.no_grad():
        hasher.refresh(model, task, 20)
    assert objective() <= before


def test_adsh_keeps_learned_codes_only_on_request():
    assert not hasattr(mb.create("adsh", steps=5).fit(X, Y), "training_codes_")
    assert mb.create("adsh", steps=5, learned_database=True).fit(X, Y).training_codes_.shape == (20, 32)


def test_lthnet_remembers_centroids_and_diverse_members():
    members = torch.tensor([[1.0, 0, 0]] * 8 + [[1, 1, 0], [1, 0, 2]])
    torch.testing.assert_close(
        diverse_prototypes(members, 2), torch.stack([members.mean(0), members[9], members[8]])
    )
    _, model, batch, _ = setting("lthnet")
    head = model.network.head
    torch.testing.assert_close(head.memory[4], head.embed(batch.x)[Y == 1].mean(dim=0))
    before = head(batch.x)
    head.memory = 0 * head.memory
    assert not torch.allclose(head(batch.x), before)


def test_logit_adjustment_raises_the_loss_of_rare_classes_only():
    plain, model, batch, _ = setting("latent")
    u = torch.zeros(20, 8)
    change = mb.create("latent", logit_adjust=1.0).loss(u, batch, model.parts) - plain.loss(
        u, batch, model.parts
    )
    assert change[Y == 2].min() > 0 > change[Y == 0].max()


def test_metahash_learns_to_discount_wrong_labels():
    rng = np.random.default_rng(0)
    y = np.arange(900) % 3
    x = 2 * np.eye(10)[y] + 0.5 * rng.normal(size=(900, 10))
    noisy = np.where((np.arange(900) >= 60) & (rng.random(900) < 0.4), (y + 1) % 3, y)
    hasher = mb.create("metahash", bits=8, steps=150, hidden=32, meta_lr=3e-3).fit(
        x, noisy, meta=np.arange(60)
    )
    curves = hasher.diagnostics()
    (weights,) = curves["weight_curve"]["weight"]
    assert weights[0] > 2 * weights[-1]
    assert len(curves["class_weights"]) == 3


def test_a_fitted_deep_hasher_can_be_copied_and_an_inflated_file_is_refused(tmp_path):
    hasher = mb.create("metahash", steps=2, hidden=8).fit(X, Y)
    assert np.array_equal(copy.deepcopy(hasher).transform(X), hasher.transform(X))
    hasher.set_params(hidden=2**16).save(tmp_path / "hasher")
    with pytest.raises(mb.InputError, match="fewer weights"):
        mb.load(tmp_path / "hasher")
