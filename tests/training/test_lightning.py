"""`mb.HashingModule` under a Trainer, loaders and backbone of the user's own."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from pytorch_lightning import Trainer
from pytorch_lightning.callbacks import EarlyStopping, LambdaCallback, ModelCheckpoint
from pytorch_lightning.loggers import CSVLogger
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import metahash_bench as mb

Y = np.repeat([0, 1, 2], [40, 16, 8])
X = (4 * np.eye(16)[Y] + np.random.default_rng(0).normal(size=(64, 16))).astype(np.float32)
COUNTS = np.bincount(Y)
QUIET = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False, "accelerator": "cpu"}
NEED_THE_TABLE = {"achnet", "crh", "shc", "adsh", "lthnet", "metahash_plus"}


def loader(x=X, y=Y, **options):
    return DataLoader(TensorDataset(torch.as_tensor(x), torch.as_tensor(y)), 16, **options)


def loaders(x=X):
    return {"train": loader(x, shuffle=True), "meta": loader(x[::4], Y[::4])}


def module_of(name="metahash", backbone=None, **settings):
    torch.manual_seed(0)
    return mb.HashingModule(mb.create(name, bits=16, hidden=16, lr=0.02, **settings), COUNTS, 16, backbone)


def fit(module, data, **options):
    (trainer := Trainer(**{"max_steps": 40} | QUIET | options)).fit(module, data)
    return trainer


def quality(codes):
    return mb.evaluate(codes, Y, codes, Y).map


@pytest.mark.parametrize("name", [n for n in mb.list_methods() if isinstance(mb.create(n), mb.DeepHasher)])
def test_each_method_learns_from_a_loader_or_asks_for_the_table(name, device):
    if name in NEED_THE_TABLE:
        with pytest.raises(mb.Unsupported, match="HashingData"):
            fit(module_of(name), loader())
        hasher = mb.create(name, bits=16, hidden=16, lr=0.02, steps=40)
        module = mb.HashingModule(hasher, data=(data := mb.HashingData(hasher, X, Y)))
    else:
        module, data = module_of(name), loaders() if name == "metahash" else loader(shuffle=True)
    fit(module, data, accelerator=device)
    assert quality(module.to_hasher().transform(X)) > 0.8


def test_logs_checkpoints_and_early_stopping(tmp_path):
    best, module = ModelCheckpoint(tmp_path, monitor="val_loss"), module_of()
    callbacks = [best, EarlyStopping("val_loss", min_delta=10, patience=2)]
    options = {"logger": CSVLogger(tmp_path), "callbacks": callbacks, "enable_checkpointing": True}
    (trainer := Trainer(**QUIET | options, max_epochs=9, log_every_n_steps=1)).fit(
        module, loaders(), loader()
    )
    assert trainer.global_step == 12
    logged = pd.read_csv(Path(trainer.logger.log_dir, "metrics.csv")).count()
    assert logged[["train_loss", "meta_loss", "val_loss"]].tolist() == [12, 12, 3]
    restored = mb.HashingModule.load_from_checkpoint(best.best_model_path).to_hasher()
    predicted = torch.cat(trainer.predict(module, loader(), ckpt_path="best"))
    assert np.array_equal(restored.transform(X), predicted)


def test_a_trainers_checkpoint_resumes_the_weight_net_too(tmp_path):
    data, whole, resumed = (
        {"train": loader(), "meta": loader()},
        module_of(dropout=0.0),
        module_of(dropout=0.0),
    )
    saving = ModelCheckpoint(tmp_path, "{epoch}", save_top_k=-1)
    fit(whole, data, max_steps=-1, max_epochs=3, callbacks=[saving], enable_checkpointing=True)
    Trainer(max_epochs=3, **QUIET).fit(resumed, data, ckpt_path=tmp_path / "epoch=0.ckpt")
    torch.testing.assert_close(resumed.state_dict(), whole.state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize("precision", ["32-true", "bf16-mixed", "bf16-true", "64-true"])
@pytest.mark.parametrize("trial_step", ["head", "all"])
def test_precision_and_gradient_clipping(precision, trial_step, device):
    module, norms = module_of(backbone=nn.Linear(16, 16), trial_step=trial_step), []

    def watch(*_):
        norms.append(nn.utils.get_total_norm([p.grad for p in module.model.parameters()]).item())

    callbacks = [LambdaCallback(on_train_batch_end=watch)]
    fit(
        module,
        loaders(),
        accelerator=device,
        precision=precision,
        gradient_clip_val=0.01,
        callbacks=callbacks,
    )
    assert max(norms) == pytest.approx(0.01, rel=0.02)
    assert quality(module.to_hasher().transform(X)) > 0.85


def test_accumulated_gradients_count_as_one_step():
    trainer = fit(module := module_of(), loaders(), accumulate_grad_batches=2)
    assert trainer.current_epoch == 20 and quality(module.to_hasher().transform(X)) > 0.85


def test_a_module_with_an_own_backbone_becomes_a_hasher_that_saves_loads_and_indexes(device, tmp_path):
    def backbone():
        return nn.Sequential(nn.Conv2d(3, 16, 3), nn.BatchNorm2d(16), nn.AdaptiveAvgPool2d(1), nn.Flatten())

    pixels = (
        np.random.default_rng(0).integers(128, size=(64, 8, 8, 3)) + 127 * np.eye(3)[Y, None, None]
    ).astype("u1")
    x = (torch.tensor(pixels).permute(0, 3, 1, 2) / 255 - 0.5) / 0.25
    fit(module := module_of(backbone=backbone(), precision="float32"), loaders(x), accelerator=device)
    with pytest.raises(mb.InputError, match="pass mean and std"):
        module.to_hasher()
    module.to_hasher(0.5, 0.25).save(tmp_path / "hasher")
    with pytest.raises(mb.InputError, match="backbone="):
        mb.load(tmp_path / "hasher")
    hasher = mb.load(tmp_path / "hasher", backbone=backbone())
    assert np.array_equal(hasher.transform(pixels), module.eval()(x) > 0)

    for row in (0, 40, 56):
        (folder := tmp_path / "images" / str(Y[row])).mkdir(parents=True)
        Image.fromarray(pixels[row]).save(folder / "image.png")
    mb.ImageIndex.create(tmp_path / "index", hasher).add(tmp_path / "images")
    (match,) = mb.ImageIndex(tmp_path / "index", backbone=backbone()).search(Image.fromarray(pixels[41]), k=1)
    assert Path(match.path).parent.name == "1"


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (loader(), '"meta": meta_loader'),
        ({"train": loader(y=Y + 1), "meta": loader(y=Y + 3)}, "class numbers from 0 to 2"),
        (loaders(X[:, :5]), "width is 16"),
        ({"train": DataLoader(X), "meta": DataLoader(X)}, r"batches of \(x, y\)"),
    ],
)
def test_wrong_loaders_are_explained(data, message):
    with pytest.raises(mb.InputError, match=message):
        fit(module_of(), data)


def test_two_processes_train_like_one(tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo0" if sys.platform == "darwin" else "lo")
    subprocess.run([sys.executable, __file__, tmp_path / "two"], check=True, timeout=200)
    one, start = train_on(1), module_of(dropout=0.0).rule.state_dict()
    assert not torch.allclose(one["rule.net.2.weight"].float(), start["net.2.weight"])
    torch.testing.assert_close(torch.load(tmp_path / "two"), one, rtol=1e-4, atol=1e-6)


def train_on(processes):
    module, order = module_of(dropout=0.0), np.random.default_rng(0).permutation(64)
    rows = TensorDataset(torch.tensor(X[order]), torch.tensor(Y[order]))
    samplers = {"train": range(64), "meta": range(63, -1, -1)}
    trainer = Trainer(
        **QUIET,
        max_steps=12,
        devices=processes,
        strategy="ddp" if processes > 1 else "auto",
        precision="64-true",
        use_distributed_sampler=False,
    )
    rank = int(os.environ.get("LOCAL_RANK", 0))
    data = {k: DataLoader(rows, 16 // processes, sampler=s[rank::processes]) for k, s in samplers.items()}
    trainer.fit(module, data)
    return module.state_dict() if rank == 0 else None


if __name__ == "__main__" and (state := train_on(2)):
    torch.save(state, sys.argv[1])
