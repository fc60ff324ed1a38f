"""The one LightningModule: every deep method, weighted or not, trains here, in the harness or outside it."""

import copy
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from pytorch_lightning import LightningModule
from torch import Tensor, nn

from metahash_bench.errors import InputError, Unsupported
from metahash_bench.hasher import create
from metahash_bench.limits import Count, check
from metahash_bench.training.datamodule import HashingData
from metahash_bench.training.finetune import Backbone, default_rate
from metahash_bench.training.meta import evaluating
from metahash_bench.training.networks import Model, Parts, feature_table
from metahash_bench.training.recipe import ROUND, Recipe
from metahash_bench.training.reweighting import Reweighting
from metahash_bench.training.task import Batch, Task
from metahash_bench.training.weighting import RULES

WARM_UP = 0.05  # of the steps
META_BUDGET = 200  # the weight net's rates add up to those of this many steps, however long the training
CALIBRATION_ROWS = 2048


class HashingModule(LightningModule):
    """A deep hasher's network, loss and weighting rule, for any Trainer. docs/lightning.md is its manual.

    Give the rows of each class, and the `width` of the features or of what `backbone` makes of a batch.
    Batches are then (x, y), or {"train": (x, y), "meta": (x, y)}. With `data`, give that to the Trainer too.
    """

    calibrated: Tensor

    def __init__(
        self,
        hasher: Recipe | Mapping[str, Any],
        class_counts: ArrayLike | None = None,
        width: int | None = None,
        backbone: nn.Module | None = None,
        data: HashingData | None = None,
    ) -> None:
        super().__init__()
        recipe = create(**hasher) if isinstance(hasher, Mapping) else hasher  # as a checkpoint holds it
        if not isinstance(recipe, Recipe):
            raise InputError(f"HashingModule trains deep methods, and {type(recipe).__name__} is none")
        if not recipe.supervised and recipe.weighting != "none":
            raise Unsupported(f"{recipe.name} uses no labels, and so no weighting")
        self.hasher = recipe
        self.task = data.task() if data else Task(_checked_counts(class_counts) if recipe.supervised else [1])
        task, self.own_backbone = self.task, backbone is not None
        if backbone is not None or recipe.backbone is None:
            check("width", width := width or (data.width if data else None), Count)
        with torch.random.fork_rng():
            torch.manual_seed(recipe.seed)
            network = recipe.network(width or 0, task.classes, backbone, pretrained=True)
            self.sample = torch.randperm(task.n)[:CALIBRATION_ROWS] if data else None
            task.width = len(network.standardise.mean)
            self.model = Model(network, Parts(recipe.parts(task)), recipe.losses).train()
            self.rule = RULES[recipe.weighting](task)
        exposure = self.rule.class_exposure(task)
        task.log_prior = (exposure / exposure.sum()).log()
        self.reweighting = Reweighting(recipe, self.model, self.rule)
        self.meta_params = self.reweighting.params
        self.register_buffer("calibrated", torch.tensor(False))
        self.logs = True  # a step on features takes about as long as logging it
        self.input_shape: tuple[int, ...] = ()
        rate = recipe.backbone_lr
        self.backbone_lr = default_rate(list(network.backbone.parameters())) if rate is None else rate
        # Lightning reads these three from the arguments' names. As plain data, a checkpoint can hold them.
        hasher = {"name": getattr(recipe, "name", ""), **recipe.get_params()}
        class_counts, width = task.counts.tolist(), task.width
        self.save_hyperparameters(ignore=["backbone", "data"])

    def forward(self, x: Tensor) -> Tensor:
        """Real-valued outputs (n, bits), whose signs are the code."""
        return self.model.network(x)

    def to_hasher(self, mean: Any = None, std: Any = None) -> Any:
        """A fitted copy of the hasher. An own backbone on images needs its inputs' `mean` and `std`."""
        if not self.calibrated:
            raise InputError("the module has not been trained")
        hasher, network = copy.copy(self.hasher), copy.deepcopy(self.model.network).float().eval()
        takes_images = len(self.input_shape) != 1
        if self.own_backbone and takes_images:
            if mean is None or std is None or self.input_shape != (3, *[self.input_shape[-1]] * 2):
                raise InputError(
                    "a hasher gives its backbone square RGB images, as (pixels / 255 − mean) / std; "
                    f"pass mean and std, and train on such images (these have shape {self.input_shape})"
                )
            network.backbone = Backbone(network.backbone, mean, std, hasher.precision, False).to(self.device)
            hasher.set_params(backbone="own", image_size=self.input_shape[-1])
        hasher.adopt(
            network, self.task.classes, 0 if takes_images else self.input_shape[0], self.own_backbone
        )
        return hasher

    def configure_optimizers(self) -> Any:
        self.total_steps = (
            steps if math.isfinite(steps := self.trainer.estimated_stepping_batches) else self.hasher.steps
        )
        backbone = [p for p in self.model.network.backbone.parameters() if p.requires_grad]
        others = set(map(id, backbone))
        head = [p for p in self.model.parameters() if p.requires_grad and id(p) not in others]
        groups: list[dict[str, Any]] = [{"params": head}]
        groups += [{"params": backbone, "lr": self.backbone_lr}] if backbone else []
        # Under mixed precision, Lightning cannot clip the gradients of a fused optimiser.
        fused = not (self.trainer.gradient_clip_val and "mixed" in self.trainer.precision)
        self.optimizer = torch.optim.AdamW(
            groups, self.hasher.lr, weight_decay=self.hasher.weight_decay, fused=fused
        )
        schedule = torch.optim.lr_scheduler.LambdaLR(
            self.optimizer, lambda step: _factor(step, self.total_steps)
        )
        return [self.optimizer], [{"scheduler": schedule, "interval": "step"}]

    def on_fit_start(self) -> None:
        self.task.move(self.device)
        self.reweighting.start(self.trainer.strategy if self.trainer.world_size > 1 else None)
        self._is_new_fit = True

    def on_validation_start(self) -> None:
        self.task.move(self.device)

    def training_step(self, batch: Any) -> dict[str, Tensor]:
        step, given = self.global_step, batch if isinstance(batch, Mapping) else {"train": batch}
        if "train" not in given or (self.meta_params and "meta" not in given):
            raise InputError(
                f"with weighting={self.hasher.weighting}, give the Trainer "
                + ('{"train": loader, "meta": meta_loader}' if self.meta_params else "one loader")
            )
        progress = min(step / self.total_steps, 1)
        if self._is_new_fit:
            self._begin(given["train"])
        if self._is_new_fit or step % ROUND == 0:
            with torch.no_grad(), evaluating(list(self.model.modules())):
                self.hasher.refresh(self.model, self.task, step)
        learns = self.meta_params and step % self.hasher.meta_every == 0
        meta_batch = self._batch(given["meta"], progress, meta=True) if learns else None
        rates = [group["lr"] for group in self.optimizer.param_groups]
        meta_steps = self.total_steps * self.trainer.accumulate_grad_batches / self.hasher.meta_every
        pace = _factor(step, self.total_steps) * META_BUDGET / max(meta_steps, 1)
        outputs = self.reweighting.step(self._batch(given["train"], progress), meta_batch, rates, pace)
        self._is_new_fit = False
        if self.logs:
            logged = {"train_loss" if name == "loss" else name: value for name, value in outputs.items()}
            self.log_dict(logged, prog_bar=True, sync_dist=True)
        return outputs

    def validation_step(self, batch: Any) -> Tensor:
        """Logs the loss without weights or logit adjustment."""
        loss = self.model(rows := self._batch(batch, 1.0, meta=True)).mean()
        self.log("val_loss", loss, batch_size=len(rows.y), prog_bar=True, sync_dist=True)
        return loss

    def predict_step(self, batch: Any) -> Tensor:
        """Boolean codes."""
        return self(batch if isinstance(batch, Tensor) else batch[0]) > 0

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["hashing"] = {"meta": self.reweighting.state_dict(), "input_shape": self.input_shape}

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.reweighting.load_state_dict(checkpoint["hashing"]["meta"])
        self.input_shape = tuple(checkpoint["hashing"]["input_shape"])

    def _batch(self, given: Any, progress: float, *, meta: bool = False) -> Batch:
        if isinstance(given, Tensor) and self.task.has_table:
            return self.task.batch(given, progress, meta=meta, augment=not meta)
        if not self.hasher.supervised:
            x = given if isinstance(given, Tensor) else given[0]
            given = x, x.new_zeros(len(x))
        if not isinstance(given, list | tuple) or len(given) != 2:
            raise InputError("a loader must give batches of (x, y)")
        x, y = given[0], given[1][:, 0] if given[1].shape[1:] == (1,) else given[1]
        if y.ndim == 2 and not self.hasher.multilabel:
            raise Unsupported(f"{self.hasher.name} needs exactly one label per image")
        classes = self.task.classes
        if y.shape[1:] != (classes,) and (y.ndim != 1 or ((y < 0) | (y >= classes) | (y % 1 != 0)).any()):
            raise InputError(
                f"labels must be class numbers from 0 to {classes - 1}, or {classes} columns of 0 and 1"
            )
        return self.task.batch_of(x, y.long() if y.ndim == 1 else y, progress, meta)

    @torch.no_grad()
    def _begin(self, given: Any) -> None:
        """Centre and scale the features by a sample of the table, or else by the first batch."""
        network, x = self.model.network, self._batch(given, 0, meta=True).x
        self.input_shape = tuple(x.shape[1:])
        if self.calibrated:
            return
        with evaluating(list(network.modules())):
            if (features := network.backbone(x)).shape[1:] != (self.task.width,):
                raise InputError(
                    f"width is {self.task.width}, but the features have shape {tuple(features.shape)}"
                )
            if self.sample is not None:
                features = feature_table(network, self.task, self.sample.to(self.device), raw=True)
            elif self.trainer.world_size > 1:
                features = self.trainer.strategy.all_gather(features).flatten(0, 1)
        network.standardise.calibrate(features, self.hasher.input_scale)
        self.calibrated.fill_(True)


def _factor(step: int, steps: float) -> float:
    """Warm-up, then cosine decay."""
    return min(1, (step + 1) / steps / WARM_UP) * (1 + math.cos(math.pi * min(step / steps, 1))) / 2


def _checked_counts(class_counts: ArrayLike | None) -> np.ndarray:
    counts = np.asarray(class_counts if class_counts is not None else [])
    if counts.ndim != 1 or len(counts) < 2 or counts.dtype.kind not in "iuf" or not (counts > 0).all():
        raise InputError(
            "class_counts must give the training rows of two or more classes, none of them empty"
        )
    return counts
