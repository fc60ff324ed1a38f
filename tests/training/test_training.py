import numpy as np
import pytest
import torch

import metahash_bench as mb
from metahash_bench.training import finetune, trainer
from metahash_bench.training.module import HashingModule
from metahash_bench.training.optimizer import FusedAdamW

Y = np.repeat([0, 1, 2], [40, 15, 5])
X = (2 * np.eye(16)[Y] + np.random.default_rng(0).normal(size=(60, 16))).astype(np.float32)
IMAGES = (np.random.default_rng(0).integers(0, 128, (60, 32, 32, 3)) + 127 * np.eye(3)[Y, None, None]).astype(
    "u1"
)
DEVICES = [
    "cpu",
    pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")),
]


@pytest.fixture
def untrained_backbones(monkeypatch):
    create = finetune.create_backbone
    monkeypatch.setattr(finetune, "create_backbone", lambda name, size, _: create(name, size, False))


@pytest.fixture
def interrupt(monkeypatch):
    """Checkpoint every round, and press Ctrl-C once, in the third. Returns the rounds that were started."""
    monkeypatch.setattr(trainer, "CHECKPOINT_SECONDS", 0)
    training_step, started = HashingModule.training_step, []

    def step(self, number):
        started.append(number)
        if len(started) == 3:
            raise KeyboardInterrupt
        training_step(self, number)

    monkeypatch.setattr(HashingModule, "training_step", step)
    return started


@pytest.mark.parametrize("device", DEVICES)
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
    assert interrupt == [0, 1, 2, 2, 3]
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
    state = torch.get_rng_state()
    mb.create("metahash", steps=2).fit(X, Y)
    assert torch.equal(torch.get_rng_state(), state)
    assert capfd.readouterr() == ("", "")
    assert not [warning for warning in recwarn if warning.category is not DeprecationWarning]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("name", "backbone", "precision"),
    [
        ("metahash", "test_resnet", "float32"),
        ("metahash", "test_vit", "float32"),
        ("metahash", "test_vit", "bfloat16"),
        ("metahash_plus", "test_resnet", "auto"),
        ("lthnet", "test_resnet", "auto"),
        ("adsh", "test_resnet", "auto"),
        ("csq", "torchvision/resnet18", "auto"),
    ],
)
def test_a_backbone_trains_saves_and_loads(name, backbone, precision, device, untrained_backbones, tmp_path):
    def fit(backbone_lr):
        sizes = {"steps": 3, "batch_size": 8, "meta_batch_size": 6, "image_size": 32}
        options = {"backbone": backbone, "precision": precision, "backbone_lr": backbone_lr, "device": device}
        return mb.create(name, **sizes, **options).fit(IMAGES, Y)

    hasher, frozen = fit(1e-3), fit(0.0)
    assert not torch.equal(
        next(hasher.network_.backbone.parameters()), next(frozen.network_.backbone.parameters())
    )
    for key, value in hasher.network_.state_dict().items():
        assert not key.endswith("num_batches_tracked") or value == 3
    hasher.save(tmp_path / "hasher")
    assert np.array_equal(mb.load(tmp_path / "hasher").transform(IMAGES), hasher.transform(IMAGES))
    assert len(hasher.embed(IMAGES)) == 60


def test_streamed_images_train_like_cached_ones(untrained_backbones, monkeypatch):
    def fit():
        hasher = mb.create("csq", backbone="test_resnet", image_size=32, steps=2, batch_size=8, device="cpu")
        return hasher.fit(IMAGES, Y).network_.state_dict()

    cached = fit()
    monkeypatch.setattr(finetune, "MAX_CACHED_BYTES", 0)
    torch.testing.assert_close(fit(), cached)


def test_the_lean_optimiser_equals_torchs_adamw_in_any_memory_layout():
    torch.manual_seed(0)
    start = torch.randn(4, 3, 2, 2).contiguous(memory_format=torch.channels_last)
    ours, theirs = (torch.nn.Parameter(start.clone()) for _ in range(2))
    lean, plain = FusedAdamW([{"params": [ours]}], lr=0.2), torch.optim.AdamW([theirs], 0.1)
    for _ in range(3):
        theirs.grad = torch.randn(4, 3, 2, 2)
        lean.descend([theirs.grad], factor=0.5)
        plain.step()
    torch.testing.assert_close(ours, theirs)
