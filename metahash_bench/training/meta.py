"""The meta-gradient: differentiating the meta set's loss through a trial step."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor, nn
from torch.func import functional_call


@contextmanager
def evaluating(model: nn.Module) -> Iterator[None]:
    """Switch off dropout and BatchNorm updates for a while."""
    training = [module for module in model.modules() if module.training]
    for module in training:
        vars(module)["training"] = False
    try:
        yield
    finally:
        for module in training:
            vars(module)["training"] = True


def meta_gradient(
    model: nn.Module,
    params: Mapping[str, Tensor],
    losses: Tensor,
    shares: Tensor,
    meta_batch: object,
    rate: float,
    meta_params: Sequence[Tensor],
) -> tuple[Tensor, Sequence[Tensor]]:
    """The meta loss at ŵ = w − rate · ∇ Σ shares·losses, and its gradient for `meta_params`.

    `losses` is the real step's own forward pass, whose graph is left intact, so the trial step costs no
    forward pass and cannot touch a buffer. ŵ enters the meta pass as a leaf; the chain rule then reduces to
    −rate · ∂⟨∇L_meta(ŵ), ∇ Σ shares·losses⟩. Where `meta_params` act through `shares` alone, that is one
    tangent pass which yields the inner products ⟨∇L_meta, ∇ℓ_i⟩, and no Hessian term is ever computed.
    """
    slopes = torch.autograd.grad(losses, list(params.values()), shares, create_graph=True, allow_unused=True)
    used = {name: slope for name, slope in zip(params, slopes, strict=True) if slope is not None}
    with torch.no_grad():
        trial = {name: params[name].add(slope, alpha=-rate).requires_grad_() for name, slope in used.items()}
    with evaluating(model):
        meta_loss = functional_call(model, trial, (meta_batch,), tie_weights=False).mean()
    directions = torch.autograd.grad(meta_loss, list(trial.values()), materialize_grads=True)
    del trial
    gradients = torch.autograd.grad(
        list(used.values()), meta_params, directions, retain_graph=True, materialize_grads=True
    )
    return meta_loss.detach(), [gradient * -rate for gradient in gradients]
