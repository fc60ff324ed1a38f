"""A quicker way to the same meta-gradient, for linear layers under a loss that does not couple rows.

Row i's gradient for a layer is then δᵢxᵢᵀ, with the layer's input x and output gradient δ. So the trial step
changes the output for x′ by −rate · Σᵢ shareᵢ (x′·xᵢ + 1) δᵢ, and ⟨∇L_meta, ∇ℓᵢ⟩ is Σⱼ (x′ⱼ·xᵢ + 1)(δ′ⱼ·δᵢ)
over the meta rows j. No weight gradient is formed, and nothing is differentiated twice.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from metahash_bench.training.meta import Influence, evaluating
from metahash_bench.training.networks import Dropout, Model, Parts

_ROW_BY_ROW = (nn.Linear, nn.Sequential, nn.ReLU, Dropout, Parts)

Call = tuple[nn.Linear, Tensor, Tensor]  # a layer, its input and its output


class RowWise:
    def __init__(self, model: Model) -> None:
        modules = [*model.network.head.modules(), *model.parts.modules()]
        self.model, self.modules = model, list(model.modules())
        self.layers = [module for module in modules if isinstance(module, nn.Linear)]
        known = all(
            type(module) in _ROW_BY_ROW and not getattr(module, "inplace", False) for module in modules
        )
        trained = all(param.requires_grad for layer in self.layers for param in layer.parameters())
        self.applies = known and trained and not list(model.parts.parameters(recurse=False))

    @contextmanager
    def recording(
        self, shift: Callable[[nn.Linear, Tensor, Tensor], Tensor] | None = None
    ) -> Iterator[list[Call]]:
        """Collect the calls of the layers, after `shift` has replaced each output."""
        calls: list[Call] = []

        def record(layer: Any, inputs: tuple[Tensor], output: Tensor) -> Tensor:
            calls.append((layer, inputs[0], shift(layer, inputs[0], output) if shift else output))
            return calls[-1][2]

        with ExitStack() as hooks:
            for layer in self.layers:
                hooks.enter_context(layer.register_forward_hook(record))
            yield calls

    def influence(
        self, calls: list[Call], rate: float, losses: Tensor, shares: Tensor, meta_batch: object
    ) -> Influence:
        """`calls` were recorded while `losses` were computed, and hold each layer once."""
        slopes = torch.autograd.grad(
            losses, [z for _, _, z in calls], torch.ones_like(losses), retain_graph=True
        )
        seen = {layer: (x.detach(), slope) for (layer, x, _), slope in zip(calls, slopes, strict=True)}
        pace, overlaps = -rate * shares.detach(), []

        def shift(layer: nn.Linear, x: Tensor, output: Tensor) -> Tensor:
            overlaps.append(x @ seen[layer][0].T + (layer.bias is not None))
            return output.addmm(overlaps[-1] * pace, seen[layer][1])

        with evaluating(self.modules), self.recording(shift) as meta_calls:
            meta_loss = self.model(meta_batch).mean()
        meta_slopes = torch.autograd.grad(meta_loss, [z for _, _, z in meta_calls])
        products = torch.zeros_like(shares)
        with torch.no_grad():
            for (layer, _, _), overlap, meta_slope in zip(meta_calls, overlaps, meta_slopes, strict=True):
                products += torch.linalg.vecdot(overlap, meta_slope @ seen[layer][1].T, dim=0)
        return Influence(meta_loss.detach(), -rate * products)
