"""The one LightningModule: every deep method, weighted or not, trains here."""

import math
from contextlib import nullcontext

import numpy as np
import torch
from pytorch_lightning import LightningModule
from torch import Tensor

from metahash_bench.errors import Diverged, InputError
from metahash_bench.training.finetune import default_rate, twice_differentiable
from metahash_bench.training.meta import MetaGradient, evaluating
from metahash_bench.training.networks import Model
from metahash_bench.training.optimizer import FusedAdamW
from metahash_bench.training.recipe import Recipe
from metahash_bench.training.tangents import use_lean_layers
from metahash_bench.training.task import Batch, RowStream, Task
from metahash_bench.training.weighting import Rule, normalised

STEPS_PER_ROUND = 20
WARM_UP = 0.05  # of the steps


class HashingModule(LightningModule):
    """A Lightning batch is a round of 20 optimiser steps, since a step on features takes about a millisecond.

    Each round seeds itself, so a training that resumes at any round repeats the unbroken one exactly.
    """

    history: Tensor

    def __init__(self, hasher: Recipe, model: Model, rule: Rule, task: Task) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.hasher, self.model, self.rule, self.task = hasher, model, rule, task
        self.rounds = math.ceil(hasher.steps / STEPS_PER_ROUND)
        self.register_buffer("history", torch.zeros(self.rounds, 2))  # mean loss and meta loss
        self.stream = RowStream(np.arange(task.n), (hasher.seed, 0), rule.shares)
        self.meta_stream = RowStream(task.meta_rows, (hasher.seed, 1))
        self.to(task.device)

        self.meta_params = (
            [*rule.parameters(), *hasher.meta_parameters(model.parts)] if hasher.meta_lr else []
        )
        outer = {id(p) for p in hasher.meta_parameters(model.parts)}
        backbone = [p for p in model.network.backbone.parameters() if p.requires_grad]
        others = outer | set(map(id, backbone))
        head = [p for p in model.parameters() if p.requires_grad and id(p) not in others]
        backbone_lr = default_rate(backbone) if hasher.backbone_lr is None else hasher.backbone_lr
        groups = [{"params": head, "lr": hasher.lr}, {"params": backbone, "lr": backbone_lr}]
        self.steppers = [FusedAdamW(groups, weight_decay=hasher.weight_decay)]
        if self.meta_params:
            use_lean_layers(model)
            paces: dict[Tensor, float] = dict.fromkeys(backbone, backbone_lr / (hasher.lr or 1))
            self.meta_gradient = MetaGradient(model, self.meta_params, paces)
            # The meta-gradient carries the learning rate as a factor, and would drown in Adam's usual eps.
            self.steppers.append(
                FusedAdamW([{"params": self.meta_params}], lr=hasher.meta_lr, eps=1e-14, weight_decay=0)
            )

    def configure_optimizers(self) -> list[FusedAdamW]:
        return self.steppers

    def steps_of(self, number: int) -> range:
        return range(number * STEPS_PER_ROUND, min((number + 1) * STEPS_PER_ROUND, self.hasher.steps))

    def training_step(self, number: int) -> None:
        hasher, task, steps = self.hasher, self.task, self.steps_of(number)
        torch.manual_seed(np.random.SeedSequence([hasher.seed, number]).generate_state(1)[0])
        with torch.no_grad(), evaluating(list(self.model.modules())):
            hasher.refresh(self.model, task, steps.start)
        rows = self._draw(self.stream, steps, hasher.batch_size)
        meta_rows = self._draw(self.meta_stream, steps, min(hasher.meta_batch_size, len(task.meta_rows)))
        losses, meta_losses = [], []
        with twice_differentiable() if self.meta_params else nullcontext():
            for step, chosen, meta_chosen in zip(steps, rows, meta_rows, strict=True):
                done = step / hasher.steps
                learns = self.meta_params and hasher.learns_at(step)
                meta_batch = task.batch(meta_chosen, done, meta=True) if learns else None
                loss, meta_loss = self.step(task.batch(chosen, done, augment=True), meta_batch)
                losses.append(loss)
                meta_losses += [] if meta_loss is None else [meta_loss]
        self.history[number] = self.history[number - 1]  # a round without a meta step repeats the last value
        for column, values in enumerate(filter(None, (losses, meta_losses))):
            self.history[number, column] = torch.stack(values).mean()
        if not self.history[number].isfinite().all():
            raise Diverged(f"the loss became NaN or infinite by step {steps.stop}; try a lower lr")

    def step(self, batch: Batch, meta_batch: Batch | None) -> tuple[Tensor, Tensor | None]:
        """The real step, after a trial step and meta update if there is a meta batch. Returns both losses."""
        factor = min(1, (batch.progress + 1 / self.hasher.steps) / WARM_UP)
        factor *= (1 + math.cos(math.pi * batch.progress)) / 2
        losses = self.model(batch)
        if losses.shape != batch.rows.shape:
            raise InputError(f"loss must return one value per row, not shape {tuple(losses.shape)}")
        values, meta_loss = losses.detach(), None
        if meta_batch is not None:
            shares = normalised(self.rule(values, batch.rows))
            meta_loss, gradients = self.meta_gradient(losses, shares, meta_batch, self.hasher.lr * factor)
            self.steppers[1].descend(gradients)
        with torch.no_grad():
            shares = normalised(self.rule(values, batch.rows))
        optimizer = self.steppers[0]
        optimizer.descend(
            torch.autograd.grad(losses, optimizer.params, shares, materialize_grads=True), factor
        )
        return values @ shares, meta_loss

    def _draw(self, stream: RowStream, steps: range, size: int) -> Tensor:
        rows = stream.take(steps.start * size, len(steps) * size)
        return torch.from_numpy(rows).to(self.task.device).view(len(steps), size)
