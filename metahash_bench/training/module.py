"""The one LightningModule: every deep method, weighted or not, trains here."""

import math
from contextlib import nullcontext
from typing import TYPE_CHECKING

import numpy as np
import torch
from pytorch_lightning import LightningModule
from torch import Tensor

from metahash_bench.errors import Diverged, InputError
from metahash_bench.training.finetune import twice_differentiable
from metahash_bench.training.meta import evaluating, meta_gradient
from metahash_bench.training.networks import Model
from metahash_bench.training.task import Batch, RowStream, Task
from metahash_bench.training.weighting import Rule, normalised

if TYPE_CHECKING:
    from metahash_bench.training.deep import DeepHasher

STEPS_PER_ROUND = 20
WARM_UP = 0.05  # of the steps


class HashingModule(LightningModule):
    """A Lightning batch is a round of 20 optimiser steps, since a step on features takes about a millisecond.

    Each round seeds itself, so a training that resumes at any round repeats the unbroken one exactly.
    """

    history: Tensor

    def __init__(self, hasher: "DeepHasher", model: Model, rule: Rule, task: Task) -> None:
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
        self.params = {n: p for n, p in model.named_parameters() if p.requires_grad and id(p) not in outer}
        backbone = [p for name, p in self.params.items() if name.startswith("network.backbone.")]
        head = [p for name, p in self.params.items() if not name.startswith("network.backbone.")]
        groups = [{"params": head, "peak": hasher.lr}, {"params": backbone, "peak": hasher.backbone_lr}]
        self.steppers = [torch.optim.AdamW(groups, weight_decay=hasher.weight_decay, fused=True)]
        if self.meta_params:
            # The meta-gradient carries the learning rate as a factor, and would drown in Adam's usual eps.
            self.steppers.append(
                torch.optim.AdamW(self.meta_params, hasher.meta_lr, eps=1e-14, weight_decay=0, fused=True)
            )

    def configure_optimizers(self) -> list[torch.optim.AdamW]:
        return self.steppers

    def steps_of(self, number: int) -> range:
        return range(number * STEPS_PER_ROUND, min((number + 1) * STEPS_PER_ROUND, self.hasher.steps))

    def training_step(self, number: int) -> None:
        hasher, task, steps = self.hasher, self.task, self.steps_of(number)
        torch.manual_seed(np.random.SeedSequence([hasher.seed, number]).generate_state(1)[0])
        with torch.no_grad(), evaluating(self.model):
            hasher.refresh(self.model, task, steps.start)
        rows = self._draw(self.stream, steps, hasher.batch_size)
        meta_rows = self._draw(self.meta_stream, steps, min(hasher.meta_batch_size, len(task.meta_rows)))
        sums = torch.zeros(2, device=task.device)
        with twice_differentiable() if self.meta_params else nullcontext():
            for step, chosen, meta_chosen in zip(steps, rows, meta_rows, strict=True):
                done = step / hasher.steps
                learns = self.meta_params and hasher.learns_at(step)
                meta_batch = task.batch(meta_chosen, done, meta=True) if learns else None
                sums += self.step(task.batch(chosen, done, augment=True), meta_batch)
        meta_steps = sum(hasher.learns_at(step) for step in steps)
        self.history[number] = sums / sums.new_tensor([len(steps), max(meta_steps, 1)])
        if not sums.isfinite().all():
            raise Diverged(f"the loss became NaN or infinite by step {steps.stop}; try a lower lr")

    def step(self, batch: Batch, meta_batch: Batch | None) -> Tensor:
        """The real step, preceded by the trial step and meta update if there is a meta batch."""
        optimizer = self.steppers[0]
        factor = min(1, (batch.progress + 1 / self.hasher.steps) / WARM_UP)
        factor *= (1 + math.cos(math.pi * batch.progress)) / 2
        for group in optimizer.param_groups:
            group["lr"] = group["peak"] * factor

        losses = self.model(batch)
        if losses.shape != batch.rows.shape:
            raise InputError(f"loss must return one value per row, not shape {tuple(losses.shape)}")
        values = losses.detach()
        meta_loss = values.new_zeros(())
        if meta_batch is not None:
            shares = normalised(self.rule(values, batch.rows))
            rate = self.hasher.lr * factor
            meta_loss, gradients = meta_gradient(
                self.model, self.params, losses, shares, meta_batch, rate, self.meta_params
            )
            for param, gradient in zip(self.meta_params, gradients, strict=True):
                param.grad = gradient
            self.steppers[1].step()
        with torch.no_grad():
            shares = normalised(self.rule(values, batch.rows))
        torch.autograd.backward(losses, shares, inputs=list(self.params.values()))
        optimizer.step()
        for param in self.params.values():
            param.grad = None
        return torch.stack([values @ shares, meta_loss])

    def _draw(self, stream: RowStream, steps: range, size: int) -> Tensor:
        rows = stream.take(steps.start * size, len(steps) * size)
        return torch.from_numpy(rows).to(self.task.device).view(len(steps), size)
