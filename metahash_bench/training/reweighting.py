"""One step's weighted loss, after the meta step that may come before it."""

from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor

from metahash_bench.errors import InputError, Unsupported
from metahash_bench.training.meta import Influence, influence, twice_differentiable
from metahash_bench.training.networks import Model
from metahash_bench.training.recipe import Recipe
from metahash_bench.training.rowwise import RowWise
from metahash_bench.training.task import Batch
from metahash_bench.training.weighting import Rule


class Reweighting:
    """Under DDP, weights, trial step and meta-gradient are those of all processes' rows together."""

    def __init__(self, hasher: Recipe, model: Model, rule: Rule) -> None:
        self.hasher, self.model, self.rule = hasher, model, rule
        self.params = list(rule.parameters()) if hasher.meta_lr else []
        self.optimizer: Any = None
        self._saved: dict[str, Any] = {}

    def start(self, strategy: Any = None) -> None:
        """Call it once the model is on its device. With several processes, give Lightning's `strategy`."""
        hasher, model, self.strategy, self._checked = self.hasher, self.model, strategy, False
        if self.params:  # Adam would move at its full rate however faint the signal, and the curve run away
            saved, self.optimizer = self.state_dict(), torch.optim.SGD(self.params, momentum=0.9, fused=True)
            self.load_state_dict(saved)
        backbone = set(model.network.backbone.parameters())
        moved = {name: p for name, p in model.named_parameters() if p.requires_grad}
        self.whole = hasher.trial_step == "all" and not backbone.isdisjoint(moved.values())
        # For each parameter of the trial step, the optimiser's group that holds it.
        self.groups = {
            name: int(p in backbone) for name, p in moved.items() if self.whole or p not in backbone
        }
        self.rowwise = RowWise(model)
        self.rowwise.applies &= hasher.is_row_by_row() and not (self.whole or strategy)

    def state_dict(self) -> dict[str, Any]:
        return self.optimizer.state_dict() if self.optimizer else self._saved

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._saved = state
        if self.optimizer and state:
            self.optimizer.load_state_dict(state)

    def step(
        self, batch: Batch, meta_batch: Batch | None, rates: list[float], pace: float = 1.0
    ) -> dict[str, Tensor]:
        """`loss`, whose gradient is the real step's, and with a meta batch `meta_loss`.

        The weight net learns at `pace` × meta_lr, in units of the spread of the rows' influence. So its steps
        follow how well a row's loss predicts its influence, whatever the size of the gradients.
        """
        outputs = {}
        if meta_batch is None:
            losses = self._losses(batch)
        else:
            losses, weights, found = self.meta_influence(batch, meta_batch, rates)
            self.optimizer.param_groups[0]["lr"] = pace * self.hasher.meta_lr
            found = found._replace(by_share=self._standardised(found.by_share))
            for param, gradient in zip(self.params, self.meta_gradients(weights, found), strict=True):
                param.grad = gradient
            self.optimizer.step()
            outputs["meta_loss"] = found.meta_loss
        if not self.rule.weighs and not self.strategy:
            return {"loss": losses.mean(), **outputs}
        with torch.no_grad():
            weights = self.rule(losses.to(torch.get_default_dtype()), batch.y)
        loss = (losses * self._shares(weights)).sum()
        if self.strategy:  # DDP averages the gradients, and waits for one for every parameter
            loss = self.strategy.world_size * loss + 0 * sum(p.sum() for p in self.rule.parameters())
        return {"loss": loss, **outputs}

    def meta_influence(
        self, batch: Batch, meta_batch: Batch, rates: list[float]
    ) -> tuple[Tensor, Tensor, Influence]:
        """The losses, their weights, and what the trial step makes of them."""
        with twice_differentiable() if self.whole else nullcontext(), self.rowwise.recording() as calls:
            losses = self._losses(batch)
        weights = self.rule(losses.detach(), batch.y)
        shares = self._shares(weights.detach())
        with self.model.network.holding_backbone(not self.whole):
            if self.rowwise.applies and len(calls) == len({call[0] for call in calls}) == len(
                self.rowwise.layers
            ):
                return losses, weights, self.rowwise.influence(calls, rates[0], losses, shares, meta_batch)
            trial = {name: rates[group] for name, group in self.groups.items()}
            return (
                losses,
                weights,
                influence(self.model, trial, losses, shares, meta_batch, self._total),
            )

    def meta_gradients(self, weights: Tensor, found: Influence) -> list[Tensor]:
        """For each of `params`, by the chain rule through shares = weights / Σ weights and the rule."""
        total = self._total(weights.detach().sum()) + 1e-30
        by_weight = (found.by_share - self._total((found.by_share * weights.detach()).sum()) / total) / total
        gradients = torch.autograd.grad(weights, self.params, by_weight.to(weights.dtype))
        return list(map(self._total, gradients))

    def _standardised(self, values: Tensor) -> Tensor:
        everyones = self.strategy.all_gather(values) if self.strategy else values
        return values / (everyones.std(correction=0) + 1e-12)

    def _shares(self, weights: Tensor) -> Tensor:
        """They sum to 1. All-zero weights stay zero."""
        return weights / (self._total(weights.sum()) + 1e-30)

    def _total(self, value: Tensor) -> Tensor:
        return self.strategy.reduce(value.detach().clone(), reduce_op="sum") if self.strategy else value

    def _losses(self, batch: Batch) -> Tensor:
        losses = self.model(batch)
        if losses.ndim and losses.shape != batch.y.shape[:1]:
            raise InputError(
                f"loss must return one value per row, or one for all; not shape {tuple(losses.shape)}"
            )
        if not self._checked and (self.rule.weighs or self.params) and self._is_one_loss(losses):
            raise Unsupported(
                f"weighting={self.hasher.weighting} needs a loss for each row, and the method gives one "
                "for the whole batch; use weighting=none or balanced_sampling"
            )
        self._checked = True
        return losses.expand(len(batch.y))

    def _is_one_loss(self, losses: Tensor) -> bool:
        """Also if it was repeated for each row: then the rows differ in neither value nor gradient."""
        if not losses.ndim or len(losses) == 1 or (losses != losses[0]).any():
            return not losses.ndim
        params = [param for param in self.model.network.head.parameters() if param.requires_grad]
        first, last = (
            torch.autograd.grad(losses[i], params, retain_graph=True, materialize_grads=True) for i in (0, -1)
        )
        return all(map(torch.equal, first, last, strict=True)) and any(gradient.any() for gradient in first)
