import logging

import numpy as np
import pytest
import torch

import metahash_bench as mb
from metahash_bench.training import trainer
from metahash_bench.training.module import HashingModule

Y = np.repeat([0, 1, 2], [40, 15, 5])
X = (2 * np.eye(16)[Y] + np.random.default_rng(0).normal(size=(60, 16))).astype(np.float32)


@pytest.fixture
def interrupt(monkeypatch):
    """Checkpoint every round, and press Ctrl-C once, in the third. Returns the steps that were started."""
    monkeypatch.setattr(trainer, "CHECKPOINT_SECONDS", 0)
    training_step, started = HashingModule.training_step, []

    def step(self, batch):
        started.append(self.global_step)
        if len(started) == 45:
            raise KeyboardInterrupt
        return training_step(self, batch)

    monkeypatch.setattr(HashingModule, "training_step", step)
    return started


@pytest.mark.parametrize(
    "name", [name for name in mb.list_methods() if isinstance(mb.create(name), mb.DeepHasher)]
)
def test_a_resumed_training_equals_an_unbroken_one(name, device, interrupt, tmp_path):
    def fit(checkpoint):
        hasher = mb.create(name, steps=65, hidden=16, batch_size=16, device=device)
        return hasher.fit(X, Y, checkpoint=checkpoint)

    with pytest.raises(KeyboardInterrupt):
        fit(tmp_path / "checkpoint")
    resumed = fit(tmp_path / "checkpoint")
    assert interrupt == [*range(45), *range(40, 65)]
    unbroken = fit(None)
    torch.testing.assert_close(resumed.network_.state_dict(), unbroken.network_.state_dict(), rtol=0, atol=0)
    assert resumed.diagnostics() == unbroken.diagnostics()


def test_foreign_checkpoints_are_refused(monkeypatch, tmp_path):
    monkeypatch.setattr(trainer, "CHECKPOINT_SECONDS", 0)
    path = tmp_path / "checkpoint"
    mb.create("csq", steps=2).fit(X, Y, checkpoint=path)
    with pytest.raises(mb.InputError, match="other data or settings"):
        mb.create("csq", steps=2).fit(X + 1, Y, checkpoint=path)
    torch.save({"version": 99}, path)
    with pytest.raises(mb.InputError, match="format version 99"):
        mb.create("csq", steps=2).fit(X, Y, checkpoint=path)
    torch.save({"version": 1, "object": tmp_path}, path)
    with pytest.raises(mb.InputError, match="not a training checkpoint"):
        mb.create("csq", steps=2).fit(X, Y, checkpoint=path)


def test_diverged_training_gives_no_hasher():
    hasher = mb.create("dpsh", steps=40, lr=1e30)
    with pytest.raises(mb.Diverged, match="NaN or infinite"):
        hasher.fit(X, Y)
    assert not hasattr(hasher, "network_")


def test_training_is_silent_and_leaves_the_random_state_alone(capfd, recwarn):
    state, log = torch.get_rng_state(), logging.getLogger("pytorch_lightning")
    mb.create("metahash", steps=2).fit(X, Y)
    assert log.level == logging.INFO
    assert torch.equal(torch.get_rng_state(), state)
    assert capfd.readouterr() == ("", "")
    assert not [warning for warning in recwarn if warning.category is not DeprecationWarning]


@pytest.mark.parametrize("unit_length", [False, True])
def test_features_are_centred_however_far_from_zero_they_lie(unit_length):
    x = np.random.default_rng(0).normal(loc=50, size=(200, 8)).astype(np.float32)
    hasher = mb.create("latent", steps=1, unit_length=unit_length).fit(x, np.arange(200) % 2)
    seen = hasher.network_.features(torch.from_numpy(x))
    assert seen.mean(dim=0).norm() < 0.1 * seen.norm(dim=1).mean()
