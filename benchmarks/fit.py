"""A deep method's whole fit on cached features, beside a plain Lightning module with a DataLoader."""

import tempfile
from collections.abc import Iterator

import numpy as np
import pytorch_lightning as pl
import torch
from torch import nn
from torch.nn import functional as F
from torch.utils.data import DataLoader, TensorDataset

import metahash_bench as mb
from benchmarks.timing import Row, race
from metahash_bench.training.module import WARM_UP
from metahash_bench.training.trainer import lightning_contained

ROWS, QUERIES, WIDTH, CLASSES = 10_000, 2000, 384, 100


class Plain(pl.LightningModule):
    """`latent` as the Lightning tutorial would write it, with the same network, schedule and steps."""

    def __init__(self, like: mb.DeepHasher) -> None:
        super().__init__()
        self.like = like
        layers = nn.Linear(WIDTH, like.hidden), nn.ReLU(), nn.Dropout(like.dropout)
        self.head = nn.Sequential(*layers, nn.Linear(like.hidden, like.bits))
        self.classifier = nn.Linear(like.bits, CLASSES)

    def training_step(self, batch: list[torch.Tensor]) -> torch.Tensor:
        loss = F.cross_entropy(self.classifier(2 * self.head(batch[0]).sigmoid() - 1), batch[1])
        self.log("loss", loss)
        return loss

    def configure_optimizers(self) -> object:
        like = self.like
        optimizer = torch.optim.AdamW(self.parameters(), like.lr, weight_decay=like.weight_decay)
        schedule = torch.optim.lr_scheduler.OneCycleLR(
            optimizer, like.lr, like.steps, pct_start=WARM_UP, cycle_momentum=False
        )
        return [optimizer], [{"scheduler": schedule, "interval": "step"}]


def rows() -> Iterator[Row]:
    rng = np.random.default_rng(0)
    y = rng.integers(CLASSES, size=ROWS + QUERIES)
    x = (0.3 * rng.normal(size=(CLASSES, WIDTH))[y] + 0.95 * rng.normal(size=(len(y), WIDTH))).astype("f")
    hasher = mb.create("latent")

    def ours() -> np.ndarray:
        return hasher.fit(x[:ROWS], y[:ROWS]).transform(x)

    def peer() -> np.ndarray:
        torch.manual_seed(0)
        module = Plain(hasher)
        data = TensorDataset(torch.from_numpy(x[:ROWS]), torch.from_numpy(y[:ROWS]))
        with tempfile.TemporaryDirectory() as folder, lightning_contained():
            options = {"enable_progress_bar": False, "enable_model_summary": False, "accelerator": "cpu"}
            trainer = pl.Trainer(max_steps=hasher.steps, default_root_dir=folder, **options)
            trainer.fit(module, DataLoader(data, hasher.batch_size, shuffle=True, drop_last=True))
        with torch.no_grad():
            return module.eval().head(torch.from_numpy(x)).numpy() > 0

    scores = [mb.evaluate(c[ROWS:], y[ROWS:], c[:ROWS], y[:ROWS]).map for c in (ours(), peer())]
    if abs(scores[0] - scores[1]) > 0.02:
        raise AssertionError(f"the two fits differ in mAP: {scores}")
    work = f"Whole fit of latent, {ROWS:,} x {WIDTH}, {hasher.steps:,} steps"
    note = "mAP {:.3f} against {:.3f}".format(*scores)
    yield race(work, ours, {"plain Lightning with a DataLoader": peer}, must=1.5, note=note)
