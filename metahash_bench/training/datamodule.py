"""A whole training set in memory, as Lightning data. The harness feeds every deep method this way."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from pytorch_lightning import LightningDataModule
from torch import Tensor

from metahash_bench.data.images.collection import Images
from metahash_bench.hasher import TrainingSet
from metahash_bench.training.finetune import ImageFeed
from metahash_bench.training.networks import FeatureFeed
from metahash_bench.training.recipe import ROUND, Recipe
from metahash_bench.training.sampling import RowStream, draw_meta_set, outside_meta_set
from metahash_bench.training.task import Feed, Table, Task


class HashingData(LightningDataModule):
    """Takes what `hasher.fit` takes. An epoch is `hasher.steps` batches, which the processes of DDP share."""

    def __init__(
        self, hasher: Recipe, x: Any, y: ArrayLike | None = None, meta: ArrayLike | None = None
    ) -> None:
        super().__init__()
        self.hasher = hasher
        self.rows = x if isinstance(x, TrainingSet) else hasher.training_set(x, y, meta)
        x = self.rows.x
        if not hasher.supervised:  # its rows are one class
            self.rows = replace(self.rows, y=np.zeros(len(x), np.int64))
        self.width = 0 if isinstance(x, Images) else x.shape[1]
        self.feed: Feed = (
            ImageFeed(x, hasher.image_size, hasher.flip) if isinstance(x, Images) else FeatureFeed(x)
        )

    def task(self) -> Task:
        meta_rows = draw_meta_set(self.rows.y, self.hasher.seed) if self.rows.meta is None else self.rows.meta
        return Task(self.rows.counts, Table(self.feed, torch.tensor(self.rows.y), meta_rows))

    def train_dataloader(self) -> _Steps:
        return _Steps(self)


class _Steps:
    """The row numbers of each step, from the Trainer's step on. They depend on seed and step alone."""

    def __init__(self, data: HashingData) -> None:
        assert data.trainer is not None
        self.hasher, self.y, self.trainer = data.hasher, data.rows.y, data.trainer

    def __len__(self) -> int:
        return self.hasher.steps

    def __iter__(self) -> Iterator[dict[str, Tensor]]:
        hasher, trainer = self.hasher, self.trainer
        module: Any = trainer.lightning_module
        meta_rows, shares = module.task.table.meta_rows, module.rule.shares
        rows = np.flatnonzero(outside_meta_set(self.y, meta_rows) | (not hasher.hold_out_meta))
        streams = {"train": RowStream(rows, (hasher.seed, 0), None if shares is None else shares[rows])}
        streams |= {"meta": RowStream(meta_rows, (hasher.seed, 1))} if module.meta_params else {}
        sizes = {"train": hasher.batch_size, "meta": min(hasher.meta_batch_size, len(meta_rows))}
        first = trainer.global_step * trainer.accumulate_grad_batches
        for start in range(first, first + len(self), ROUND):
            drawn = {
                name: stream.take(start * sizes[name], ROUND * sizes[name])
                for name, stream in streams.items()
            }
            blocks = {name: torch.from_numpy(block).view(ROUND, -1) for name, block in drawn.items()}
            for step in range(min(ROUND, first + len(self) - start)):
                yield {
                    name: block[step, trainer.global_rank :: trainer.world_size]
                    for name, block in blocks.items()
                }
