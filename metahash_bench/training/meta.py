"""The meta-gradient: differentiating the meta set's loss through a trial step of plain gradient descent."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.func import functional_call
from torch.nn import functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.overrides import TorchFunctionMode


class Influence(NamedTuple):
    """The meta loss at ŵ = w − rate · ∇ Σ shares·losses, and its gradient."""

    meta_loss: Tensor
    by_share: Tensor


@contextmanager
def evaluating(modules: Sequence[nn.Module]) -> Iterator[None]:
    """Switch off dropout and BatchNorm updates for a while."""
    training = [module for module in modules if module.training]
    for module in training:
        module.training = False
    try:
        yield
    finally:
        for module in training:
            module.training = True


class _PlainHardSigmoid(TorchFunctionMode):
    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return F.relu6(args[0] + 3) / 6 if func is F.hardsigmoid else func(*args, **(kwargs or {}))


@contextmanager
def twice_differentiable() -> Iterator[None]:
    """Fused attention and hardsigmoid have no second derivative, so their plain formulas stand in."""
    with sdpa_kernel(SDPBackend.MATH), _PlainHardSigmoid():
        yield


def influence(
    model: nn.Module,
    rates: Mapping[str, float],
    losses: Tensor,
    shares: Tensor,
    meta_batch: object,
    total: Callable[[Tensor], Tensor] = lambda value: value,
) -> Influence:
    """For any model from batches to per-row losses. The trial step moves the parameters that `rates` names.

    `losses` is the real step's own forward pass, whose graph is left intact, so the trial step costs no
    forward pass and cannot touch a buffer. ŵ enters the meta pass as a leaf, and the chain rule reduces to
    ∂⟨∇L_meta(ŵ), ŵ − w⟩. That is one more pass, which yields the inner products ⟨∇L_meta, ∇ℓ_i⟩ without a
    gradient for each row. `total` sums a tensor over all processes.
    """
    params, shares = [model.get_parameter(name) for name in rates], shares.detach().requires_grad_()
    slopes = torch.autograd.grad(losses, params, shares, create_graph=True, materialize_grads=True)
    with torch.no_grad():
        steps = zip(params, slopes, rates.values(), strict=True)
        trial = [param.add(total(slope), alpha=-rate).requires_grad_() for param, slope, rate in steps]
    with evaluating(list(model.modules())):
        meta_losses = functional_call(model, dict(zip(rates, trial, strict=True)), (meta_batch,))
    meta_loss = meta_losses.sum() / total(torch.tensor(meta_losses.numel(), device=losses.device))
    directions = torch.autograd.grad(meta_loss, trial, materialize_grads=True)
    pairs = zip(slopes, directions, rates.values(), strict=True)
    moved = [(slope, -rate * total(direction)) for slope, direction, rate in pairs if slope.grad_fn]
    outputs, tangents = zip(*moved, strict=True)
    (by_share,) = torch.autograd.grad(outputs, [shares], tangents, retain_graph=True, materialize_grads=True)
    return Influence(total(meta_loss.detach()), by_share)
