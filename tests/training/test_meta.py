import copy

import numpy as np
import pytest
import torch
from torch import nn
from torch.func import functional_call

import metahash_bench as mb
from metahash_bench.training import weighting
from metahash_bench.training.meta import influence
from metahash_bench.training.networks import Dropout
from metahash_bench.training.sampling import RowStream
from metahash_bench.training.weighting import RULES

DEEP = [
    name for name in mb.list_methods() if isinstance(h := mb.create(name), mb.DeepHasher) and h.supervised
]
RATE = 0.1
Y = np.repeat([0, 1, 2, 3], [200, 60, 12, 10])
X = (2 * np.eye(16)[Y] + np.random.default_rng(0).normal(size=(len(Y), 16))).astype(np.float32)


class Regression(nn.Module):
    slow_start = False

    def __init__(self, *layers):
        super().__init__()
        self.layers = nn.Sequential(*layers).double()

    def forward(self, batch):
        return (self.layers(batch[:, :3])[:, 0] - batch[:, 3]).square()


def problem(*layers):
    net = nn.Sequential(nn.Linear(1, 5), nn.Tanh(), nn.Linear(5, 1), nn.Sigmoid()).double()
    return Regression(*layers), net, torch.randn(4, 4).double(), torch.randn(2, 4).double()


def paces(model):
    """With `slow_start`, the layers before the last train more slowly, as a backbone does."""
    return dict.fromkeys(model.layers[:-1].parameters(), 0.3) if model.slow_start else {}


def normalised(weights):
    return weights / weights.sum()


def ours(model, net, batch, meta_batch):
    losses = model(batch)
    shares = normalised(net(losses.detach()[:, None])[:, 0])
    rates = {name: RATE * paces(model).get(p, 1) for name, p in model.named_parameters()}
    found = influence(model, rates, losses, shares, meta_batch)
    return list(torch.autograd.grad(shares, net.parameters(), found.by_share))


def unrolled(model, net, batch, meta_batch):
    """The meta loss by plain double backward, on a copy of the model."""
    model = copy.deepcopy(model)
    params = dict(model.named_parameters())
    losses = model(batch)
    weights = net(losses.detach()[:, None])[:, 0]
    slopes = torch.autograd.grad(losses @ weights / weights.sum(), params.values(), create_graph=True)
    trial = {
        name: p - RATE * paces(model).get(p, 1) * slope
        for (name, p), slope in zip(params.items(), slopes, strict=True)
    }
    return functional_call(model.eval(), trial, meta_batch).mean()


def test_the_meta_gradient_matches_finite_differences():
    torch.manual_seed(0)
    model, net, *batches = problem(nn.Linear(3, 1))
    gradient = ours(model, net, *batches)[0]
    differences = torch.zeros(5).double()
    for unit in range(5):
        for sign in (1, -1):
            moved = copy.deepcopy(net)
            moved[0].weight.data[unit] += sign * 1e-6
            differences[unit] += sign * unrolled(model, moved, *batches).item() / 2e-6
    assert gradient.abs().max() > 1e-4
    torch.testing.assert_close(gradient[:, 0], differences, rtol=1e-5, atol=1e-9)


def dense():
    return [nn.Linear(3, 6), nn.BatchNorm1d(6), nn.ReLU(), nn.Linear(6, 1)]


def convolutional():
    block = [nn.BatchNorm2d(4), nn.ReLU(inplace=True), nn.Conv2d(4, 4, 3, 2, 1, groups=2), nn.BatchNorm2d(4)]
    start = [nn.Unflatten(1, (1, 3, 1)), nn.Conv2d(1, 4, 3, padding=1, bias=False)]
    return [*start, *block, nn.Flatten(), nn.Linear(8, 1)]


def frozen_norm():
    layers = convolutional()
    for layer in layers:
        if isinstance(layer, nn.BatchNorm2d):
            layer.eval().running_mean.normal_(0, 0.2)
            layer.running_var.uniform_(0.5, 2)
    return layers


@pytest.mark.parametrize("layers", [dense, convolutional, frozen_norm])
def test_it_matches_plain_double_backward_and_the_trial_step_changes_nothing(layers):
    torch.manual_seed(0)
    model, net, batch, meta_batch = problem(*layers())
    model.slow_start, modes = layers is not dense, [module.training for module in model.modules()]
    expected = torch.autograd.grad(unrolled(model, net, batch, meta_batch), net.parameters())
    one_forward_pass = copy.deepcopy(model)
    one_forward_pass(batch)
    torch.testing.assert_close(ours(model, net, batch, meta_batch), list(expected))
    torch.testing.assert_close(model.state_dict(), one_forward_pass.state_dict(), rtol=1e-12, atol=0)
    assert [module.training for module in model.modules()] == modes
    assert all(param.grad is None for param in model.parameters())


class TwoViews(mb.DeepHasher):
    """Runs the network twice in one loss."""

    def losses(self, model, batch):
        first, second = model.network(batch.x), model.network(batch.x.flip(1))
        return (first - second).square().mean(dim=1) + (first[:, :4] - batch.target).square().mean(dim=1)


class PartTwice(mb.DeepHasher):
    def parts(self, task):
        return {"classifier": nn.Linear(self.bits, task.classes)}

    @mb.row_by_row
    def loss(self, u, batch, parts):
        return (parts.classifier(u.tanh()) * parts.classifier(u) - batch.target).square().mean(dim=1)


@pytest.fixture
def double():
    torch.set_default_dtype(torch.float64)
    yield
    torch.set_default_dtype(torch.float32)


def compare_with_double_backward(hasher, backbone=None):
    module = mb.HashingModule(hasher, width=16, backbone=backbone, data=mb.HashingData(hasher, X, Y)).double()
    model, task, rule, reweighting = module.model, module.task, module.rule, module.reweighting
    task.counts = task.counts.double()
    with torch.no_grad():
        hasher.refresh(model, task, 0)
    reweighting.start()
    nn.init.normal_(rule.net[2].weight, std=0.05)
    batch, meta_batch = (
        task.batch(torch.arange(0, 282, 9), 0.5),
        task.batch(torch.arange(4, 282, 19), meta=True),
    )
    plain = copy.deepcopy(model)
    torch.manual_seed(0)
    found = reweighting.meta_gradients(*reweighting.meta_influence(batch, meta_batch, [RATE, RATE / 3])[1:])

    torch.manual_seed(0)
    losses = plain(batch)
    moved = {name: p for name, p in plain.named_parameters() if p.requires_grad}
    moved = {name: p for name, p in moved.items() if hasher.trial_step == "all" or "backbone" not in name}
    loss = losses @ normalised(rule(losses.detach(), batch.y))
    slopes = torch.autograd.grad(loss, moved.values(), create_graph=True, materialize_grads=True)
    trial = {
        name: p - (RATE / 3 if "backbone" in name else RATE) * slope
        for (name, p), slope in zip(moved.items(), slopes, strict=True)
    }
    expected = torch.autograd.grad(functional_call(plain.eval(), trial, meta_batch).mean(), rule.parameters())
    assert expected[0].abs().max() > 1e-9
    torch.testing.assert_close(found, list(expected), rtol=1e-6, atol=1e-12)


@pytest.mark.parametrize("method", [*DEEP, TwoViews, PartTwice])
def test_each_methods_meta_gradient_matches_plain_double_backward(method, double):
    settings = {"weighting": "meta", "bits": 8, "hidden": 12}
    compare_with_double_backward(mb.create(method, **settings) if method in DEEP else method(**settings))


@pytest.mark.parametrize("trial_step", ["head", "all"])
def test_so_does_that_of_a_backbone(trial_step, double):
    hasher = mb.create("metahash", bits=8, hidden=12, trial_step=trial_step)
    compare_with_double_backward(hasher, nn.Sequential(nn.Linear(16, 16), nn.Tanh()))


class OneLoss(mb.DeepHasher):
    repeat: bool = False

    def loss(self, u, batch, parts):
        loss = (u[:, :4] - batch.target).square().mean()
        return loss.expand(len(u)) if self.repeat else loss


@pytest.mark.parametrize("repeat", [False, True])
@pytest.mark.parametrize("rule", RULES)
def test_one_loss_for_the_batch_trains_unless_rows_must_be_weighted(rule, repeat):
    hasher = OneLoss(weighting=rule, repeat=repeat, steps=40, hidden=16)
    if rule in ("none", "balanced_sampling", "auto"):
        first, last = hasher.fit(X, Y).diagnostics()["history"]["loss"]
        assert last < first
    else:
        with pytest.raises(mb.Unsupported, match="a loss for each row"):
            hasher.fit(X, Y)


@pytest.mark.parametrize("hold_out", [False, True])
def test_meta_rows_can_stay_out_of_training(hold_out):
    seen = set()

    class Watching(OneLoss):
        def loss(self, u, batch, parts):
            seen.update(batch.rows.tolist())
            return super().loss(u, batch, parts)

    Watching(steps=5, hold_out_meta=hold_out).fit(X, Y, meta=[0, 200, 260, *range(272, 282)])
    assert set(range(len(Y))) - seen == ({0, 200, 260} if hold_out else set())


def test_a_constant_weight_net_trains_like_no_weights(monkeypatch):
    class Constant(weighting.MetaWeightNet):
        def curves(self, losses):
            return 0 * super().curves(losses) + 0.3

    monkeypatch.setitem(RULES, "meta", Constant)
    plain, weighted = (mb.create(name, steps=25, hidden=16).fit(X, Y) for name in ("latent", "metahash"))
    torch.testing.assert_close(weighted.network_.state_dict(), plain.network_.state_dict(), atol=1e-4, rtol=0)


def test_the_weight_net_starts_flat_and_moves_no_further_in_a_longer_training():
    def slope(steps, **settings):
        hasher = mb.create("metahash", steps=steps, hidden=16, **settings).fit(X, Y)
        return np.ptp(np.log(hasher.diagnostics()["weight_curve"]["weight"]))

    assert slope(5, meta_lr=0.0) == 0
    assert 0 < slope(600) < 3 * slope(60)


def task_of(x, y):
    return mb.HashingData(mb.create("latent"), x, y).task()


def rule_for(name):
    return RULES[name](task_of(X, Y))


def test_fixed_rules_follow_their_formulas():
    first, losses = torch.arange(4), torch.tensor([0.0, 0.5, 1.0, 9.0])
    counts = torch.tensor([200.0, 60, 12, 10])
    for name, expected in {
        "none": torch.ones(4),
        "inverse_frequency": 1 / counts,
        "effective_number": 1 / (1 - 0.999**counts),
        "focal": (1 - (-losses).exp()) ** 2,
    }.items():
        torch.testing.assert_close(normalised(rule_for(name)(losses, first)), normalised(expected))


def test_balanced_sampling_draws_classes_equally_often():
    drawn = RowStream(np.arange(len(Y)), (0, 0), rule_for("balanced_sampling").shares).take(0, 20_000)
    assert np.bincount(Y[drawn]) == pytest.approx([5000] * 4, rel=0.05)


def test_class_aware_weights_group_classes_by_size():
    assert rule_for("class_aware_meta").groups.tolist() == [0, 1, 2, 2]


@pytest.mark.parametrize("rule", RULES)
def test_every_rule_combines_with_every_deep_method(rule):
    for name in DEEP:
        hasher = mb.create(name, weighting=rule, steps=3, hidden=8, batch_size=32).fit(X, Y)
        assert np.isfinite(hasher.diagnostics()["history"]["loss"]).all()
        assert ("weight_curve" in hasher.diagnostics()) == rule.endswith("meta")


def test_a_drawn_meta_set_is_balanced():
    rows = task_of(X[:-7], Y[:-7]).table.meta_rows
    assert np.bincount(Y[rows]).tolist() == [10] * 4


def test_an_epoch_holds_each_row_once_and_any_stretch_can_be_had_again():
    stream = RowStream(np.arange(7), (0, 0))
    whole = stream.take(0, 35)
    assert (np.sort(whole.reshape(5, 7)) == np.arange(7)).all()
    assert np.array_equal(stream.take(10, 20), whole[10:30])


def test_dropout_drops_its_share_and_keeps_the_mean():
    torch.manual_seed(0)
    dropped = Dropout(0.25)(torch.ones(301, 333))
    assert (dropped == 0).float().mean() == pytest.approx(0.25, abs=0.01)
    assert dropped.mean() == pytest.approx(1, abs=0.01)
