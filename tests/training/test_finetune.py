import numpy as np
import pytest
import torch

import metahash_bench as mb
from metahash_bench.training import finetune, recipe

Y = np.repeat([0, 1, 2], [40, 15, 5])
IMAGES = (np.random.default_rng(0).integers(0, 128, (60, 32, 32, 3)) + 127 * np.eye(3)[Y, None, None]).astype(
    "u1"
)


@pytest.fixture
def untrained_backbones(monkeypatch):
    create = recipe.create_backbone
    monkeypatch.setattr(recipe, "create_backbone", lambda name, size, _: create(name, size, False))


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
        return small(name, trial_step="all", **options).fit(IMAGES, Y)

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
    create = recipe.create_backbone

    def rate(scale, **settings):
        def scaled(name, size, _):
            body, *rest = create(name, size, False)
            for param in body.parameters():
                param.data *= scale
            return body, *rest

        monkeypatch.setattr(recipe, "create_backbone", scaled)
        return mb.HashingModule(small("csq", **settings), np.bincount(Y)).backbone_lr

    assert rate(2) == pytest.approx(2 * rate(1)) and rate(1) > 0
    assert rate(2, backbone_lr=1e-4) == 1e-4


def test_the_trial_step_moves_the_backbone_only_if_asked_and_at_its_rate(untrained_backbones):
    def meta_loss(trial_step, backbone_rate):
        hasher = small("metahash", trial_step=trial_step, dropout=0.0)
        module = mb.HashingModule(hasher, data=mb.HashingData(hasher, IMAGES, Y))
        module.reweighting.start()
        batches = (module.task.batch(torch.arange(start, 60, 6), meta=bool(start)) for start in (0, 1))
        return module.reweighting.step(*batches, [3e-3, backbone_rate])["meta_loss"].item()

    head_alone = meta_loss("head", 3e-3)
    assert meta_loss("all", 0.0) == pytest.approx(head_alone)
    assert meta_loss("all", 3e-3) != pytest.approx(head_alone)


FAMILIES = """test_convnext test_efficientnet test_byobnet test_nfnet mobilenetv3_small_050 lcnet_035
regnetx_002 torchvision/mobilenet_v3_small torchvision/shufflenet_v2_x0_5 torchvision/googlenet
torchvision/inception_v3"""


@pytest.mark.parametrize("backbone", FAMILIES.split())
def test_backbone_families_take_exact_meta_steps_and_load_whole(backbone, untrained_backbones, tmp_path):
    sizes = {"steps": 1, "batch_size": 2, "meta_batch_size": 2, "image_size": 80 if "v3" in backbone else 32}
    hasher = small("metahash", backbone=backbone, trial_step="all", precision="float32", **sizes)
    hasher.fit(IMAGES[::11], Y[::11]).save(tmp_path / "hasher")
    np.testing.assert_array_equal(mb.load(tmp_path / "hasher").embed(IMAGES[:2]), hasher.embed(IMAGES[:2]))


def test_streamed_images_train_like_cached_ones(untrained_backbones, monkeypatch):
    def fit():
        return small("csq").fit(IMAGES, Y).network_.state_dict()

    cached = fit()
    monkeypatch.setattr(finetune, "MAX_CACHED_BYTES", 0)
    torch.testing.assert_close(fit(), cached)
