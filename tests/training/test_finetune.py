import numpy as np
import pytest
import torch

import metahash_bench as mb
from metahash_bench.data.images.collection import ArrayImages
from metahash_bench.training import finetune

Y = np.repeat([0, 1, 2], [40, 15, 5])
IMAGES = (np.random.default_rng(0).integers(0, 128, (60, 32, 32, 3)) + 127 * np.eye(3)[Y, None, None]).astype(
    "u1"
)


@pytest.fixture
def untrained_backbones(monkeypatch):
    create = finetune.create_backbone
    monkeypatch.setattr(finetune, "create_backbone", lambda name, size, _: create(name, size, False))


def small(name, **settings):
    sizes = {"steps": 3, "batch_size": 8, "meta_batch_size": 6, "image_size": 32}
    return mb.create(name, **sizes | {"backbone": "test_resnet", "device": "cpu"} | settings)


@pytest.mark.parametrize(
    ("name", "backbone", "precision"),
    [
        ("metahash", "test_resnet", "float32"),
        ("metahash", "test_resnet", "bfloat16"),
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
        options = {"backbone": backbone, "precision": precision, "backbone_lr": backbone_lr, "device": device}
        return small(name, **options).fit(IMAGES, Y)

    hasher, frozen = fit(1e-3), fit(0.0)
    assert not torch.equal(
        next(hasher.network_.backbone.parameters()), next(frozen.network_.backbone.parameters())
    )
    hasher.save(tmp_path / "hasher")
    assert np.array_equal(mb.load(tmp_path / "hasher").transform(IMAGES), hasher.transform(IMAGES))
    assert np.array_equal(hasher.transform_embedded(hasher.embed(IMAGES)), hasher.transform(IMAGES))


@pytest.mark.parametrize("name", ["csq", "metahash", "lthnet"])
@pytest.mark.parametrize(("settings", "updates"), [({}, 0), ({"freeze_norm": False}, 3)])
def test_batchnorm_statistics_move_only_if_asked_and_once_a_step(
    name, settings, updates, untrained_backbones
):
    backbone = small(name, **settings).fit(IMAGES, Y).network_.backbone
    norms = [layer for layer in backbone.modules() if isinstance(layer, torch.nn.BatchNorm2d)]
    assert {int(layer.num_batches_tracked) for layer in norms} == {updates}
    assert any(layer.running_mean.any() for layer in norms) == bool(updates)
    assert any(layer.bias.any() for layer in norms)


def test_the_backbones_default_rate_follows_its_weights(monkeypatch):
    create = finetune.create_backbone

    def rate(scale, **settings):
        def scaled(name, size, _):
            body, *rest = create(name, size, False)
            for param in body.parameters():
                param.data *= scale
            return body, *rest

        monkeypatch.setattr(finetune, "create_backbone", scaled)
        module = small("csq", **settings).build(mb.TrainingSet(ArrayImages(IMAGES), Y))
        return module.steppers[0].param_groups[1]["lr"]

    assert rate(2) == pytest.approx(2 * rate(1)) and rate(1) > 0
    assert rate(2, backbone_lr=1e-4) == 1e-4


def test_the_trial_step_leaves_a_backbone_that_does_not_train(untrained_backbones):
    def meta_loss(backbone_lr, detached):
        hasher = small("metahash", backbone_lr=backbone_lr, dropout=0.0)
        module = hasher.build(mb.TrainingSet(ArrayImages(IMAGES), Y))
        if detached:
            module.model.network.backbone.register_forward_hook(lambda _layer, _inputs, out: out.detach())
        rows = torch.arange(0, 60, 6)
        return module.step(module.task.batch(rows, 0.5), module.task.batch(rows + 1, meta=True))[1].item()

    head_alone = meta_loss(0.0, detached=True)
    assert meta_loss(0.0, detached=False) == pytest.approx(head_alone)
    assert meta_loss(3e-3, detached=False) != pytest.approx(head_alone)


def test_streamed_images_train_like_cached_ones(untrained_backbones, monkeypatch):
    def fit():
        return small("csq").fit(IMAGES, Y).network_.state_dict()

    cached = fit()
    monkeypatch.setattr(finetune, "MAX_CACHED_BYTES", 0)
    torch.testing.assert_close(fit(), cached)
