"""The meta-gradient: differentiating the meta set's loss through a trial step."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from metahash_bench.training.tangents import InputLinear


@contextmanager
def evaluating(modules: Sequence[nn.Module]) -> Iterator[None]:
    """Switch off dropout and BatchNorm updates for a while."""
    training = [vars(module) for module in modules if module.training]
    for state in training:
        state["training"] = False
    try:
        yield
    finally:
        for state in training:
            state["training"] = True


class MetaGradient:
    """For a model from batches to per-row losses. The trial step moves all but `meta_params`.

    `paces` holds a factor on the rate for each parameter that trains at another one.
    """

    def __init__(
        self, model: nn.Module, meta_params: Sequence[Tensor], paces: Mapping[Tensor, float]
    ) -> None:
        self.model, self.meta_params, self.paces = model, meta_params, paces
        self.modules = list(model.modules())
        outer = set(map(id, meta_params))
        self.slots = [
            (module, name)
            for module in self.modules
            for name, param in module.named_parameters(recurse=False)
            if param.requires_grad and id(param) not in outer
        ]

    def __call__(
        self, losses: Tensor, shares: Tensor, meta_batch: object, rate: float
    ) -> tuple[Tensor, list[Tensor]]:
        """The meta loss at ŵ = w − rate · ∇ Σ shares·losses, and its gradient for the meta parameters.

        `losses` is the real step's own forward pass, whose graph is left intact, so the trial step costs no
        forward pass and cannot touch a buffer. ŵ enters the meta pass as a leaf, and the chain rule reduces
        to ∂⟨∇L_meta(ŵ), ŵ − w⟩. For sample weights that is one tangent pass, which yields the inner products
        ⟨∇L_meta, ∇ℓ_i⟩ without a gradient per row.
        """
        fixed = {m: m.seen[1] for m in self.modules if isinstance(m, InputLinear) and m.seen is not None}
        slots = [(module, name) for module, name in self.slots if module not in fixed]
        params = [getattr(module, name) for module, name in slots]
        moves = torch.autograd.grad(
            losses, [*params, *fixed.values()], shares * -rate, create_graph=True, materialize_grads=True
        )
        paces = [self.paces.get(param, 1) for param in params] + [1] * len(fixed)
        with torch.no_grad():
            trial = [p.add(move, alpha=pace) for p, move, pace in zip(params, moves, paces, strict=False)]
            trial += [move.detach() for move in moves[len(params) :]]
        try:
            _install(slots, list(fixed), [leaf.requires_grad_() for leaf in trial])
            with evaluating(self.modules):
                meta_loss = self.model(meta_batch).mean()
        finally:
            _install(slots, list(fixed), [*params, *[None] * len(fixed)])
        directions = torch.autograd.grad(meta_loss, trial, materialize_grads=True)
        del trial
        directions = tuple(d if pace == 1 else d * pace for d, pace in zip(directions, paces, strict=True))
        moves, directions = zip(
            *(p for p in zip(moves, directions, strict=True) if p[0].grad_fn), strict=True
        )
        gradients = torch.autograd.grad(
            moves, self.meta_params, directions, retain_graph=True, materialize_grads=True
        )
        return meta_loss.detach(), list(gradients)


def _install(slots: list[tuple[nn.Module, str]], layers: list[InputLinear], values: Sequence[Any]) -> None:
    """What `torch.func.functional_call` does, without walking the model at every step."""
    for (module, name), value in zip(slots, values, strict=False):
        module._parameters[name] = value
    for layer, value in zip(layers, values[len(slots) :], strict=True):
        vars(layer)["step"] = value
